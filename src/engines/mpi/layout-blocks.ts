// Decomposes a layout into contiguous blocks, and caches the properties that datatypes and accumulates depend on.

import type { Layout } from "../../core/layout.ts";
import { TypemapCursor } from "../../core/typemap.ts";

export const MAX_BLOCK_LENGTH = 1 << 30;

export function createCursor(layout: Layout | undefined): TypemapCursor {
  const cursor = new TypemapCursor();
  cursor.seek(layout?.typemap, 0, 0);
  return cursor;
}

/**
 * Visits the first `count` elements of `layout` in typemap order, as contiguous blocks of at most `maxBlockLength`
 * elements. `index` is the block's array index, and `offset` is the number of elements visited before the block.
 */
export function forEachBlock(
  layout: Layout | undefined,
  count: number,
  maxBlockLength: number,
  visit: (index: number, length: number, offset: number) => void,
): void {
  const cursor = createCursor(layout);
  for (let offset = 0; offset < count;) {
    const length = Math.min(cursor.contiguousCount, maxBlockLength, count - offset);
    visit(cursor.index, length, offset);
    cursor.skip(length, 1);
    offset += length;
  }
}

interface LayoutProperties {
  /** The lowest array index that the layout selects. */
  readonly lowestIndex: number;
  /** Whether the layout selects some element more than once. */
  readonly hasDuplicates: boolean;
  /** Whether the blocks have equal lengths and a constant stride. */
  readonly isStrided: boolean;
}

const CONTIGUOUS: LayoutProperties = { lowestIndex: 0, hasDuplicates: false, isStrided: true };
const propertiesCache = new WeakMap<Layout, LayoutProperties>();

function computeLayoutProperties(layout: Layout): LayoutProperties {
  const cursor = createCursor(layout);
  const { contiguousCount: blockLength, index } = cursor;
  const blockCount = cursor.countBlocks(blockLength);
  if (blockCount * blockLength === layout.length && Math.max(blockCount, blockLength) <= MAX_BLOCK_LENGTH) {
    return {
      lowestIndex: index,
      hasDuplicates: blockCount > 1 && cursor.getBlockStride(blockLength) < blockLength,
      isStrided: true,
    };
  }
  const blocks: [start: number, end: number][] = [];
  forEachBlock(layout, layout.length, Infinity, (start, length) => blocks.push([start, start + length]));
  blocks.sort((a, b) => a[0] - b[0]);
  return {
    lowestIndex: blocks[0][0],
    hasDuplicates: blocks.some(([start], blockIndex) => blockIndex > 0 && start < blocks[blockIndex - 1][1]),
    isStrided: false,
  };
}

export function getLayoutProperties(layout: Layout | undefined): LayoutProperties {
  if (layout === undefined || layout.length === 0) return CONTIGUOUS;
  const properties = propertiesCache.get(layout) ?? computeLayoutProperties(layout);
  propertiesCache.set(layout, properties);
  return properties;
}
