// Shared words in which a thread publishes its state to the supervisor, which reads them without the thread's help.

import { getThreadSingleton, getWorkerData } from "#platform";

/** 1 while a blocking call is past its spin phase. Only a hint, so stores are not atomic. */
export const IS_WAITING = 0;
/** 1 while the event loop polls an awaited request. Also a hint. */
export const IS_AWAITING = 1;
/** The low 32 bits of `Date.now()` when only wake sources last kept the event loop alive. */
export const LAST_KEEP_ALIVE_TIME = 2;
/** 1 from the end of an invocation until its timers, I/O and wake sources are gone. These may still communicate. */
export const MAY_RUN_CALLBACKS = 3;
/** 1 if the thread of a pool has sent a "leftover" notification since its latest invocation started. */
export const HAS_LEFTOVER = 4;
/** On a rank of a pool: the sequence number of the next collective call on `world`, as of the end of its latest job. */
export const WORLD_SEQUENCE_NUMBER = 5;
/**
 * Nonzero if only awaited requests can run a callback on this idle thread. None can while the rank's doorbell has this
 * value.
 */
export const IDLE_DOORBELL_VALUE = 6;

/** Large enough that the words of two threads never share a cache line. */
const ACTIVITY_BYTES = 256;

export function createThreadActivity(): Int32Array {
  return new Int32Array(new SharedArrayBuffer(ACTIVITY_BYTES));
}

export const threadActivity = getThreadSingleton(
  "activity",
  () => getWorkerData<{ activity: Int32Array }>()?.activity ?? createThreadActivity(),
);
