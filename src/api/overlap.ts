// Determines whether two buffers, which may be non-contiguous regions, have memory in common.

import { getBufferAddress } from "#platform";
import { type Data, getArray, isRegion, type Layout } from "../core/layout.ts";
import { getMapping, MAPPING } from "../core/shared-memory.ts";
import { TypemapCursor } from "../core/typemap.ts";

/**
 * The memory that a buffer's elements occupy. `start` and `end` (exclusive) are byte offsets in `buffer`, or in its
 * storage if it is mapped.
 */
export interface MemoryRange {
  readonly buffer: ArrayBufferLike;
  readonly start: number;
  readonly end: number;
  readonly elementSize: number;
  /** Selects the elements between `start` and `end`. If undefined, all of them are included. */
  readonly layout: Layout | undefined;
}

/** Returns the range of an entire region, or of `count` elements of an array starting at index `offset`. */
export function getMemoryRange(data: Data, offset: number, count: number): MemoryRange {
  const { buffer, byteOffset, BYTES_PER_ELEMENT: elementSize } = getArray(data);
  const layout = isRegion(data) ? data.layout : undefined;
  const start = (getMapping(buffer)?.offset ?? 0) + byteOffset + (isRegion(data) ? data.offset : offset) * elementSize;
  return { buffer, start, end: start + (layout?.span ?? count) * elementSize, elementSize, layout };
}

/**
 * Whether offsets in `a` and `b` refer to the same memory. Compares addresses too:
 * a SharedArrayBuffer that returns from another thread is a new object over the same memory.
 */
export function isSameMemory(a: ArrayBufferLike, b: ArrayBufferLike): boolean {
  if (a === b) return true;
  const mapping = getMapping(a);
  if (mapping !== undefined) return MAPPING in b && mapping.storage === getMapping(b)?.storage;
  const mayBeAliases =
    a instanceof SharedArrayBuffer && b instanceof SharedArrayBuffer && a.byteLength === b.byteLength;
  return mayBeAliases && a.byteLength !== 0 && (getBufferAddress(a) ?? a) === getBufferAddress(b);
}

/** Whether `a` and `b` select the same memory in the same order, as the buffers of an in-place call do. */
export function isSameRange(a: MemoryRange, b: MemoryRange): boolean {
  if (!isSameMemory(a.buffer, b.buffer) || a.start !== b.start || a.end !== b.end) return false;
  if (a.layout === b.layout) return true;
  if (!a.layout || !b.layout) return isContiguous(a) && isContiguous(b);
  const [first, second] = [a.layout.typemap, b.layout.typemap];
  return first.length === second.length && first.every((value, index) => value === second[index]);
}

function isContiguous({ layout }: MemoryRange): boolean {
  if (!layout || layout.length === 0) return true;
  const cursor = new TypemapCursor();
  cursor.seek(layout.typemap, 0, 0);
  return cursor.contiguousCount === layout.span && layout.length === layout.span;
}

/**
 * The start and end indices of a layout's contiguous runs, each list sorted separately. The intervals from `starts[i]`
 * to `ends[i]` cover the same elements as the runs do, even if the runs overlap.
 */
interface SortedRuns {
  readonly starts: ArrayLike<number>;
  readonly ends: ArrayLike<number>;
}

const sortedRunsCache = new WeakMap<Layout, SortedRuns>();

function getSortedRuns({ layout, start, end, elementSize }: MemoryRange): SortedRuns {
  if (!layout) return { starts: [0], ends: [(end - start) / elementSize] };
  let runs = sortedRunsCache.get(layout);
  if (!runs) {
    const starts: number[] = [];
    const ends: number[] = [];
    const cursor = new TypemapCursor();
    cursor.seek(layout.typemap, 0, 0);
    for (let remaining = layout.length; remaining > 0; cursor.skip(cursor.contiguousCount, 1)) {
      starts.push(cursor.index);
      ends.push(cursor.index + cursor.contiguousCount);
      remaining -= cursor.contiguousCount;
    }
    runs = { starts: new Float64Array(starts).sort(), ends: new Float64Array(ends).sort() };
    sortedRunsCache.set(layout, runs);
  }
  return runs;
}

export function rangesOverlap(a: MemoryRange, b: MemoryRange): boolean {
  if (Math.max(a.start, b.start) >= Math.min(a.end, b.end) || !isSameMemory(a.buffer, b.buffer)) return false;
  const first = getSortedRuns(a);
  const second = getSortedRuns(b);
  for (let i = 0, j = 0; i < first.starts.length && j < second.starts.length;) {
    if (a.start + first.ends[i] * a.elementSize <= b.start + second.starts[j] * b.elementSize) i++;
    else if (b.start + second.ends[j] * b.elementSize <= a.start + first.starts[i] * a.elementSize) j++;
    else return true;
  }
  return false;
}
