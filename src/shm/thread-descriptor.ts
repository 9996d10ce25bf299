// Creates the descriptors of a job's threads, and counts the work that each thread has.

import { type ThreadDescriptor, threadIdentity } from "../core/thread-identity.ts";
import { Heap } from "./heap.ts";
import {
  JOB_AWAKE_THREADS,
  JOB_THREADS,
  THREAD_BYTES,
  THREAD_NEXT,
  THREAD_RANK,
  THREAD_WORK_COUNT,
} from "./heap-layout.ts";

export function createThreadDescriptor(heap: Heap, rank: number, isRankMain: boolean): ThreadDescriptor {
  const heapInt32 = heap.int32;
  const block = heap.allocateZeroed(THREAD_BYTES);
  heapInt32[block + THREAD_RANK] = rank;
  do heapInt32[block + THREAD_NEXT] = Atomics.load(heapInt32, JOB_THREADS);
  while (
    Atomics.compareExchange(heapInt32, JOB_THREADS, heapInt32[block + THREAD_NEXT], block) !==
    heapInt32[block + THREAD_NEXT]
  );
  return { heap: heap.handle, rank, block, isRankMain };
}

/**
 * Changes a thread's work count. Increment it before sending the work, or a thread that waits for the result could be
 * reported as deadlocked.
 */
export function adjustWorkCount(heapInt32: Int32Array, block: number, delta: 1 | -1): void {
  const previousCount = Atomics.add(heapInt32, block + THREAD_WORK_COUNT, delta);
  if (previousCount === 0 || previousCount + delta === 0) Atomics.add(heapInt32, JOB_AWAKE_THREADS, delta);
}

function createSingletonDescriptor(): ThreadDescriptor {
  const heap = Heap.reserve();
  heap.initialize(1);
  const descriptor = createThreadDescriptor(heap, 0, true);
  adjustWorkCount(heap.int32, descriptor.block, 1);
  return descriptor;
}

/** Returns this thread's descriptor. A thread that no supervisor started becomes a job of one rank, with a new heap. */
export function getThreadDescriptor(): ThreadDescriptor {
  threadIdentity.descriptor ??= createSingletonDescriptor();
  return threadIdentity.descriptor;
}
