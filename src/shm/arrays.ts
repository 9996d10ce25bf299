// Creates, frees and serializes the program's shared arrays: those of `alloc`, and the memory of windows.

import { canMapMemory, collectGarbage, getHeapBytes } from "#platform";
import { allocateWithinLimit, tryCreateSharedBuffer } from "../core/allocation.ts";
import type { ArrayDescriptor } from "../core/array-descriptor.ts";
import { ELEMENT_TYPES, type ElementType, type Numbers } from "../core/element-types.ts";
import type { EngineMemory } from "../core/engine.ts";
import { markFreed } from "../core/freed-arrays.ts";
import { getMapping } from "../core/shared-memory.ts";
import { arena, releaseAllocation, tryAllocate } from "./allocations.ts";
import type { Allocation } from "./arena.ts";
import {
  announceFree,
  findThreadMapping,
  isShared,
  type MappingSource,
  mapMemory,
  markShared,
  sweepMappings,
  type ThreadMapping,
  unmap,
  unmapShared,
  unmapUnreachableBuffers,
} from "./mappings.ts";
import {
  addSegment,
  createView,
  findSegment,
  getSegmentBuffer,
  IS_FREEABLE,
  NO_SEGMENT,
  type TaggedArray,
} from "./segments.ts";
import { allocateBlock, freeBlock, heap } from "./thread-heap.ts";

/**
 * The extent of memory outside the arena. Without koffi no buffer can be mapped, so each allocation is a
 * SharedArrayBuffer that is never reused.
 */
const NO_EXTENT = 0;

function allocateInArena(call: string, type: ElementType, length: number): Allocation {
  sweepMappings();
  try {
    return allocateWithinLimit(call, type, length, arena.bytesInUse, tryAllocate);
  } catch {
    unmapUnreachableBuffers();
    return allocateWithinLimit(call, type, length, arena.bytesInUse, tryAllocate);
  }
}

/** V8 does not count SharedArrayBuffers when it schedules a collection. */
const COLLECTION_INTERVAL_BYTES = 128 << 20;
let bytesSinceCollection = 0;

function allocateSharedBuffer(call: string, type: ElementType, length: number): SharedArrayBuffer {
  if (bytesSinceCollection > COLLECTION_INTERVAL_BYTES && bytesSinceCollection > getHeapBytes()) {
    collectGarbage();
    bytesSinceCollection = 0;
  }
  const buffer = allocateWithinLimit(call, type, length, 0, tryCreateSharedBuffer);
  bytesSinceCollection += buffer.byteLength;
  return buffer;
}

function createFreedArray(type: ElementType): Numbers {
  const array = new type.Array(0);
  markFreed(array);
  return array;
}

/** Returns an array over all of `source`. */
export function mapArray(type: ElementType, source: MappingSource): Numbers {
  const buffer = mapMemory(source);
  return buffer ? createView(type, buffer, 0, source.bytes / type.size, source.isFreeable) : createFreedArray(type);
}

function allocateArray(call: string, type: ElementType, length: number): Numbers {
  if (!canMapMemory()) return createView(type, allocateSharedBuffer(call, type, length), 0, length, true);
  const allocation = allocateInArena(call, type, length);
  const { segment, offset } = allocation;
  const storage = getSegmentBuffer(segment);
  const array = mapArray(type, { storage, offset, bytes: length * type.size, allocation, isFreeable: true });
  releaseAllocation(allocation);
  return array;
}

function freeArray(array: TaggedArray): boolean {
  if (array[IS_FREEABLE] !== true) return false;
  const mapping = findThreadMapping(array);
  if (mapping) {
    if (!arena.retire(mapping.allocation as Allocation)) return false;
    const wasShared = isShared(mapping);
    unmap(mapping);
    if (wasShared) announceFree();
  }
  markFreed(array);
  sweepMappings();
  return true;
}

/** Allocates the memory of a window. The caller owns a reference, which `releaseWindowMemory` releases. */
export function allocateWindowMemory(call: string, type: ElementType, length: number): Allocation {
  if (canMapMemory()) return allocateInArena(call, type, length);
  const segment = addSegment(allocateSharedBuffer(call, type, length), /* isPermanent */ false);
  return { extent: NO_EXTENT, generation: 0, segment, offset: 0 };
}

export function releaseWindowMemory(allocation: Allocation): void {
  if (allocation.extent !== NO_EXTENT) releaseAllocation(allocation);
}

/** Returns the program's view of `length` elements of window memory. `offset` is in bytes from the segment's start. */
export function mapWindowMemory(type: ElementType, allocation: Allocation, offset: number, length: number): Numbers {
  const storage = getSegmentBuffer(allocation.segment);
  if (allocation.extent === NO_EXTENT) return createView(type, storage, offset, length);
  return mapArray(type, { storage, offset, bytes: length * type.size, allocation, isFreeable: false });
}

/** Invalidates `views`, which a window gave to this thread, and all other views of `allocation` in this rank. */
export function unmapWindowMemory(allocation: Allocation, views: Iterable<Numbers>): void {
  for (const view of views) {
    const mapping = findThreadMapping(view);
    if (mapping) unmap(mapping);
    markFreed(view);
  }
  if (allocation.extent === NO_EXTENT) return;
  arena.retire(allocation);
  unmapShared(allocation);
  announceFree();
}

/** A `MappingSource` that names its storage by segment id, unless the storage belongs to another job. */
interface MappingDescriptor extends Omit<MappingSource, "storage"> {
  readonly storage: number | ArrayBufferLike | undefined;
}

export interface SharedArrayDescriptor extends ArrayDescriptor {
  /** A mapped buffer, a segment id, or a SharedArrayBuffer that the program created. */
  readonly memory: MappingDescriptor | number | ArrayBufferLike;
  readonly isFreeable?: boolean;
}

/** Prevents the collection of a mapped buffer while its descriptor is on the way to another thread. */
const buffersByDescriptor = new WeakMap<MappingDescriptor, ArrayBufferLike>();

function serializeBuffer(array: Numbers): SharedArrayDescriptor["memory"] {
  const segment = findSegment(array);
  const mapping = findThreadMapping(array);
  if (mapping === undefined) return segment === NO_SEGMENT ? array.buffer : segment;
  markShared(mapping);
  const { storage, offset, bytes, allocation, isFreeable } = mapping;
  const descriptor = { storage: segment === NO_SEGMENT ? storage : segment, offset, bytes, allocation, isFreeable };
  buffersByDescriptor.set(descriptor, array.buffer);
  return descriptor;
}

/** Returns undefined if the memory has been freed. */
function deserializeBuffer(memory: SharedArrayDescriptor["memory"]): ArrayBufferLike | undefined {
  if (typeof memory === "number") return getSegmentBuffer(memory);
  if (!("storage" in memory)) return memory;
  const { storage } = memory;
  const buffer = mapMemory({ ...memory, storage: typeof storage === "number" ? getSegmentBuffer(storage) : storage });
  if (buffer) markShared(getMapping(buffer) as ThreadMapping);
  return buffer;
}

export function serializeArray(type: ElementType, array: TaggedArray): SharedArrayDescriptor {
  const { byteOffset: offset, length } = array;
  return { type: type.id, memory: serializeBuffer(array), offset, length, isFreeable: array[IS_FREEABLE] === true };
}

function deserializeArray({ type, memory, offset, length, isFreeable }: SharedArrayDescriptor): Numbers {
  const buffer = deserializeBuffer(memory);
  const elementType = ELEMENT_TYPES[type];
  return buffer ? createView(elementType, buffer, offset, length, isFreeable) : createFreedArray(elementType);
}

/** Implements `EngineMemory` with the shared heap. */
export const heapMemory: EngineMemory = {
  allocateArray,
  freeArray,
  sweep: sweepMappings,
  completeRma() {},
  allocateWords: (count) => new Int32Array(heap.buffer, 4 * allocateBlock(4 * count), count).fill(0),
  freeWords: (words) => freeBlock(words.byteOffset / 4, words.byteLength),
  serializeArray,
  deserializeArray,
};
