// Assigns ids to the buffers that the checker tracks, and logs allocations. Every shared buffer is tracked; a
// non-shared one is tracked from the first operation that keeps using it after its call has returned.

import type { ArrayDescriptor } from "../../../core/array-descriptor.ts";
import type { CheckerSupport } from "../../../core/checker-support.ts";
import type { Numbers } from "../../../core/element-types.ts";
import type { EngineMemory } from "../../../core/engine.ts";
import { createIntrinsicGetter } from "../../../core/freed-arrays.ts";
import { type Data, getArray, isRegion, type Layout } from "../../../core/layout.ts";
import { findMapping, getBuffer, type Mapping } from "../../../core/shared-memory.ts";
import { TypemapCursor } from "../../../core/typemap.ts";
import { delegateMemory } from "../../interceptors/delegates.ts";
import { commitLog, generateId, log } from "./log.ts";

/** A user's SharedArrayBuffer is a different object on each thread, so descriptors carry its id. */
export interface WithBufferId {
  readonly bufferId?: number | undefined;
}

type RangeVisitor = (start: number, end: number) => void;

// Unlike the array's properties, these also work on a freed array.
const getOffsetInBuffer = createIntrinsicGetter<number>("byteOffset");
export const getLength = createIntrinsicGetter<number>("length");

/** Returns the buffer that the checker's addresses refer to: for a mapped buffer, the one that contains it. */
export function getStorage(array: Numbers): ArrayBufferLike {
  return findMapping(array)?.storage ?? getBuffer(array);
}

/** Returns the byte offset of `array` in `getStorage(array)`. */
export function getByteOffset(array: Numbers): number {
  return (findMapping(array)?.offset ?? 0) + getOffsetInBuffer(array);
}

const bufferIds = new WeakMap<ArrayBufferLike, number>();
const cursor = new TypemapCursor();
let checkerSupport: CheckerSupport;
let onBufferTracked: () => void;
let onBufferFreed: () => void;

/** `onTracked` is called whenever a non-shared buffer becomes tracked, and `onFreed` when views are emptied. */
export function initBufferIds(support: CheckerSupport, onTracked: () => void, onFreed: () => void): void {
  onBufferFreed = onFreed;
  checkerSupport = support;
  onBufferTracked = onTracked;
}

export function setBufferId(array: Numbers, bufferId: number | undefined): void {
  if (bufferId !== undefined) bufferIds.set(getStorage(array), bufferId);
}

/** Returns undefined if the buffer of `array` is not tracked. */
export function findBufferId(array: Numbers): number | undefined {
  const buffer = getStorage(array);
  const knownId = bufferIds.get(buffer);
  if (knownId !== undefined || !(buffer instanceof SharedArrayBuffer)) return knownId;
  const bufferId = checkerSupport.findSegmentId(buffer) ?? generateId();
  bufferIds.set(buffer, bufferId);
  return bufferId;
}

/** Tracks the buffer of `data` from now on, and returns its id. */
export function trackBuffer(data: Data): number {
  const array = getArray(data);
  const knownId = findBufferId(array);
  if (knownId !== undefined) return knownId;
  const bufferId = -generateId();
  setBufferId(array, bufferId);
  onBufferTracked();
  return bufferId;
}

export function getByteRange(array: Numbers): [bufferId: number, start: number, end: number] {
  return [trackBuffer(array), getByteOffset(array), getByteOffset(array) + array.byteLength];
}

/**
 * Visits the contiguous address ranges of the `count` elements of `layout` from `offset`. The address of an element is
 * `baseAddress + index * elementSize`.
 */
export function forEachRange(
  layout: Layout | undefined,
  offset: number,
  count: number,
  baseAddress: number,
  elementSize: number,
  visit: RangeVisitor,
): void {
  if (count !== 0) cursor.seek(layout?.typemap, 0, offset);
  for (let remaining = count; remaining > 0;) {
    const { index, contiguousCount } = cursor;
    const endIndex = index + Math.min(contiguousCount, remaining);
    visit(baseAddress + index * elementSize, baseAddress + endIndex * elementSize);
    remaining -= contiguousCount;
    if (remaining > 0) cursor.skip(contiguousCount, 1);
  }
}

export function forEachByteRange(data: Data, offset: number, count: number, visit: RangeVisitor): void {
  const byteOffset = getByteOffset(getArray(data));
  const elementSize = getArray(data).BYTES_PER_ELEMENT;
  if (isRegion(data))
    forEachRange(data.layout, offset, count, byteOffset + data.offset * elementSize, elementSize, visit);
  else forEachRange(undefined, offset, count, byteOffset, elementSize, visit);
}

/**
 * The views of freed memory are empty, and the memory may have been reused. Their accesses are therefore logged at
 * address 0 of a buffer that stands for the freed allocation. Its id is above those from `generateId`.
 */
function getFreedBufferId({ allocationId }: Mapping): number {
  return 2 ** 52 + allocationId;
}

/** Returns undefined unless `array` is a view of freed memory. */
export function findFreedBufferId(array: Numbers): number | undefined {
  const mapping = findMapping(array);
  return mapping && (getBuffer(array) as ArrayBuffer).detached ? getFreedBufferId(mapping) : undefined;
}

/** Called after a call has freed the memory of `array`. */
export function logFreedViews(array: Numbers): void {
  const bufferId = findFreedBufferId(array);
  if (bufferId === undefined) return;
  // Each rank of a shared window frees the same allocation.
  log.allocate(bufferId, 0, 1);
  log.free(bufferId, 0, 1);
  onBufferFreed();
}

export function wrapMemory(inner: EngineMemory): EngineMemory {
  return {
    ...delegateMemory(inner),
    allocateArray(call, type, length) {
      const array = inner.allocateArray(call, type, length);
      log.allocate(...getByteRange(array));
      return array;
    },
    // The event is committed first, because another rank may allocate the memory immediately.
    freeArray(array) {
      const range = getByteRange(array);
      log.free(...range);
      commitLog();
      const isFreed = inner.freeArray(array);
      if (isFreed) logFreedViews(array);
      else log.allocate(...range);
      return isFreed;
    },
    serializeArray: (type, array): ArrayDescriptor & WithBufferId => ({
      ...inner.serializeArray(type, array),
      bufferId: findBufferId(array),
    }),
    deserializeArray(descriptor) {
      const array = inner.deserializeArray(descriptor);
      setBufferId(array, (descriptor as WithBufferId).bufferId);
      return array;
    },
  };
}
