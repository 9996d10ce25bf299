// Implements SharedSlots in the heap. A context's slot block holds a cache-line pair of counters for each rank,
// followed by SLOT_SET_COUNT sets of slots. A set has one slot per rank and tree level.

import type { SharedSlots } from "../../collectives/shared-slots.ts";
import { getTreeDepth } from "../../collectives/tree.ts";
import type { Failure } from "../../core/errors.ts";
import { scheduleTask, type Task } from "../../core/operation.ts";
import { threadState, wakeRank } from "../../shm/doorbell.ts";
import {
  CACHE_LINE_PAIR_WORDS,
  SLOT_BYTES,
  SLOT_CALL,
  SLOT_CALL_LENGTH,
  SLOT_QUEUE_FINISHED,
  SLOT_QUEUE_REF_COUNT,
  SLOT_QUEUE_ROUND,
  SLOT_QUEUE_STARTED,
  SLOT_ROUND,
  SLOT_TAG,
  SLOT_VALUE,
} from "../../shm/heap-layout.ts";
import { addWord, heapInt32, isLargeJob, loadWord, storeWord, worldRank, worldSize } from "../../shm/thread-heap.ts";
import { detachContext, getOrCreateSlotBlock, hasSlotBlock } from "./context-table.ts";
import { createMismatchFailure } from "./messages/signature.ts";
import type { ThreadTransport } from "./messages/transport.ts";
import { hasUnexpected } from "./messages/unexpected-queue.ts";
import { spinBriefly } from "./progress.ts";

/** Slots shrink above 128 ranks, to one cache line at 1,024, which limits a context's slot block to 1 MiB. */
const SLOT_WORDS = Math.min(SLOT_BYTES / 4, (16 << 10) >> Math.ceil(Math.log2(worldSize)));
/** Two sets are correct. With more, the next round's slot has no readers left and can be prefetched for writing. */
const SLOT_SET_COUNT = isLargeJob ? 2 : 4;

/** One thread's queue of collectives for a context's slots. Tickets order the collectives across the rank's threads. */
export class SlotQueue {
  readonly depth: number;
  /** The number of the current round. */
  round = 0;
  private readonly setWords: number;
  /** The word index of this rank's counters, or 0 until the slots are first used. */
  private localCounters = 0;
  private firstSet = 0;
  /** The ticket of the task at the front of the queue. */
  private ticket = 0;
  private isOccupied = false;
  /** From index `dequeuedCount` on, the tasks behind the front one. */
  private waiting: { readonly task: Task; readonly ticket: number }[] = [];
  private dequeuedCount = 0;
  private readonly contextEntry: number;
  private readonly rank: number;
  private readonly size: number;

  constructor(contextEntry: number, rank: number, size: number) {
    this.contextEntry = contextEntry;
    this.rank = rank;
    this.size = size;
    this.depth = getTreeDepth(size);
    this.setWords = size * this.depth * SLOT_WORDS;
  }

  private attachSlotBlock(): void {
    const counterWords = this.size * CACHE_LINE_PAIR_WORDS;
    const slotBlock = getOrCreateSlotBlock(
      this.contextEntry,
      4 * (counterWords + SLOT_SET_COUNT * this.setWords),
      (created) => {
        heapInt32.fill(0, created, created + counterWords);
        for (let slot = 0; slot < SLOT_SET_COUNT * this.setWords; slot += SLOT_WORDS)
          heapInt32[created + counterWords + slot + SLOT_ROUND] = 0;
      },
    );
    this.localCounters = slotBlock + this.rank * CACHE_LINE_PAIR_WORDS;
    this.firstSet = slotBlock + counterWords;
  }

  enqueue(task: Task): boolean {
    if (this.localCounters === 0) this.attachSlotBlock();
    // Not atomic: as in MPI, the program must order the collective calls that its threads start on one communicator.
    const ticket = heapInt32[this.localCounters + SLOT_QUEUE_STARTED]++;
    this.adjustRefCount(1);
    if (this.isOccupied) {
      this.waiting.push({ task, ticket });
      return false;
    }
    this.isOccupied = true;
    this.ticket = ticket;
    return true;
  }

  isAvailable(): boolean {
    return !threadState.isMultithreaded || loadWord(this.localCounters + SLOT_QUEUE_FINISHED) === this.ticket;
  }

  beginRound(): number {
    this.round = ++heapInt32[this.localCounters + SLOT_QUEUE_ROUND] | 0;
    return (this.firstSet + (this.round & (SLOT_SET_COUNT - 1)) * this.setWords) << 2;
  }

  /** Returns the word index of the slot that corresponds to `slot` in the next round's set. */
  getNextRoundSlot(slot: number): number {
    return slot + ((this.round & (SLOT_SET_COUNT - 1)) === SLOT_SET_COUNT - 1 ? 1 - SLOT_SET_COUNT : 1) * this.setWords;
  }

  release(): void {
    if (threadState.isMultithreaded) {
      // The atomic increment follows this task's slot accesses, so the thread with the next ticket sees them in
      // `isAvailable`.
      addWord(this.localCounters + SLOT_QUEUE_FINISHED, 1);
      wakeRank(worldRank);
    } else {
      heapInt32[this.localCounters + SLOT_QUEUE_FINISHED]++;
    }
    if (this.waiting.length !== 0) this.scheduleNextTask();
    else this.isOccupied = false;
    this.adjustRefCount(-1);
  }

  private scheduleNextTask(): void {
    const { task, ticket } = this.waiting[this.dequeuedCount++];
    if (2 * this.dequeuedCount >= this.waiting.length) {
      this.waiting = this.waiting.slice(this.dequeuedCount);
      this.dequeuedCount = 0;
    }
    this.ticket = ticket;
    scheduleTask(task);
  }

  /**
   * Drops the context's own reference. The rank detaches from the context once its pending collectives have completed.
   */
  close(): void {
    if (!hasSlotBlock(this.contextEntry)) {
      detachContext(this.contextEntry);
      return;
    }
    if (this.localCounters === 0) this.attachSlotBlock();
    this.adjustRefCount(-1);
  }

  /** A decrement must be the thread's last access to the slot block, which another thread may then free at once. */
  private adjustRefCount(delta: number): void {
    const word = this.localCounters + SLOT_QUEUE_REF_COUNT;
    const previous = threadState.isMultithreaded ? addWord(word, delta) : heapInt32[word];
    if (!threadState.isMultithreaded) heapInt32[word] = previous + delta;
    if (previous + delta < 0) detachContext(this.contextEntry);
  }
}

let failedPollCount = 0;

/**
 * True on every 1024th failed poll. A thread that only tests never drains its channels before a sleep, so without this
 * periodic probe it would never find a message from a mismatched call.
 */
function isMismatchProbeDue(): boolean {
  failedPollCount = (failedPollCount + 1) & 1023;
  return failedPollCount === 0;
}

/** One collective's view of the slots. Like a packet, a slot carries the signature of the call that wrote it. */
export class ThreadSharedSlots implements SharedSlots {
  readonly capacityBytes = 4 * (SLOT_WORDS - SLOT_VALUE);
  private readonly slotQueue: SlotQueue;
  private readonly transport: ThreadTransport;

  constructor(slotQueue: SlotQueue, transport: ThreadTransport) {
    this.slotQueue = slotQueue;
    this.transport = transport;
  }

  getSlotOffset(rank: number, depth: number): number {
    return 4 * ((rank * this.slotQueue.depth + depth) * SLOT_WORDS + SLOT_VALUE);
  }

  enqueue(task: Task): boolean {
    return this.slotQueue.enqueue(task);
  }

  isAvailable(): boolean {
    return this.slotQueue.isAvailable();
  }

  release(): void {
    this.slotQueue.release();
  }

  beginRound(): number {
    return this.slotQueue.beginRound();
  }

  publish(valueOffset: number, tag: number, readers: readonly number[]): void {
    const slot = (valueOffset >> 2) - SLOT_VALUE;
    const { signature, members } = this.transport;
    heapInt32[slot + SLOT_TAG] = tag;
    heapInt32[slot + SLOT_CALL] = signature.call;
    heapInt32[slot + SLOT_CALL_LENGTH] = signature.length;
    // This atomic store follows the value and the signature, so a reader that loads the round number also sees them.
    storeWord(slot + SLOT_ROUND, this.slotQueue.round);
    // Prefetches the next round's slot for writing.
    if (SLOT_SET_COUNT > 2) heapInt32[this.slotQueue.getNextRoundSlot(slot) + SLOT_TAG] = 0;
    for (let index = 0; index < readers.length; index++) wakeRank(members[readers[index]]);
  }

  poll(valueOffset: number, tag: number, peer: number, maySpin: boolean): boolean | Failure {
    const slot = (valueOffset >> 2) - SLOT_VALUE;
    const { round } = this.slotQueue;
    // Until it is published, the slot holds the round number of the set's previous use, or 0 if there was none.
    const slotRound = maySpin
      ? spinBriefly(slot + SLOT_ROUND, round > 0 && round <= SLOT_SET_COUNT ? 0 : (round - SLOT_SET_COUNT) | 0)
      : loadWord(slot + SLOT_ROUND);
    // A peer in a mismatched call that uses messages never publishes the slot, so probe for its message.
    if (slotRound !== round)
      return ((hasUnexpected() || isMismatchProbeDue()) && this.transport.findCallMismatch(tag)) || false;
    const { call, length } = this.transport.signature;
    const isSameCall = heapInt32[slot + SLOT_CALL] === call && heapInt32[slot + SLOT_CALL_LENGTH] === length;
    return (isSameCall && heapInt32[slot + SLOT_TAG] === tag) || this.createSlotMismatchFailure(slot, peer);
  }

  private createSlotMismatchFailure(slot: number, peer: number): Failure {
    const { signature, members } = this.transport;
    return createMismatchFailure(
      signature,
      0,
      { call: heapInt32[slot + SLOT_CALL], length: heapInt32[slot + SLOT_CALL_LENGTH] },
      0,
      members[peer],
    );
  }

  getWorldRank(peer: number): number {
    return this.transport.members[peer];
  }
}
