// A window of the threads engine. The origin executes each RMA operation immediately, with loads and stores on the
// target's memory, so a flush only has to order those accesses before later ones.

import { type Collective, createInternalSpec } from "../../../core/collective.ts";
import type { Context, ContextDescriptor } from "../../../core/context.ts";
import { ELEMENT_TYPES, type ElementType, type Numbers, UINT8, type Value } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import { type Data, isRegion, type Layout } from "../../../core/layout.ts";
import { COMPLETED_OPERATION, type Operation } from "../../../core/operation.ts";
import { COMPARE_AND_SWAP } from "../../../core/ops.ts";
import { createRankArray } from "../../../core/rank-array.ts";
import type { Window, WindowDescriptor, WindowSpec } from "../../../core/window.ts";
import type { Allocation } from "../../../shm/arena.ts";
import { mapWindowMemory, releaseWindowMemory, serializeArray, unmapWindowMemory } from "../../../shm/arrays.ts";
import { copiers, copyElements, type TypedCopier } from "../../../shm/element-copy.ts";
import { unregisterSegment } from "../../../shm/segments.ts";
import { fenceWord, heapInt32, isLargeJob, loadWord, memoryFence } from "../../../shm/thread-heap.ts";
import { WindowViews } from "../../../shm/window-views.ts";
import { progressIfPending, yieldIfOversubscribed } from "../progress.ts";
import { accumulateArray, accumulateData, updateElement } from "./accumulate.ts";
import { freeWindowBlock } from "./control-block.ts";
import { WindowLocks } from "./locks.ts";
import { mapRankTable, type RankTable } from "./rank-table.ts";
import { SparseSyncCounters } from "./sparse-sync-counters.ts";
import { ThreadSyncCounters } from "./sync-counters.ts";
import { Target } from "./target.ts";

/** Everything that a thread needs to access a window. Cloneable. */
export interface WindowMetadata {
  readonly call: WindowSpec["call"];
  readonly type: number;
  /** The table, or in a large job its word index in the heap. */
  readonly ranks: RankTable | number;
  /**
   * Undefined if the program provides the memory. In a shared window all ranks have the same allocation, and its owner
   * releases the first reference.
   */
  readonly memory: { readonly allocation: Allocation; readonly isOwner: boolean } | undefined;
}

export interface ThreadWindowDescriptor extends WindowDescriptor {
  readonly context: ContextDescriptor;
  readonly metadata: WindowMetadata;
}

/** On x64 no access is reordered before an earlier load, and every atomic read-modify-write is a full fence. */
const IS_WEAKLY_ORDERED = process.arch !== "x64";
/**
 * The memory barriers that a flush may need, as bit masks: BARRIER_FENCE includes BARRIER_LOAD. An atomic load prevents
 * the compiler from hoisting a poll out of its loop, and acts as a full fence after an atomic store.
 */
const BARRIER_LOAD = 1;
const BARRIER_FENCE = 3;
const BARRIER_AFTER_GET = IS_WEAKLY_ORDERED ? BARRIER_FENCE : BARRIER_LOAD;
const BARRIER_AFTER_UPDATE = IS_WEAKLY_ORDERED ? BARRIER_LOAD : 0;
const NO_BUFFERS: readonly Data[] = [];

export class ThreadWindow implements Window {
  readonly lengths: ArrayLike<number>;
  readonly counterCounts: ArrayLike<number>;
  protected readonly ranks: RankTable;
  protected readonly type: ElementType;
  protected readonly targets: (Target | undefined)[];
  private readonly copier: TypedCopier;
  private readonly views: WindowViews;
  private readonly locks: WindowLocks;
  private readonly syncCounters: ThreadSyncCounters | SparseSyncCounters;
  private readonly barrier: Collective;
  /** The memory barrier that the next flush must execute, or 0 for none. */
  private pendingBarrier = BARRIER_LOAD;
  readonly context: Context;
  readonly metadata: WindowMetadata;
  readonly local: Numbers;

  constructor(context: Context, metadata: WindowMetadata, local: Numbers) {
    this.context = context;
    this.metadata = metadata;
    this.local = local;
    const { members, rank } = context;
    this.ranks = typeof metadata.ranks === "number" ? mapRankTable(metadata.ranks, members.length) : metadata.ranks;
    const { blocks, lengths, counterCounts } = this.ranks;
    this.lengths = lengths;
    this.counterCounts = counterCounts;
    this.type = ELEMENT_TYPES[metadata.type];
    this.copier = copiers[metadata.type];
    this.views = new WindowViews(local);
    this.targets = createRankArray<Target | undefined>(members.length, undefined);
    this.locks = new WindowLocks(blocks, members, rank, (target) => this.getLockHolders(target));
    this.syncCounters = isLargeJob
      ? new SparseSyncCounters(blocks, members, rank)
      : new ThreadSyncCounters(blocks, members, rank, counterCounts);
    this.barrier = context.createCollective(createInternalSpec("barrier", UINT8, [], []));
  }

  get ownsMemory(): boolean {
    return this.metadata.memory !== undefined;
  }

  private getTarget(rank: number): Target {
    return this.targets[rank] ?? this.createTarget(rank);
  }

  private createTarget(rank: number): Target {
    const { blocks, segments, offsets, lengths } = this.ranks;
    const target = new Target(this.type, blocks[rank], segments[rank], offsets[rank], lengths[rank]);
    this.targets[rank] = target;
    return target;
  }

  getSharedView(rank: number): Numbers | undefined {
    const { call, memory } = this.metadata;
    if (call !== "allocateSharedWindow" || memory === undefined) return undefined;
    const { allocation } = memory;
    return this.views.getSegment(rank, this.lengths, (length) =>
      mapWindowMemory(this.type, allocation, allocation.offset, length),
    );
  }

  put(data: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    if (layout === undefined && !isRegion(data)) this.copier.copy(this.getTarget(target).array, index, data, 0, count);
    else this.putNoncontiguous(data, count, target, index, layout);
    this.pendingBarrier = BARRIER_FENCE;
  }

  private putNoncontiguous(data: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    const { array } = this.getTarget(target);
    copyElements(this.type, layout ? { array, layout, offset: index } : array, layout ? 0 : index, data, 0, count);
  }

  putValue(value: Value, target: number, index: number): void {
    this.copier.write(this.getTarget(target).array, index, value);
    this.pendingBarrier = BARRIER_FENCE;
  }

  get(into: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    if (layout === undefined && !isRegion(into)) this.copier.copy(into, 0, this.getTarget(target).array, index, count);
    else this.getNoncontiguous(into, count, target, index, layout);
    this.pendingBarrier |= BARRIER_AFTER_GET;
  }

  private getNoncontiguous(into: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    const { array } = this.getTarget(target);
    copyElements(this.type, into, 0, layout ? { array, layout, offset: index } : array, layout ? 0 : index, count);
  }

  accumulate(
    data: Data | null,
    into: Data | null,
    count: number,
    target: number,
    index: number,
    op: number,
    layout: Layout | undefined,
  ): void {
    if (data === null || into !== null || layout !== undefined || isRegion(data)) {
      accumulateData(this.type, op, data, into, count, this.getTarget(target), index, layout);
    } else if (count === 1) {
      this.accumulateValue(this.copier.read(data, 0), target, index, op);
    } else {
      accumulateArray(this.type, op, data, count, this.getTarget(target), index);
    }
  }

  accumulateValue(value: Value, target: number, index: number, op: number): void {
    updateElement(this.type, op, this.getTarget(target), index, value, value);
    this.pendingBarrier = BARRIER_AFTER_UPDATE;
  }

  fetchAndOp(value: Value, target: number, index: number, op: number): Value {
    return this.fetchAndUpdate(value, value, target, index, op);
  }

  compareAndSwap(expected: Value, value: Value, target: number, index: number): Value {
    return this.fetchAndUpdate(expected, value, target, index, COMPARE_AND_SWAP);
  }

  private fetchAndUpdate(expected: Value, value: Value, target: number, index: number, op: number): Value {
    const oldValue = updateElement(this.type, op, this.getTarget(target), index, value, expected);
    this.pendingBarrier = BARRIER_AFTER_UPDATE;
    if (IS_WEAKLY_ORDERED) this.flush();
    else progressIfPending();
    return oldValue;
  }

  /** Returns the world ranks that hold a lock on `target`, including through `lockAll`. */
  private getLockHolders(target: number): number[] {
    const { members } = this.context;
    return members.filter(
      (_, rank) => this.syncCounters.isLockHeld(rank, target) || this.syncCounters.isLockHeld(rank, members.length),
    );
  }

  lock(target: number, exclusive: boolean): void {
    // The lookup may throw ERR_NO_MEM, so it precedes the acquisition.
    const heldFlag = this.syncCounters.getHeldLockFlag(target);
    if (exclusive) this.locks.lockExclusive(target);
    else this.locks.lockShared(target);
    heapInt32[heldFlag] = 1;
  }

  unlock(target: number, exclusive: boolean): void {
    heapInt32[this.syncCounters.getHeldLockFlag(target)] = 0;
    if (exclusive) this.locks.unlockExclusive(target);
    else this.locks.unlockShared(target);
    this.pendingBarrier = BARRIER_LOAD;
    if (IS_WEAKLY_ORDERED) this.flush();
    else progressIfPending();
  }

  lockAll(): void {
    const heldFlag = this.syncCounters.getHeldLockFlag(this.lengths.length);
    this.locks.lockAll();
    heapInt32[heldFlag] = 1;
  }

  unlockAll(): void {
    heapInt32[this.syncCounters.getHeldLockFlag(this.lengths.length)] = 0;
    this.locks.unlockAll();
    progressIfPending();
  }

  /** A program may poll with RMA calls and flushes alone, so a flush also advances this thread's pending messages. */
  flush(): void {
    if (this.pendingBarrier === BARRIER_FENCE) memoryFence();
    else if (this.pendingBarrier === BARRIER_LOAD) loadWord(fenceWord);
    this.pendingBarrier = BARRIER_LOAD;
    progressIfPending();
  }

  flushLocal(): void {
    loadWord(fenceWord);
    progressIfPending();
  }

  iflush(): Operation {
    this.flush();
    return COMPLETED_OPERATION;
  }

  iflushLocal(): Operation {
    this.flushLocal();
    return COMPLETED_OPERATION;
  }

  sync(): void {
    memoryFence();
    progressIfPending();
    yieldIfOversubscribed();
  }

  fence(): Failure | undefined {
    return this.barrier.run(NO_BUFFERS, 0);
  }

  post(origins: readonly number[]): void {
    this.syncCounters.post(origins);
  }

  start(targets: readonly number[]): void {
    this.syncCounters.start(targets);
  }

  waitForPost(target: number): void {
    this.syncCounters.waitForPost(target);
  }

  complete(targets: readonly number[]): void {
    this.syncCounters.complete(targets);
  }

  testExposure(origins: readonly number[]): boolean {
    return this.syncCounters.testExposure(origins);
  }

  waitExposure(origins: readonly number[]): void {
    this.syncCounters.waitExposure(origins);
  }

  notify(target: number, counter: number): void {
    this.syncCounters.notify(target, counter);
  }

  consumeNotifications(counter: number, count: number): boolean {
    return this.syncCounters.consumeNotifications(counter, count);
  }

  serialize(): ThreadWindowDescriptor {
    return {
      engine: "threads",
      context: this.context.serialize(),
      metadata: this.metadata,
      local: serializeArray(this.type, this.local),
    };
  }

  free(): Failure | undefined {
    const { rank, members } = this.context;
    const block = this.ranks.blocks[rank];
    const segment = this.ranks.segments[rank];
    const counterCount = this.counterCounts[rank];
    // After the barrier, no rank accesses another rank's control block or memory, or the table that rank 0 frees.
    const failure = this.barrier.run(NO_BUFFERS, 1);
    if (failure) return failure;
    this.freeAttachments();
    this.context.free();
    freeWindowBlock(block, members.length, counterCount);
    unregisterSegment(segment);
    const { memory } = this.metadata;
    if (memory) unmapWindowMemory(memory.allocation, this.views.all);
    if (memory?.isOwner) releaseWindowMemory(memory.allocation);
    this.targets.length = 0;
    return undefined;
  }

  /** Overridden by dynamic windows, to release the attachment table in this rank's control block. */
  protected freeAttachments(): void {}
}
