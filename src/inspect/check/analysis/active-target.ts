// Handles active-target synchronization (fence, post, start, complete and wait), and checks its assertions.

import { ALL_RANKS, hasAssertion, type WindowEvents } from "../events.ts";
import { createDiagnostic, type Diagnostic } from "./diagnostic.ts";
import { PassiveTargetAnalyzer } from "./passive-target.ts";
import { markComplete, type SyncCall, type WindowMember } from "./window-state.ts";

const createAssertionError = createDiagnostic("ERR_ASSERT");

/** MPI requires these assertions on both of two matching calls, or on neither. */
function checkAssertionMatches(a: SyncCall, b: SyncCall, assertion: "nocheck" | "noprecede" | "nosucceed"): void {
  if (hasAssertion(a.assertions, assertion) === hasAssertion(b.assertions, assertion)) return;
  const [asserting, other] = hasAssertion(a.assertions, assertion) ? [a, b] : [b, a];
  throw createAssertionError`${asserting.event} asserts "${assertion}", but the matching ${other.event} does not`;
}

export class WindowAnalyzer extends PassiveTargetAnalyzer implements WindowEvents {
  private createSyncCall(assertions: number): SyncCall {
    return { event: this.memory.currentThread.createEvent(), assertions };
  }

  private checkNoStore({ attachments, worldRank, lastSyncSequenceNumber }: WindowMember, call: SyncCall): void {
    if (!hasAssertion(call.assertions, "nostore")) return;
    for (const { bufferId, start, end } of attachments) {
      const write = this.memory.shadowMemory.findLocalWrite(worldRank, lastSyncSequenceNumber, bufferId, start, end);
      if (write)
        throw createAssertionError`${call.event} asserts "nostore", but ${write} wrote to the local window since the last synchronization`;
    }
  }

  fence(windowKey: number, assertions: number): void {
    const caller = this.getCaller(windowKey);
    const fence = this.createSyncCall(assertions);
    this.checkNoStore(caller, fence);
    if (caller.unfencedOperation && hasAssertion(assertions, "noprecede"))
      throw createAssertionError`${fence.event} asserts "noprecede", but it completes ${caller.unfencedOperation}`;
    const fenceCount = caller.fenceCount + 1;
    const matchingFence = this.getWindow(windowKey).members.find((member) => member.fenceCount === fenceCount)?.fences[
      fenceCount % 2
    ];
    if (matchingFence)
      for (const assertion of ["noprecede", "nosucceed"] as const)
        checkAssertionMatches(fence, matchingFence, assertion);
    caller.fenceCount = fenceCount;
    caller.fences[fenceCount % 2] = fence;
    caller.unfencedOperation = undefined;
    this.flush(windowKey, ALL_RANKS, 1, 0);
  }

  post(windowKey: number, origin: number, assertions: number): void {
    const caller = this.getCaller(windowKey);
    const post = this.createSyncCall(assertions);
    if (origin === ALL_RANKS) {
      this.checkNoStore(caller, post);
      caller.exposureEpoch = post.event;
      this.sync(windowKey);
      return;
    }
    const { posts, skippedPostCounts } = this.getWindow(windowKey).members[origin];
    const skippedCount = skippedPostCounts.get(caller.rank) ?? 0;
    if (skippedCount === 0) posts.enqueue(caller.rank, post);
    else skippedPostCounts.set(caller.rank, skippedCount - 1);
  }

  start(windowKey: number, target: number, assertions: number): void {
    const caller = this.getCaller(windowKey);
    if (target === ALL_RANKS) {
      caller.accessEpoch = this.createSyncCall(assertions);
    } else if (hasAssertion(assertions, "nocheck")) {
      const { event } = caller.accessEpoch as SyncCall;
      const post = caller.posts.peek(target);
      const { worldRank } = this.getWindow(windowKey).members[target];
      if (!post || !event.thread.hasObserved(post.event.clock))
        throw createAssertionError`${event} asserts "nocheck", but no synchronization orders the post of rank ${worldRank} before it`;
    }
  }

  observePost(windowKey: number, target: number): void {
    const caller = this.getCaller(windowKey);
    const post = caller.posts.peek(target) as SyncCall;
    checkAssertionMatches(post, caller.accessEpoch as SyncCall, "nocheck");
    caller.matchedPosts.set(target, post);
    this.memory.currentThread.joinClock(post.event.clock);
  }

  /** Completes the epoch's operations at the origin. They complete at the target only when the target's `wait` returns. */
  complete(windowKey: number, target: number): void {
    const caller = this.getCaller(windowKey);
    if (target === ALL_RANKS) {
      caller.accessEpoch = undefined;
      caller.matchedPosts.clear();
      this.flush(windowKey, ALL_RANKS, 0, 0);
      return;
    }
    if (!caller.posts.dequeue(target))
      caller.skippedPostCounts.set(target, (caller.skippedPostCounts.get(target) ?? 0) + 1);
    const batches = caller.getRankOperations(target).flatMap(({ remote }) => remote.removeBatches());
    this.getWindow(windowKey).members[target].completes.enqueue(caller.rank, {
      event: this.memory.currentThread.createEvent(),
      assertions: 0,
      completeOperations: (observer) => markComplete(batches, observer),
    });
  }

  wait(windowKey: number, origin: number): void {
    const thread = this.memory.currentThread;
    const caller = this.getCaller(windowKey);
    const completeCall = caller.completes.dequeue(origin);
    thread.joinClock(completeCall?.event.clock);
    completeCall?.completeOperations?.(thread);
    caller.exposureEpoch = undefined;
    this.sync(windowKey);
  }

  /** Diagnoses an active-target epoch that is still open at the end of the job. */
  findOpenEpoch(): Diagnostic | undefined {
    const createSyncError = createDiagnostic("ERR_RMA_SYNC");
    for (const { members } of this.windows.values()) {
      for (const { accessEpoch, exposureEpoch, unfencedOperation } of members) {
        if (accessEpoch) return createSyncError`${accessEpoch.event} has no matching complete`;
        if (exposureEpoch) return createSyncError`${exposureEpoch} has no matching wait`;
        if (unfencedOperation)
          return createSyncError`${unfencedOperation} is not followed by a fence that completes it`;
      }
    }
    return undefined;
  }
}
