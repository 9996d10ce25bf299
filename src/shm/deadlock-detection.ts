// What the supervisor can read from the heap about the job's threads.

import {
  computeRankBlock,
  JOB_SIZE,
  JOB_THREADS,
  JOB_WAIT_STATE_REQUEST,
  RANK_DOORBELL,
  RANK_READY_CHANNELS,
  RANK_UNEXPECTED_COUNT,
  THREAD_DOORBELL_VALUE,
  THREAD_NEXT,
  THREAD_RANK,
  THREAD_SLEEP_COUNT,
  THREAD_WORK_COUNT,
} from "./heap-layout.ts";

function getDoorbellIndex(heapInt32: Int32Array, rank: number): number {
  return computeRankBlock(rank, heapInt32[JOB_SIZE]) + RANK_DOORBELL;
}

export function loadDoorbell(heapInt32: Int32Array, rank: number): number {
  return Atomics.load(heapInt32, getDoorbellIndex(heapInt32, rank));
}

export function hasWork(heapInt32: Int32Array, threadBlock: number): boolean {
  return Atomics.load(heapInt32, threadBlock + THREAD_WORK_COUNT) !== 0;
}

export function isAsleep(heapInt32: Int32Array, threadBlock: number): boolean {
  return Atomics.load(heapInt32, threadBlock + THREAD_DOORBELL_VALUE) !== 0;
}

/**
 * Returns a snapshot of the blocked threads, or undefined if any thread that has work is running, has a timeout, or has
 * a pending doorbell wakeup. Two equal consecutive snapshots prove that all threads slept at the same time, and
 * therefore a deadlock. The threads in `callbackBlocks` may run callbacks, so they count even without work.
 */
export function snapshotBlockedThreads(heapInt32: Int32Array, callbackBlocks: ReadonlySet<number>): string | undefined {
  let snapshot = "";
  let hasBusyThread = false;
  for (
    let threadBlock = Atomics.load(heapInt32, JOB_THREADS);
    threadBlock !== 0;
    threadBlock = heapInt32[threadBlock + THREAD_NEXT]
  ) {
    if (hasWork(heapInt32, threadBlock)) hasBusyThread = true;
    else if (!callbackBlocks.has(threadBlock)) continue;
    snapshot += `${threadBlock}:${Atomics.load(heapInt32, threadBlock + THREAD_SLEEP_COUNT)} `;
    const expectedDoorbell = Atomics.load(heapInt32, threadBlock + THREAD_DOORBELL_VALUE);
    if (expectedDoorbell === 0 || expectedDoorbell !== loadDoorbell(heapInt32, heapInt32[threadBlock + THREAD_RANK]))
      return undefined;
  }
  return hasBusyThread ? snapshot : undefined;
}

/** Returns a count that changes whenever a sleeping rank is woken, other than by `requestWaitStates`. */
export function countWakeups(heapInt32: Int32Array): number {
  const requestIncrement = 2 * Atomics.load(heapInt32, JOB_WAIT_STATE_REQUEST);
  let count = 0;
  for (let rank = 0; rank < heapInt32[JOB_SIZE]; rank++)
    count = (count + loadDoorbell(heapInt32, rank) - requestIncrement) | 0;
  return count;
}

/** False proves that every message has been received, if all threads are idle and have stopped polling channels. */
export function mayHaveUnreceivedMessages(heapInt32: Int32Array): boolean {
  for (let rank = 0; rank < heapInt32[JOB_SIZE]; rank++) {
    const rankBlock = computeRankBlock(rank, heapInt32[JOB_SIZE]);
    if (Atomics.load(heapInt32, rankBlock + RANK_READY_CHANNELS) !== 0) return true;
    if (Atomics.load(heapInt32, rankBlock + RANK_UNEXPECTED_COUNT) !== 0) return true;
  }
  return false;
}

/** Wakes every sleeping thread so that it reports its wait state. Adding 2 leaves a doorbell's armed bit unchanged. */
export function requestWaitStates(heapInt32: Int32Array): void {
  Atomics.add(heapInt32, JOB_WAIT_STATE_REQUEST, 1);
  for (let rank = 0; rank < heapInt32[JOB_SIZE]; rank++) {
    Atomics.add(heapInt32, getDoorbellIndex(heapInt32, rank), 2);
    Atomics.notify(heapInt32, getDoorbellIndex(heapInt32, rank));
  }
}
