// The analyzer's state for a window and for each rank in it.

import { ALL_RANKS } from "../events.ts";
import type { CriticalSection, SourceEvent, ThreadState } from "./happens-before.ts";
import { type Completion, PendingOperations } from "./pending-operations.ts";
import { QueueMap } from "./queue-map.ts";

export function markComplete(batches: readonly Completion[], { clock }: ThreadState): void {
  for (const batch of batches) batch.push(clock);
}

/** The pending operations of one thread on one target, tracked once for each way in which they can complete. */
export class TargetOperations {
  /** Completion at the origin, after which the origin buffers may be reused. */
  readonly local = new PendingOperations();
  /** Completion at the target. */
  readonly remote = new PendingOperations();
  /** Completion at the target when the target consumes a later notification. */
  readonly notified = new PendingOperations();
  /** The batches covered by a notification that has not been consumed, oldest first. */
  private readonly coveredBatches: Completion[] = [];
  /** The number of batches that have been removed from `coveredBatches`. */
  private completedBatchCount = 0;

  /** Called when a notification is sent. The returned callback completes all operations that were issued before it. */
  coverByNotification(): (consumer: ThreadState) => void {
    const coveredCount = this.completedBatchCount + this.coveredBatches.push(...this.notified.removeBatches());
    return (consumer) => {
      const batches = this.coveredBatches.splice(0, coveredCount - this.completedBatchCount);
      this.completedBatchCount += batches.length;
      markComplete(batches, consumer);
    };
  }
}

/** A synchronization call that another rank observes: a fence, post, start, complete or notification. */
export interface SyncCall {
  readonly event: SourceEvent;
  readonly assertions: number;
  /** Completes the operations that the call covers, for the thread that observes the call. */
  readonly completeOperations?: (observer: ThreadState) => void;
}

/** Exposes the bytes [start, end) of a buffer from the window index `index`. */
export interface Attachment {
  readonly index: number;
  readonly bufferId: number;
  readonly start: number;
  readonly end: number;
}

/** One rank's state in a window. */
export class WindowMember {
  readonly rank: number;
  readonly worldRank: number;
  /** Sorted by index. */
  readonly attachments: Attachment[] = [];
  /** By target, and then by issuing thread. */
  private readonly operations = new Map<number, Map<ThreadState, TargetOperations>>();
  /** The position in the log of this rank's latest synchronization call on the window. */
  lastSyncSequenceNumber: number;
  /** By thread: the latest locks whose target is this rank. */
  readonly recentSections = new Map<ThreadState, CriticalSection[]>();

  /** The latest two fences, indexed by `fenceCount % 2`. No rank can be more than one fence behind another. */
  readonly fences: SyncCall[] = [];
  fenceCount = 0;
  /** The first operation since the latest fence that only a fence can complete. */
  unfencedOperation: SourceEvent | undefined = undefined;

  /** The `post` of the open exposure epoch. */
  exposureEpoch: SourceEvent | undefined = undefined;
  /** The `start` of the open access epoch. */
  accessEpoch: SyncCall | undefined = undefined;
  /** The calls addressed to this rank: posts and completes by peer rank, notifications by counter. */
  readonly posts = new QueueMap<SyncCall>();
  readonly completes = new QueueMap<SyncCall>();
  readonly notifications = new QueueMap<SyncCall>();
  /** By target: the post that matches the open access epoch. */
  readonly matchedPosts = new Map<number, SyncCall>();
  /** By target: the number of future posts that match access epochs which have already ended without an operation. */
  readonly skippedPostCounts = new Map<number, number>();

  constructor(rank: number, worldRank: number, sequenceNumber: number) {
    this.rank = rank;
    this.worldRank = worldRank;
    this.lastSyncSequenceNumber = sequenceNumber;
  }

  getThreadOperations(thread: ThreadState, target: number): TargetOperations {
    return this.operations
      .getOrInsertComputed(target, () => new Map())
      .getOrInsertComputed(thread, () => new TargetOperations());
  }

  /** Returns the operations of all threads of this rank on `target`, which may be ALL_RANKS. */
  getRankOperations(target: number): TargetOperations[] {
    const maps = target === ALL_RANKS ? [...this.operations.values()] : [this.operations.get(target)];
    return maps.flatMap((byThread) => (byThread ? [...byThread.values()] : []));
  }

  completeOperations(thread: ThreadState, target: number, isRemote: boolean): void {
    for (const { local, remote } of this.getRankOperations(target)) {
      local.completeBatches(thread);
      if (isRemote) remote.completeBatches(thread);
    }
  }
}

export class WindowState {
  readonly size: number;
  readonly elementSize: number;
  /** Whether the window allocated its memory, and therefore frees it. */
  readonly ownsMemory: boolean;
  /** By rank in the window's communicator. */
  readonly members: WindowMember[] = [];
  readonly membersByWorldRank = new Map<number, WindowMember>();
  /** One callback for each rank that has called `free`. They run when the last rank does. */
  readonly freeCallbacks: (() => void)[] = [];

  constructor(size: number, elementSize: number, ownsMemory: boolean) {
    this.size = size;
    this.elementSize = elementSize;
    this.ownsMemory = ownsMemory;
  }
}
