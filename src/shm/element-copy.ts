// Copies elements between arrays and regions, choosing among a loop, a kernel, `set` and memmove by size and location.

import { specializeFunction } from "#platform";
import { ELEMENT_TYPES, type ElementType, FLOAT64, type Numbers, type Value } from "../core/element-types.ts";
import { type Data, getArray, isRegion } from "../core/layout.ts";
import { TypemapCursor } from "../core/typemap.ts";
import { getByteView, getHeapCopier } from "./byte-copy.ts";
import { ADDRESS, cacheAddress, createView, getHeapAddress, type TaggedArray } from "./segments.ts";
import { copyByteRows, copyBytes, heap } from "./thread-heap.ts";
import { MAX_SET_LENGTH, setFromHeap, setInHeap } from "./unshared-views.ts";

/** Copies and element accesses, compiled separately for each element type. Offsets and strides are in elements. */
export interface TypedCopier {
  /** The whole heap. */
  readonly heapView: Numbers;
  /** The base-2 logarithm of an element's size. */
  readonly shift: number;
  copy(to: TaggedArray, toOffset: number, from: TaggedArray, fromOffset: number, count: number): void;
  copyRows(
    to: Numbers,
    toOffset: number,
    toStride: number,
    from: Numbers,
    fromOffset: number,
    fromStride: number,
    count: number,
    rowCount: number,
  ): void;
  copyIndexed(to: Numbers, toIndices: Uint32Array, from: Numbers, fromIndices: Uint32Array, count: number): void;
  read(array: Numbers, index: number): Value;
  write(array: Numbers, index: number, value: Value): void;
  /** Undefined unless the array is known to lie in the heap. */
  getCachedAddress(array: TaggedArray): number | undefined;
}

type Copy = TypedCopier["copy"];

function createTypedCopier(
  type: ElementType,
  view: Numbers,
  shift: number,
  addressKey: typeof ADDRESS,
  copyInHeap: typeof copyBytes,
  copyOutside: typeof copyOutsideHeap,
): TypedCopier {
  const size = 1 << shift;
  const copyMany: Copy = (to, toOffset, from, fromOffset, count) => {
    const toAddress = to[addressKey];
    const fromAddress = from[addressKey];
    if (toAddress !== undefined && fromAddress !== undefined) {
      copyInHeap(toAddress + toOffset * size, fromAddress + fromOffset * size, count * size);
    } else if (count <= 8) {
      for (let index = 0; index < count; index++) to[toOffset + index] = from[fromOffset + index];
    } else if (to[toOffset + count - 1] !== undefined && from[fromOffset + count - 1] !== undefined) {
      copyOutside(type, to, toAddress, toOffset, from, fromAddress, fromOffset, count);
    }
    // Otherwise an array has shrunk during a pending operation. Its request fails, and its peer is not blocked.
  };
  return {
    heapView: view,
    shift,
    copy(to, toOffset, from, fromOffset, count) {
      if (count === 1) to[toOffset] = from[fromOffset];
      else copyMany(to, toOffset, from, fromOffset, count);
    },
    copyRows(to, toOffset, toStride, from, fromOffset, fromStride, count, rowCount) {
      if (count === 1)
        for (let row = 0; row < rowCount; row++) to[toOffset + row * toStride] = from[fromOffset + row * fromStride];
      else {
        for (let row = 0; row < rowCount; row++, toOffset += toStride, fromOffset += fromStride) {
          for (let index = 0; index < count; index++) to[toOffset + index] = from[fromOffset + index];
        }
      }
    },
    copyIndexed(to, toIndices, from, fromIndices, count) {
      for (let item = 0; item < count; item++) to[toIndices[item]] = from[fromIndices[item]];
    },
    read: (array, index) => array[index],
    write(array, index, value) {
      array[index] = value;
    },
    getCachedAddress: (array) => array[addressKey],
  };
}

/** Up to this many elements, a JavaScript loop is faster than a call to memmove. */
const MAX_LOOP_LENGTH = 32;

/** Copies when at least one array is not known to be in the heap. The address of such an array is undefined. */
function copyOutsideHeap(
  type: ElementType,
  to: Numbers,
  toAddress: number | undefined,
  toOffset: number,
  from: Numbers,
  fromAddress: number | undefined,
  fromOffset: number,
  count: number,
): void {
  const { size } = type;
  const bytes = count * size;
  const canUseSet = type === FLOAT64 && count <= MAX_SET_LENGTH;
  if (toAddress === undefined) cacheAddress(to);
  if (fromAddress === undefined) cacheAddress(from);
  if (count <= MAX_LOOP_LENGTH) {
    copiers[type.id].copyRows(to, toOffset, 0, from, fromOffset, 0, count, 1);
  } else if (toAddress !== undefined) {
    if (canUseSet && setInHeap(toAddress + toOffset * size, from as Float64Array, count)) return;
    getHeapCopier().write(toAddress + toOffset * size, getByteView(type, from, fromOffset, bytes), bytes);
  } else if (fromAddress !== undefined) {
    if (canUseSet && setFromHeap(to as Float64Array, toOffset, fromAddress + fromOffset * size, count)) return;
    getHeapCopier().read(getByteView(type, to, toOffset, bytes), fromAddress + fromOffset * size, bytes);
  } else {
    getHeapCopier().copy(getByteView(type, to, toOffset, bytes), getByteView(type, from, fromOffset, bytes), bytes);
  }
}

const copierFactories = specializeFunction(createTypedCopier, ELEMENT_TYPES.length);
export const copiers: readonly TypedCopier[] = ELEMENT_TYPES.map((type) => {
  const view = createView(type, heap.buffer, 0, heap.buffer.byteLength / type.size);
  return copierFactories[type.id](type, view, Math.log2(type.size), ADDRESS, copyBytes, copyOutsideHeap);
});

const INDEX_BATCH_LENGTH = 256;
const toIndices = new Uint32Array(INDEX_BATCH_LENGTH);
const fromIndices = new Uint32Array(INDEX_BATCH_LENGTH);
const writeCursor = new TypemapCursor();
const readCursor = new TypemapCursor();

export function seekCursor(cursor: TypemapCursor, data: Data, position: number): void {
  if (isRegion(data)) cursor.seek(data.layout.typemap, data.offset, position);
  else cursor.seek(undefined, 0, position);
}

/**
 * Converts `value` to a small integer if it fits. Typemap entries are doubles, which would make a loop's indices
 * doubles.
 */
function toSmallInteger(value: number): number {
  return value <= 0x7fff_ffff ? value | 0 : value;
}

/** Copies `count` elements between the positions of two cursors, one strided block at a time, and advances both. */
export function copyBetweenCursors(
  type: ElementType,
  to: Numbers,
  toCursor: TypemapCursor,
  from: Numbers,
  fromCursor: TypemapCursor,
  count: number,
): void {
  const copier = copiers[type.id];
  const { size } = type;
  if (
    (toCursor.isScattered || fromCursor.isScattered) &&
    Math.max(type.getLength(to), type.getLength(from)) <= 2 ** 32
  ) {
    for (let remaining = count; remaining > 0; remaining -= INDEX_BATCH_LENGTH) {
      toCursor.writeIndices(toIndices, Math.min(remaining, INDEX_BATCH_LENGTH));
      fromCursor.writeIndices(fromIndices, Math.min(remaining, INDEX_BATCH_LENGTH));
      copier.copyIndexed(to, toIndices, from, fromIndices, Math.min(remaining, INDEX_BATCH_LENGTH));
    }
    return;
  }
  const toAddress = copier.getCachedAddress(to) ?? getHeapAddress(to);
  const fromAddress = toAddress < 0 ? -1 : (copier.getCachedAddress(from) ?? getHeapAddress(from));
  for (let remaining = count; remaining > 0;) {
    const length = Math.min(toCursor.contiguousCount, fromCursor.contiguousCount, remaining);
    const rowCount = Math.min(
      toCursor.countBlocks(length),
      fromCursor.countBlocks(length),
      Math.floor(remaining / length),
      1 << 30,
    );
    const toOffset = toCursor.index;
    const fromOffset = fromCursor.index;
    const toStride = toCursor.getBlockStride(length);
    const fromStride = fromCursor.getBlockStride(length);
    if (fromAddress >= 0) {
      copyByteRows(
        toAddress + toOffset * size,
        toStride * size,
        fromAddress + fromOffset * size,
        fromStride * size,
        length * size,
        rowCount,
      );
    } else if (length <= MAX_LOOP_LENGTH) {
      copier.copyRows(
        to,
        toSmallInteger(toOffset),
        toSmallInteger(toStride),
        from,
        toSmallInteger(fromOffset),
        toSmallInteger(fromStride),
        length | 0,
        rowCount | 0,
      );
    } else {
      for (let row = 0; row < rowCount; row++)
        copier.copy(to, toOffset + row * toStride, from, fromOffset + row * fromStride, length);
    }
    toCursor.skip(length, rowCount);
    fromCursor.skip(length, rowCount);
    remaining -= length * rowCount;
  }
}

export function copyRegions(
  type: ElementType,
  to: Data,
  toOffset: number,
  from: Data,
  fromOffset: number,
  count: number,
): void {
  if (count === 0) return;
  seekCursor(writeCursor, to, toOffset);
  seekCursor(readCursor, from, fromOffset);
  copyBetweenCursors(type, getArray(to), writeCursor, getArray(from), readCursor, count);
}

/** For a region, the offset and `count` count the elements that its layout selects. */
export function copyElements(
  type: ElementType,
  to: Data,
  toOffset: number,
  from: Data,
  fromOffset: number,
  count: number,
): void {
  if (isRegion(to) || isRegion(from)) copyRegions(type, to, toOffset, from, fromOffset, count);
  else copiers[type.id].copy(to, toOffset, from, fromOffset, count);
}
