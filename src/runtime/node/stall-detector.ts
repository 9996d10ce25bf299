// Detects a stall: no thread communicates, and only wake sources, such as unref'd timers, prevent a deadlock report.

import { getThreadSingleton } from "#platform";
import { LAST_KEEP_ALIVE_TIME, MAY_RUN_CALLBACKS } from "../../core/thread-activity.ts";
import type { ThreadDescriptor } from "../../core/thread-identity.ts";
import { countWakeups, hasWork, isAsleep } from "../../shm/deadlock-detection.ts";

/** A thread singleton, so that a test can preset it. */
export const STALL_REPORT_DELAY_MS = getThreadSingleton("stallReportDelayMs", () => 10_000);
/** A thread counts as stalled for this long after its event loop was last empty. */
const KEEP_ALIVE_EXPIRY_MS = 1000;
/** A stall continues across this many checks that find a thread running, as in a callback or a wait-state report. */
const MAX_INTERRUPTED_CHECKS = 10;

export interface ObservedThread {
  readonly descriptor: ThreadDescriptor;
  /** See core/thread-activity.ts. */
  readonly activity: Int32Array;
}

/** Whether the thread's event loop has recently had nothing left but wake sources. */
export function isKeptAlive({ activity }: ObservedThread): boolean {
  return Math.abs((Date.now() - Atomics.load(activity, LAST_KEEP_ALIVE_TIME)) | 0) < KEEP_ALIVE_EXPIRY_MS;
}

/** Whether an invocation that has returned has left something that may still run a callback. */
export function mayRunCallbacks({ activity }: ObservedThread): boolean {
  return Atomics.load(activity, MAY_RUN_CALLBACKS) !== 0;
}

export class StallDetector {
  private readonly heapInt32: Int32Array;
  private wakeupCount = 0;
  private interruptedCheckCount = Infinity;
  /** Infinity once the current stall has been reported. */
  private reportTime = Infinity;

  constructor(heapInt32: Int32Array) {
    this.heapInt32 = heapInt32;
  }

  /** Ends the current stall. */
  reset(): void {
    this.interruptedCheckCount = Infinity;
  }

  /** Called periodically. Returns true once per stall, when it has lasted STALL_REPORT_DELAY_MS. */
  isReportDue(threads: readonly ObservedThread[]): boolean {
    const { heapInt32 } = this;
    const wasInterrupted = this.interruptedCheckCount++ > MAX_INTERRUPTED_CHECKS;
    const busyThreads = threads.filter(({ descriptor }) => hasWork(heapInt32, descriptor.block));
    const isStalled = (thread: ObservedThread): boolean =>
      isAsleep(heapInt32, thread.descriptor.block) || isKeptAlive(thread);
    if (busyThreads.length === 0 || !busyThreads.every(isStalled)) return false;
    if (!busyThreads.some(isKeptAlive) && !threads.some(mayRunCallbacks)) return false;
    const now = performance.now();
    const wakeupCount = countWakeups(heapInt32);
    if (wakeupCount !== this.wakeupCount || wasInterrupted) this.reportTime = now + STALL_REPORT_DELAY_MS;
    this.wakeupCount = wakeupCount;
    this.interruptedCheckCount = 0;
    if (now < this.reportTime) return false;
    this.reportTime = Infinity;
    return true;
  }
}
