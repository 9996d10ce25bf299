// Builds and caches MPI derived datatypes for layouts, and for counts that exceed a C int.

import type { ElementType } from "../../core/element-types.ts";
import { type Data, isRegion, Layout } from "../../core/layout.ts";
import { getAddress, type NativeArgument } from "./binding.ts";
import { createCursor, forEachBlock, getLayoutProperties, MAX_BLOCK_LENGTH } from "./layout-blocks.ts";
import { binding, DATATYPES, MAX_COUNT } from "./native.ts";

/**
 * The cache is bounded because a program may create any number of layouts without ever yielding to the event loop,
 * where finalization callbacks would run.
 */
const MAX_CACHED_LAYOUTS = 256;

/** An LRU cache from a layout to its datatypes, indexed by element type id. The least recently used entry is first. */
const layoutDatatypes = new Map<Layout, number[]>();
const largeCountDatatypes = new Map<string, number>();
let lastUsedLayout: Layout | undefined;

/**
 * Displacements are relative to the layout's lowest index, since MPICH ignores the lower bound of a target datatype.
 */
function createDatatype({ id, size }: ElementType, layout: Layout): number {
  const { isStrided, lowestIndex } = getLayoutProperties(layout);
  let datatype: number;
  if (isStrided) {
    const cursor = createCursor(layout);
    const { contiguousCount: blockLength } = cursor;
    datatype = binding.callForResult(
      "Type_create_hvector",
      cursor.countBlocks(blockLength),
      blockLength,
      cursor.getBlockStride(blockLength) * size,
      DATATYPES[id],
    );
  } else {
    const displacements: bigint[] = [];
    const lengths: number[] = [];
    forEachBlock(layout, layout.length, MAX_BLOCK_LENGTH, (start, length) => {
      displacements.push(BigInt((start - lowestIndex) * size));
      lengths.push(length);
    });
    const blockArrays = [Int32Array.from(lengths), BigInt64Array.from(displacements)];
    datatype = binding.callForResult("Type_create_hindexed", lengths.length, ...blockArrays, DATATYPES[id]);
  }
  binding.callWithHandlePointer("Type_commit", datatype);
  return datatype;
}

/** Frees cached datatypes until at most `maxLayouts` layouts remain. MPICH reports leaked datatypes in MPI_Finalize. */
export function evictLayoutDatatypes(maxLayouts: number): void {
  for (const [layout, datatypes] of layoutDatatypes) {
    if (layoutDatatypes.size <= maxLayouts) break;
    layoutDatatypes.delete(layout);
    for (const datatype of Object.values(datatypes)) binding.callWithHandlePointer("Type_free", datatype);
  }
  lastUsedLayout = undefined;
}

export function freeLargeCountDatatypes(): void {
  for (const datatype of largeCountDatatypes.values()) binding.callWithHandlePointer("Type_free", datatype);
}

/**
 * The result is valid for the next MPI call. It may be evicted afterwards, which MPI allows while that call is pending.
 */
function getLayoutDatatype(type: ElementType, layout: Layout): number {
  const datatypes = layoutDatatypes.get(layout) ?? [];
  if (layout !== lastUsedLayout) {
    lastUsedLayout = layout;
    layoutDatatypes.delete(layout);
    layoutDatatypes.set(layout, datatypes);
  }
  if (layoutDatatypes.size > MAX_CACHED_LAYOUTS) evictLayoutDatatypes(MAX_CACHED_LAYOUTS);
  datatypes[type.id] ??= createDatatype(type, layout);
  return datatypes[type.id];
}

/**
 * Returns a datatype of `count` contiguous elements. Only buffers of gigabytes need one, so these are few and stay
 * cached until finalization.
 */
export function getLargeCountDatatype(type: ElementType, count: number): number {
  const key = `${type.id} ${count}`;
  if (!largeCountDatatypes.has(key))
    largeCountDatatypes.set(key, createDatatype(type, Layout.strided({ count: 1, stride: 0, block: count })));
  return largeCountDatatypes.get(key) as number;
}

// The next three functions return MPI's (buffer, count, datatype) arguments for `count` elements, which either start at
// `offset` in an array or are a complete region.

export function getBufferPointer(type: ElementType, data: Data, offset: number): NativeArgument {
  if (isRegion(data))
    return getAddress(data.array) + (data.offset + getLayoutProperties(data.layout).lowestIndex) * type.size;
  return offset === 0 ? data : getAddress(data) + offset * type.size;
}

export function getNativeCount(count: number, layout: Layout | undefined): number {
  return count === 0 || (layout === undefined && count <= MAX_COUNT) ? count : 1;
}

export function getDatatype(type: ElementType, count: number, layout: Layout | undefined): number {
  if (layout !== undefined && count !== 0) return getLayoutDatatype(type, layout);
  return count <= MAX_COUNT ? DATATYPES[type.id] : getLargeCountDatatype(type, count);
}

export function getLayout(data: Data): Layout | undefined {
  return isRegion(data) ? data.layout : undefined;
}
