// Each rank has a doorbell: a futex word on which its threads sleep. A waiter arms the doorbell by making it odd,
// checks its condition again, and only then sleeps. A waker first publishes its change and then loads the doorbell.
// Both are sequentially consistent, so at least one sees the other's store and no wakeup is lost.

import { RANK_DOORBELL } from "./heap-layout.ts";
import { getThreadDescriptor } from "./thread-descriptor.ts";
import { compareExchangeWord, getRankBlock, heapInt32, loadWord, localRankBlock, orWord } from "./thread-heap.ts";

export const localDoorbell = localRankBlock + RANK_DOORBELL;

/** Arms this rank's doorbell, and returns the expected value for `Atomics.wait`. */
export function armDoorbell(): number {
  return orWord(localDoorbell, 1) | 1;
}

/** Wakes the sleeping threads of `rank`. Must follow the atomic store that they may be waiting for. */
export function wakeRank(rank: number): void {
  const doorbell = getRankBlock(rank) + RANK_DOORBELL;
  const value = loadWord(doorbell);
  if ((value & 1) !== 0 && compareExchangeWord(doorbell, value, value + 1) === value)
    Atomics.notify(heapInt32, doorbell);
}

/** This thread's non-shared state. */
export const threadState = {
  /** Once the rank has several threads, its channels and unexpected queue are accessed under locks. */
  isMultithreaded: !getThreadDescriptor().isRankMain,
  /** Incremented whenever an operation of this thread progresses, so that a waiter can tell activity from idleness. */
  progressCount: 0,
};

export function recordProgress(): void {
  threadState.progressCount = (threadState.progressCount + 1) | 0;
}
