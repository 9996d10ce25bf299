// A window's signals and held-lock flags in a large job. The protocol is that of sync-counters.ts, but the words are
// entries of each rank's counter table, which exist only for the peers and counters in use.

import type { Condition } from "../../../core/operation.ts";
import { wakeRank } from "../../../shm/doorbell.ts";
import { ENTRY_LOCAL, ENTRY_RECEIVED } from "../../../shm/heap-layout.ts";
import { COMPLETED, POST_COUNT, POSTED, type Signal, SyncCounters } from "../../../shm/sync-counters.ts";
import { addWord, heapInt32, loadWord, storeWord } from "../../../shm/thread-heap.ts";
import { wait } from "../progress.ts";
import { findEntry } from "./counter-table.ts";

// The key types other than the two signals. The entry of a signal also has the own count that it is compared with.
const NOTIFIED = 2;
const LOCK_HELD = 3;

/** `index` is a rank of the window, or a notification counter. */
function encodeKey(keyType: number, index: number): number {
  return 4 * (index + 1) + keyType;
}

export class SparseSyncCounters extends SyncCounters {
  /** By rank, the word index of the window's control block. */
  private readonly blocks: ArrayLike<number>;
  private readonly localBlock: number;
  private readonly rank: number;

  constructor(blocks: ArrayLike<number>, members: readonly number[], rank: number) {
    super(members, 0);
    this.blocks = blocks;
    this.localBlock = blocks[rank];
    this.rank = rank;
  }

  private getLocalEntry(keyType: number, index: number): number {
    return findEntry(this.localBlock, encodeKey(keyType, index), true);
  }

  protected override getLocalCountIndex(peer: number, field: number): number {
    return this.getLocalEntry(field === POST_COUNT ? COMPLETED : POSTED, peer) + ENTRY_LOCAL;
  }

  protected override getConsumedCountIndex(counter: number): number {
    return this.getLocalEntry(NOTIFIED, counter) + ENTRY_LOCAL;
  }

  protected sendSignal(peer: number, signal: Signal, count: number): void {
    storeWord(findEntry(this.blocks[peer], encodeKey(signal, this.rank), true) + ENTRY_RECEIVED, count);
    wakeRank(this.members[peer]);
  }

  /** An atomic store is already complete. */
  protected flushSignals(): void {}

  protected loadSignal(peer: number, signal: Signal): number {
    return loadWord(this.getLocalEntry(signal, peer) + ENTRY_RECEIVED);
  }

  protected loadNotificationCount(counter: number): number {
    return loadWord(this.getLocalEntry(NOTIFIED, counter) + ENTRY_RECEIVED);
  }

  protected wait(condition: Condition): void {
    wait(condition);
  }

  /** Polling a counter that no rank has notified does not create an entry. */
  override consumeNotifications(counter: number, count: number): boolean {
    if (findEntry(this.localBlock, encodeKey(NOTIFIED, counter), false) === 0) return count === 0;
    return super.consumeNotifications(counter, count);
  }

  notify(target: number, counter: number): void {
    addWord(findEntry(this.blocks[target], encodeKey(NOTIFIED, counter), true) + ENTRY_RECEIVED, 1);
    wakeRank(this.members[target]);
  }

  getHeldLockFlag(target: number): number {
    return this.getLocalEntry(LOCK_HELD, target) + ENTRY_LOCAL;
  }

  isLockHeld(holder: number, target: number): boolean {
    const entry = findEntry(this.blocks[holder], encodeKey(LOCK_HELD, target), false);
    return entry !== 0 && heapInt32[entry + ENTRY_LOCAL] !== 0;
  }
}
