// Tracks the origin buffers of this thread's incomplete RMA operations on one window, so that `free` can reject them.
// An operation only enters a short list, whose buffers are examined when it is full or when `free` asks.

import { PROC_NULL } from "../../core/constants.ts";
import type { Value } from "../../core/element-types.ts";
import { type Data, getArray } from "../../core/layout.ts";
import { findMapping, mappingState } from "../../core/shared-memory.ts";
import { ALL_TARGETS } from "../../core/window.ts";

const MAX_LIST_LENGTH = 64;
const DUPLICATE_SEARCH_LENGTH = 4;

/** The windows on which this thread has recorded an origin buffer. */
const activeWindows = new Set<OriginBuffers>();

export class OriginBuffers {
  /** The latest operation, which usually completes before the next one starts. Its target is then PROC_NULL. */
  private lastBuffer: Data | undefined = undefined;
  private lastTarget: number = PROC_NULL;
  /** The first `count` entries of `buffers` and `targets` describe the operations before it. */
  private count = 0;
  private readonly buffers: (Data | undefined)[] = [];
  private readonly targets: number[] = [];
  /** The ids of the allocations that even earlier operations use. */
  private readonly allocationsByTarget = new Map<number, Set<number>>();
  private hasEarlierOperations = false;
  private isDisabled = false;

  get isEmpty(): boolean {
    return this.lastTarget === PROC_NULL && !this.hasEarlierOperations;
  }

  add(data: Data | Value, target: number): void {
    if (data === this.lastBuffer && this.lastTarget === PROC_NULL) this.lastTarget = target;
    else if (mappingState.hasAllocArrays && typeof data === "object") this.replaceLast(data, target);
  }

  private replaceLast(data: Data, target: number): void {
    if (this.isDisabled || (data === this.lastBuffer && target === this.lastTarget)) return;
    if (this.lastBuffer === undefined) activeWindows.add(this);
    else if (this.lastTarget !== PROC_NULL) this.append(this.lastBuffer, this.lastTarget);
    this.lastBuffer = data;
    this.lastTarget = target;
  }

  private append(data: Data, target: number): void {
    const { buffers, targets, count } = this;
    this.hasEarlierOperations = true;
    for (let index = count - 1; index >= 0 && index >= count - DUPLICATE_SEARCH_LENGTH; index--)
      if (buffers[index] === data && targets[index] === target) return;
    if (count === MAX_LIST_LENGTH) this.drainList();
    buffers[this.count] = data;
    targets[this.count++] = target;
  }

  private drainList(): void {
    const { buffers, targets } = this;
    let allocationId: number | undefined;
    for (let index = 0; index < this.count; index++) {
      const data = buffers[index] as Data;
      if (index === 0 || data !== buffers[index - 1]) allocationId = findMapping(getArray(data))?.allocationId;
      if (allocationId) this.allocationsByTarget.getOrInsertComputed(targets[index], () => new Set()).add(allocationId);
    }
    buffers.fill(undefined);
    this.count = 0;
  }

  /** Called when the operations on `target`, which may be ALL_TARGETS, are complete at the origin. */
  complete(target: number): void {
    if (target === this.lastTarget || target === ALL_TARGETS) this.lastTarget = PROC_NULL;
    if (this.hasEarlierOperations) this.removeTarget(target);
  }

  private removeTarget(target: number): void {
    const { buffers, targets, count } = this;
    let remainingCount = 0;
    for (let index = 0; index < count; index++) {
      const data = buffers[index];
      buffers[index] = undefined;
      if (target === ALL_TARGETS || targets[index] === target) continue;
      buffers[remainingCount] = data;
      targets[remainingCount++] = targets[index];
    }
    this.count = remainingCount;
    const { allocationsByTarget } = this;
    if (allocationsByTarget.size !== 0) {
      if (target === ALL_TARGETS) allocationsByTarget.clear();
      else allocationsByTarget.delete(target);
    }
    this.hasEarlierOperations = remainingCount !== 0 || allocationsByTarget.size !== 0;
  }

  findTarget(allocationId: number): number | undefined {
    const { lastBuffer, lastTarget } = this;
    if (lastTarget !== PROC_NULL && findMapping(getArray(lastBuffer as Data))?.allocationId === allocationId)
      return lastTarget;
    if (!this.hasEarlierOperations) return undefined;
    this.drainList();
    return this.allocationsByTarget.entries().find(([, allocationIds]) => allocationIds.has(allocationId))?.[0];
  }

  /**
   * Stops the tracking, when the window is freed or passed to another thread. This thread cannot tell whether another
   * one has flushed its operations, so `free` completes them instead of rejecting the call.
   */
  disable(): void {
    this.isDisabled = true;
    this.lastBuffer = undefined;
    this.complete(ALL_TARGETS);
    activeWindows.delete(this);
  }
}

/** Returns the target of an incomplete RMA operation whose origin buffer is in the allocation `allocationId`. */
export function findIncompleteRmaTarget(allocationId: number): number | undefined {
  for (const originBuffers of activeWindows) {
    const target = originBuffers.findTarget(allocationId);
    if (target !== undefined) return target;
  }
  return undefined;
}
