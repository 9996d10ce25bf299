// This thread's mapped buffers. Each holds a reference to its allocation until the buffer is detached or collected, and
// the last reference reclaims the memory. Only a thread itself can detach its buffers, so a thread that frees shared
// memory increments RANK_FREE_COUNT, and the others unmap it when they are next outside of any call.

import {
  clearKeptObjects,
  collectGarbage,
  createExternalBuffer,
  detachBuffer,
  getBufferAddress,
  getHeapBytes,
  guardTransfers,
  hasPendingIo,
  withoutWakeSourceTracking,
} from "#platform";
import type { Numbers } from "../core/element-types.ts";
import { throwMpiError } from "../core/errors.ts";
import { findMapping, MAPPING, type Mapping, type MemoryLocation, mappingState } from "../core/shared-memory.ts";
import { arena, releaseAllocation } from "./allocations.ts";
import type { Allocation } from "./arena.ts";
import { RANK_FREE_COUNT } from "./heap-layout.ts";
import { addWord, heapInt32, loadWord, localRankBlock } from "./thread-heap.ts";

/** What a mapping counts for in addition to its size, so that many small ones are collected too. */
const MAPPING_COST_BYTES = 4096;
/** The least mapped bytes at which this thread looks for collected buffers, and at which it forces a collection. */
const MIN_SWEEP_BYTES = 32 << 20;
const MIN_COLLECTION_BYTES = 256 << 20;
/** Bounds the bytes for which the garbage collector's own collections cannot clear a WeakRef. */
const MAX_KEPT_BYTES = 16 << 20;

const freeCountWord = localRankBlock + RANK_FREE_COUNT;

/** What `mapMemory` maps. */
export interface MappingSource extends MemoryLocation {
  /** Undefined for another job's memory, which that job retains. */
  readonly allocation: Allocation | undefined;
  /** Whether the memory is from `alloc`. */
  readonly isFreeable: boolean;
}

export class ThreadMapping implements Mapping, MappingSource {
  readonly storage: ArrayBufferLike | undefined;
  readonly offset: number;
  readonly bytes: number;
  readonly allocation: Allocation | undefined;
  readonly allocationId: number;
  readonly isFreeable: boolean;
  readonly key: string;
  readonly buffer: WeakRef<ArrayBuffer>;

  constructor(source: MappingSource, key: string, buffer: ArrayBuffer) {
    this.storage = source.storage;
    this.offset = source.offset;
    this.bytes = source.bytes;
    this.allocation = source.allocation;
    this.allocationId = source.allocation?.generation ?? 0;
    this.isFreeable = source.isFreeable;
    this.key = key;
    this.buffer = new WeakRef(buffer);
  }

  addPins(change: number): number {
    return arena.addPins(this.allocation as Allocation, change);
  }

  retain(): () => void {
    const { allocation } = this;
    if (allocation === undefined) return () => {};
    arena.duplicateReference(allocation);
    return () => releaseAllocation(allocation);
  }
}

/** By key, so that memory that reaches this thread twice has one buffer. */
const mappings = new Map<string, ThreadMapping>();
/** The mappings of memory that other threads may free. */
const sharedMappings = new Set<ThreadMapping>();
/** The mappings of freed memory that this thread was still using. */
const deferredMappings = new Set<ThreadMapping>();
/**
 * The detached mappings that a pending `fs.read` or similar request may still access. Each keeps its reference until no
 * request is pending or its buffer, which the request retains, is collected.
 */
const ioMappings = new Set<ThreadMapping>();
const addressesByStorage = new WeakMap<ArrayBufferLike, bigint>();
const finalizer = new FinalizationRegistry(unmap);
let mappedBytes = 0;
let sweepBytes = MIN_SWEEP_BYTES;
let keptBytes = 0;
let observedFreeCount = 0;
let isWatchingFrees = false;

export function findThreadMapping(array: Numbers): ThreadMapping | undefined {
  return findMapping(array) as ThreadMapping | undefined;
}

function rejectTransfer(call: string, buffer: ArrayBuffer): void {
  if (MAPPING in buffer)
    throwMpiError("ERR_BUFFER", `${call}: cannot transfer the memory of alloc or of a window; transfer a slice of it`);
}

/** Returns this thread's buffer for `source`, or undefined if the memory has been freed. */
export function mapMemory(source: MappingSource): ArrayBuffer | undefined {
  const { storage, offset, bytes, allocation } = source;
  const address =
    BigInt(offset) +
    (storage ? addressesByStorage.getOrInsertComputed(storage, () => getBufferAddress(storage) as bigint) : 0n);
  const key = `${address}+${bytes}/${allocation?.generation}`;
  if (allocation && !arena.addReference(allocation)) return undefined;
  const previous = mappings.get(key);
  const previousBuffer = previous?.buffer.deref();
  if (previousBuffer) {
    if (allocation) releaseAllocation(allocation);
    return previousBuffer;
  }
  if (previous) unmap(previous);

  const buffer = createExternalBuffer(address, bytes);
  const mapping = new ThreadMapping(source, key, buffer);
  Reflect.defineProperty(buffer, MAPPING, { value: mapping });
  mappings.set(key, mapping);
  finalizer.register(buffer, mapping, mapping);
  mappedBytes += bytes + MAPPING_COST_BYTES;
  keptBytes += bytes + MAPPING_COST_BYTES;
  if (!mappingState.hasMappings) guardTransfers(rejectTransfer);
  mappingState.hasMappings = true;
  mappingState.hasAllocArrays ||= source.isFreeable;
  return buffer;
}

/** Detaches the buffer of `mapping` and releases its reference. Does nothing the second time. */
export function unmap(mapping: ThreadMapping): void {
  if (mappings.get(mapping.key) !== mapping) return;
  const buffer = mapping.buffer.deref();
  if (buffer?.detached === false) detachBuffer(buffer);
  sharedMappings.delete(mapping);
  deferredMappings.delete(mapping);
  if (buffer && mapping.storage && hasPendingIo()) ioMappings.add(mapping);
  else releaseMapping(mapping);
}

function releaseMapping(mapping: ThreadMapping): void {
  mappings.delete(mapping.key);
  ioMappings.delete(mapping);
  finalizer.unregister(mapping);
  mappedBytes -= mapping.bytes + MAPPING_COST_BYTES;
  if (mapping.allocation) releaseAllocation(mapping.allocation);
}

/** Records that another thread has, or is about to have, a mapping of the same memory. */
export function markShared(mapping: ThreadMapping): void {
  if (mapping.allocation === undefined) return;
  sharedMappings.add(mapping);
  mappingState.hasSharedAllocArrays ||= mapping.isFreeable;
  if (!isWatchingFrees) void watchFrees();
}

/** Whether another thread may have mapped the same memory. False once `mapping` is unmapped. */
export function isShared(mapping: ThreadMapping): boolean {
  return sharedMappings.has(mapping);
}

/** Lets an idle thread unmap freed memory. */
async function watchFrees(): Promise<never> {
  isWatchingFrees = true;
  for (;;) {
    await withoutWakeSourceTracking(() => Atomics.waitAsync(heapInt32, freeCountWord, observedFreeCount)).value;
    unmapFreedMemory();
  }
}

/** Makes the other threads of this rank unmap the memory that this thread has just retired. */
export function announceFree(): void {
  if (!isWatchingFrees) return;
  if (addWord(freeCountWord, 1) === observedFreeCount) observedFreeCount = (observedFreeCount + 1) | 0;
  Atomics.notify(heapInt32, freeCountWord);
}

/** Unmaps this thread's shared mappings of `allocation`. */
export function unmapShared({ generation }: Allocation): void {
  for (const mapping of sharedMappings) if (mapping.allocationId === generation) unmap(mapping);
}

function unmapFreedMemory(): void {
  const freeCount = loadWord(freeCountWord);
  if (freeCount !== observedFreeCount) {
    observedFreeCount = freeCount;
    for (const mapping of sharedMappings)
      if (!arena.isLive(mapping.allocation as Allocation)) deferredMappings.add(mapping);
  }
  for (const mapping of deferredMappings) if (mappingState.prepareToUnmap(mapping)) unmap(mapping);
}

/** Does the work of `finalizer`, which runs only from the event loop. */
function unmapCollectedBuffers(): void {
  for (const mapping of mappings.values()) if (mapping.buffer.deref() === undefined) unmap(mapping);
  clearKeptObjects();
}

export function unmapUnreachableBuffers(): void {
  collectGarbage();
  unmapCollectedBuffers();
}

/** Runs whenever the mapped memory has doubled. V8 may not finish a collection in a loop that allocates little else. */
function sweepDroppedBuffers(): void {
  unmapCollectedBuffers();
  if (mappedBytes > Math.max(sweepBytes, MIN_COLLECTION_BYTES, getHeapBytes())) unmapUnreachableBuffers();
  sweepBytes = Math.max(MIN_SWEEP_BYTES, 2 * mappedBytes);
}

/**
 * Unmaps the memory that other threads have freed, and from time to time that of collected buffers. No call may be
 * accessing a mapped buffer.
 */
export function sweepMappings(): void {
  if (isWatchingFrees) unmapFreedMemory();
  if (ioMappings.size !== 0 && !hasPendingIo()) ioMappings.forEach(releaseMapping);
  if (keptBytes > MAX_KEPT_BYTES) {
    keptBytes = 0;
    clearKeptObjects();
  }
  if (mappedBytes > sweepBytes) sweepDroppedBuffers();
}
