// Tells shared memory from an ordinary ArrayBuffer. An array from `alloc` or a window has a mapped buffer: an
// ArrayBuffer of exactly its size over shared memory, of which each thread has its own. See shm/mappings.ts.

import type { Numbers } from "./element-types.ts";
import { createIntrinsicGetter } from "./freed-arrays.ts";

/** The key of a mapped buffer's `Mapping`. Registered, because the host's bundle also reads it. */
export const MAPPING = Symbol.for("mpi4ts.mapping");

/** A range of memory that is valid on every thread of the process. Cloneable. */
export interface MemoryLocation {
  /** The buffer that contains the range, or undefined if `offset` is a native address. */
  readonly storage: ArrayBufferLike | undefined;
  readonly offset: number;
  readonly bytes: number;
}

/** One thread's reference to shared memory. The memory is not reused while any thread has such a reference. */
export interface Mapping extends MemoryLocation {
  /** Equal for the mappings of one allocation, such as the segments of a shared window. 0 for another job's memory. */
  readonly allocationId: number;
  /** Whether the memory is from this job's `alloc`. */
  readonly isFreeable: boolean;
  /** Adds `change` to the number of pending operations that use the memory, and returns the sum for all threads. */
  addPins(change: number): number;
  /** Prevents the reuse of the memory until the returned function is called. */
  retain(): () => void;
}

/** This thread's state. It lets the API skip the tracking of buffers that cannot be mapped. */
export const mappingState = {
  /** Whether this thread has ever mapped a buffer. */
  hasMappings: false,
  /** Whether this thread has ever mapped memory from `alloc`. */
  hasAllocArrays: false,
  /** Whether this thread has ever sent memory from `alloc` to another thread, or received such memory. */
  hasSharedAllocArrays: false,
  /** Identifies the call of a user-defined op that is running on this thread, or is 0. */
  userOpCallId: 0,
  /** Set by the API. Returns false if this thread still uses the memory of `mapping`, which another thread freed. */
  prepareToUnmap: (_mapping: Mapping): boolean => true,
};

export function getMapping(buffer: ArrayBufferLike): Mapping | undefined {
  return (buffer as { [MAPPING]?: Mapping })[MAPPING];
}

/** Returns the buffer of `array`, even if it is a freed array, whose properties throw. */
export const getBuffer = createIntrinsicGetter<ArrayBufferLike>("buffer");

export function findMapping(array: Numbers): Mapping | undefined {
  return getMapping(getBuffer(array));
}

/**
 * Whether other threads can access `buffer`: it belongs to an array from `alloc` or to a window, or is a
 * SharedArrayBuffer. Such memory never moves or shrinks, and stays valid while an operation on it is pending.
 */
export function isSharedMemory(buffer: ArrayBufferLike): boolean {
  return MAPPING in buffer || buffer instanceof SharedArrayBuffer;
}
