// Delivers a window's post, complete and notification signals through the heap. Each signal is an atomic store that
// follows the plain stores of the data, so a rank that loads the signal also sees the data.

import type { Condition } from "../../../core/operation.ts";
import { wakeRank } from "../../../shm/doorbell.ts";
import {
  getCounterOffset,
  getHeldLocksOffset,
  getLocalCountsOffset,
  PEER_COMPLETES,
  PEER_POSTS,
  PEER_WORDS,
  WINDOW_PEERS,
} from "../../../shm/heap-layout.ts";
import { POSTED, type Signal, SyncCounters } from "../../../shm/sync-counters.ts";
import { addWord, heapInt32, loadWord, storeWord } from "../../../shm/thread-heap.ts";
import { wait } from "../progress.ts";

export class ThreadSyncCounters extends SyncCounters {
  /** By rank, the word index of the window's control block. */
  private readonly blocks: ArrayLike<number>;
  private readonly counterCounts: ArrayLike<number>;
  private readonly localBlock: number;
  private readonly localHeldLocks: number;
  /** The offset, in any rank's block, of the cache lines that only this rank writes. */
  private readonly senderOffset: number;

  constructor(blocks: ArrayLike<number>, members: readonly number[], rank: number, counterCounts: ArrayLike<number>) {
    super(members, blocks[rank] + getLocalCountsOffset(members.length, counterCounts[rank]));
    this.blocks = blocks;
    this.counterCounts = counterCounts;
    this.localHeldLocks = this.getHeldLocks(rank);
    this.localBlock = blocks[rank];
    this.senderOffset = WINDOW_PEERS + rank * PEER_WORDS;
  }

  protected sendSignal(peer: number, signal: Signal, count: number): void {
    const lines = this.blocks[peer] + this.senderOffset;
    storeWord(lines + (signal === POSTED ? PEER_POSTS : PEER_COMPLETES), count);
    // Prefetches the other signal's cache line for writing, through an unused word, while the peer is not polling it.
    heapInt32[lines + (signal === POSTED ? PEER_COMPLETES : PEER_POSTS) + 1] = 0;
    wakeRank(this.members[peer]);
  }

  /** An atomic store is already complete. */
  protected flushSignals(): void {}

  protected loadSignal(peer: number, signal: Signal): number {
    const lines = this.localBlock + WINDOW_PEERS + peer * PEER_WORDS;
    return loadWord(lines + (signal === POSTED ? PEER_POSTS : PEER_COMPLETES));
  }

  protected loadNotificationCount(counter: number): number {
    return loadWord(this.localBlock + getCounterOffset(this.members.length, counter));
  }

  protected wait(condition: Condition): void {
    wait(condition);
  }

  notify(target: number, counter: number): void {
    const word = this.blocks[target] + getCounterOffset(this.members.length, counter);
    // A plain store to an unused word requests the counter's cache line in parallel with the data's lines.
    heapInt32[word + 1] = 0;
    addWord(word, 1);
    wakeRank(this.members[target]);
  }

  private getHeldLocks(holder: number): number {
    return this.blocks[holder] + getHeldLocksOffset(this.members.length, this.counterCounts[holder]);
  }

  /**
   * Returns the word index of the flag that is set while this rank has locked `target`, which deadlock reports read. A
   * `target` equal to the window's size stands for `lockAll`.
   */
  getHeldLockFlag(target: number): number {
    return this.localHeldLocks + target;
  }

  isLockHeld(holder: number, target: number): boolean {
    return heapInt32[this.getHeldLocks(holder) + target] !== 0;
  }
}
