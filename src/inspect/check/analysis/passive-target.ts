// Handles passive-target synchronization: locks, flushes and notifications.
//
// The order in which two ranks acquire a lock is nondeterministic, so a lock alone adds no happens-before edge. It makes
// the accesses under it mutually exclusive, and orders thread B after thread A only if B reads a value that A wrote
// under the lock, or if A's acquisition happens before B's, so that B has to wait for A's release.

import { ALL_RANKS, hasAssertion } from "../events.ts";
import { areMutuallyExclusive } from "./access.ts";
import { createDiagnostic } from "./diagnostic.ts";
import type { CriticalSection } from "./happens-before.ts";
import { RmaOperationAnalyzer } from "./rma-operations.ts";

/** The number of critical sections that are retained for each pair of thread and target. */
const MAX_RECENT_SECTIONS = 4;

export class PassiveTargetAnalyzer extends RmaOperationAnalyzer {
  lock(windowKey: number, target: number, isExclusive: number, assertions: number): void {
    const thread = this.memory.currentThread;
    const { members } = this.getWindow(windowKey);
    const section: CriticalSection = {
      windowKey,
      target,
      isExclusive: isExclusive !== 0,
      assertsNocheck: hasAssertion(assertions, "nocheck"),
      acquisition: thread.createEvent(),
      releaseClock: undefined,
    };
    for (const { recentSections } of target === ALL_RANKS ? members : [members[target]]) {
      for (const sections of recentSections.values())
        for (const earlier of sections) this.checkLockOrder(section, earlier);
      recentSections.set(thread, [...(recentSections.get(thread) ?? []), section].slice(-MAX_RECENT_SECTIONS));
    }
    thread.heldLocks.push(section);
    this.sync(windowKey);
  }

  /** If `section` can contend with `earlier`, checks "nocheck" and adds the edge from the release where one is implied. */
  private checkLockOrder(section: CriticalSection, earlier: CriticalSection): void {
    const thread = this.memory.currentThread;
    const { releaseClock } = earlier;
    if (!areMutuallyExclusive(section, earlier) || releaseClock === undefined || thread.hasObserved(releaseClock))
      return;
    if (section.assertsNocheck || earlier.assertsNocheck) {
      const [asserting, conflicting] = section.assertsNocheck ? [section, earlier] : [earlier, section];
      const createAssertionError = createDiagnostic("ERR_ASSERT");
      throw createAssertionError`${asserting.acquisition} asserts "nocheck", but ${conflicting.acquisition} may request a conflicting lock concurrently`;
    }
    if (thread.hasObserved(earlier.acquisition.clock)) thread.joinClock(releaseClock);
  }

  unlock(windowKey: number, target: number): void {
    const thread = this.memory.currentThread;
    this.flush(windowKey, target, 1, 0);
    const position = thread.heldLocks.findIndex(
      (lock) =>
        lock.windowKey === windowKey &&
        lock.target === target &&
        (target === ALL_RANKS || lock.acquisition.thread === thread),
    );
    thread.heldLocks.splice(position, 1)[0].releaseClock = thread.clock;
  }

  flush(windowKey: number, target: number, isRemote: number, requestId: number): void {
    this.sync(windowKey);
    const origin = this.getCaller(windowKey);
    if (requestId === 0) {
      origin.completeOperations(this.memory.currentThread, target, isRemote !== 0);
      return;
    }
    for (const { local, remote } of origin.getRankOperations(target)) {
      for (const operations of [local, remote]) {
        const batches = operations.sealBatches();
        this.requests
          .getRequest(requestId)
          .completionCallbacks.push((thread) => operations.completeBatches(thread, batches));
      }
    }
  }

  sync(windowKey: number): void {
    this.getCaller(windowKey).lastSyncSequenceNumber = this.memory.sequenceNumber;
  }

  notify(windowKey: number, target: number, counter: number): void {
    const thread = this.memory.currentThread;
    const completeOperations = this.getCaller(windowKey).getThreadOperations(thread, target).coverByNotification();
    const { notifications } = this.getWindow(windowKey).members[target];
    notifications.enqueue(counter, { event: thread.createEvent(), assertions: 0, completeOperations });
  }

  consumeNotifications(windowKey: number, counter: number, count: number): void {
    const thread = this.memory.currentThread;
    // The program may wait for a notification request after it has freed the window.
    const notifications = this.windows.has(windowKey) ? this.getCaller(windowKey).notifications : undefined;
    for (let remaining = count; remaining > 0; remaining--) {
      const notification = notifications?.dequeue(counter);
      thread.joinClock(notification?.event.clock);
      notification?.completeOperations?.(thread);
    }
  }
}
