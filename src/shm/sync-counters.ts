// The counters behind post/start/complete/wait and notified access, for both engines.
//
// For each peer a rank counts its own `post` and `start` calls, and receives that peer's count of `post` and `complete`
// calls that named this rank. Since the counts are per pair of ranks, an early post can only match its own epoch. For
// each notification counter a rank counts how many notifications it has consumed. All counts wrap at 2^32.
// A subclass delivers the signals, each after the data that it covers.

import type { Condition } from "../core/operation.ts";
import type { WaitReason } from "../core/wait-reason.ts";
import { threadState } from "./doorbell.ts";
import { compareExchangeWord, heapInt32, loadWord } from "./thread-heap.ts";

// The two signals that a rank receives from each peer.
export const POSTED = 0;
export const COMPLETED = 1;
export type Signal = typeof POSTED | typeof COMPLETED;

// A rank's own counts for each peer, as offsets in words.
export const POST_COUNT = 0;
const START_COUNT = 1;

/** Waits for one signal of one peer. Reused, since a thread blocks on one at a time. */
class SignalCondition implements Condition {
  peer = 0;
  signal: Signal = POSTED;
  private readonly counters: SyncCounters;

  constructor(counters: SyncCounters) {
    this.counters = counters;
  }

  isReady(): boolean {
    return this.counters.hasSignal(this.peer, this.signal);
  }

  getWaitReason(): WaitReason {
    const call = this.signal === POSTED ? "post" : "complete";
    return { type: "peerCall", ranks: [this.counters.members[this.peer]], call };
  }
}

export abstract class SyncCounters {
  /** The world rank of each rank of the window. */
  readonly members: readonly number[];
  /** The word index in the heap of this rank's own counts, which all its threads share; see `getSyncCountWords`. */
  private readonly localCounts: number;
  private readonly consumedCounts: number;
  private readonly condition = new SignalCondition(this);

  constructor(members: readonly number[], localCounts: number) {
    this.members = members;
    this.localCounts = localCounts;
    this.consumedCounts = localCounts + 2 * members.length;
  }

  /** Advances this rank's `signal` counter on `peer` by one, to `count`. */
  protected abstract sendSignal(peer: number, signal: Signal, count: number): void;
  /** Completes the preceding `sendSignal` calls to `peers`. */
  protected abstract flushSignals(peers: readonly number[]): void;
  /** Atomically loads the count that `peer` has sent for `signal`. */
  protected abstract loadSignal(peer: number, signal: Signal): number;
  /** Atomically loads the number of notifications that have arrived on `counter`. */
  protected abstract loadNotificationCount(counter: number): number;
  protected abstract wait(condition: Condition): void;

  /** Returns the word index of this rank's POST_COUNT or START_COUNT for `peer`. */
  protected getLocalCountIndex(peer: number, field: number): number {
    return this.localCounts + 2 * peer + field;
  }

  /** Returns the word index of the number of notifications that this rank has consumed on `counter`. */
  protected getConsumedCountIndex(counter: number): number {
    return this.consumedCounts + counter;
  }

  post(origins: readonly number[]): void {
    for (let index = 0; index < origins.length; index++) {
      this.sendSignal(origins[index], POSTED, ++heapInt32[this.getLocalCountIndex(origins[index], POST_COUNT)]);
    }
    this.flushSignals(origins);
  }

  start(targets: readonly number[]): void {
    for (let index = 0; index < targets.length; index++)
      heapInt32[this.getLocalCountIndex(targets[index], START_COUNT)]++;
  }

  complete(targets: readonly number[]): void {
    for (let index = 0; index < targets.length; index++) {
      this.sendSignal(targets[index], COMPLETED, heapInt32[this.getLocalCountIndex(targets[index], START_COUNT)]);
    }
    this.flushSignals(targets);
  }

  /** Whether `peer` has posted for this rank's latest `start`, or has completed for this rank's latest `post`. */
  hasSignal(peer: number, signal: Signal): boolean {
    const expected = heapInt32[this.getLocalCountIndex(peer, signal === POSTED ? START_COUNT : POST_COUNT)];
    return ((this.loadSignal(peer, signal) - expected) | 0) >= 0;
  }

  private waitForSignal(peer: number, signal: Signal): void {
    if (this.hasSignal(peer, signal)) return;
    this.condition.peer = peer;
    this.condition.signal = signal;
    this.wait(this.condition);
  }

  waitForPost(target: number): void {
    this.waitForSignal(target, POSTED);
  }

  testExposure(origins: readonly number[]): boolean {
    return origins.every((origin) => this.hasSignal(origin, COMPLETED));
  }

  waitExposure(origins: readonly number[]): void {
    for (let index = 0; index < origins.length; index++) this.waitForSignal(origins[index], COMPLETED);
  }

  /** Consumes `count` notifications of `counter`, or none if fewer have arrived. Safe among the rank's threads. */
  consumeNotifications(counter: number, count: number): boolean {
    for (const word = this.getConsumedCountIndex(counter); ;) {
      const consumed = threadState.isMultithreaded ? loadWord(word) : heapInt32[word];
      if ((this.loadNotificationCount(counter) - consumed) >>> 0 < count) return false;
      if (!threadState.isMultithreaded) {
        heapInt32[word] = consumed + count;
        return true;
      }
      if (compareExchangeWord(word, consumed, consumed + count) === consumed) return true;
    }
  }
}
