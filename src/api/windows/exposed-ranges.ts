// Tracks the program's arrays that windows expose, so that `free` and `attach` can reject them.

import type { Numbers } from "../../core/element-types.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import { findMapping, isSharedMemory } from "../../core/shared-memory.ts";
import { getMemoryRange, type MemoryRange } from "../overlap.ts";
import type { SharedState } from "../shared-state.ts";

const allExposedRanges = new Set<ExposedRanges>();

/** The arrays that this thread has exposed in one window. Other ranks may write to them at any time. */
export class ExposedRanges {
  /** The ranges in each buffer are disjoint and sorted by offset. */
  private readonly byBuffer = new Map<ArrayBufferLike, MemoryRange[]>();
  /** The number of exposed ranges in each allocation. */
  readonly countsByAllocation = new Map<number | undefined, number>();
  readonly state: SharedState;

  constructor(state: SharedState) {
    this.state = state;
  }

  /** Returns the ranges of `memory`'s buffer, and the index of the first that ends after `memory` starts. */
  private findPosition(memory: Numbers): { ranges: MemoryRange[]; index: number; range: MemoryRange } {
    const range = getMemoryRange(memory, 0, memory.length);
    const ranges = this.byBuffer.get(range.buffer) ?? [];
    let index = 0;
    for (let end = ranges.length; index < end;) {
      const middle = (index + end) >> 1;
      if (ranges[middle].end <= range.start) index = middle + 1;
      else end = middle;
    }
    return { ranges, index, range };
  }

  overlaps(memory: Numbers): boolean {
    const { ranges, index, range } = this.findPosition(memory);
    return memory.length !== 0 && index < ranges.length && ranges[index].start < range.end;
  }

  add(memory: Numbers): void {
    if (memory.length === 0) return;
    const { ranges, index, range } = this.findPosition(memory);
    ranges.splice(index, 0, range);
    this.byBuffer.set(range.buffer, ranges);
    this.adjustCount(memory, 1);
    allExposedRanges.add(this);
  }

  private adjustCount(memory: Numbers, change: number): void {
    const allocationId = findMapping(memory)?.allocationId;
    const count = (this.countsByAllocation.get(allocationId) ?? 0) + change;
    if (count === 0) this.countsByAllocation.delete(allocationId);
    else this.countsByAllocation.set(allocationId, count);
  }

  delete(memory: Numbers): void {
    if (!this.overlaps(memory)) return;
    const { ranges, index, range } = this.findPosition(memory);
    ranges.splice(index, 1);
    this.adjustCount(memory, -1);
    if (ranges.length === 0) this.byBuffer.delete(range.buffer);
  }

  clear(): void {
    allExposedRanges.delete(this);
  }
}

export function isExposed(allocationId: number): boolean {
  for (const exposedRanges of allExposedRanges) {
    // Another thread may have freed the window.
    if (!exposedRanges.state.isAlive) exposedRanges.clear();
    else if (exposedRanges.countsByAllocation.has(allocationId)) return true;
  }
  return false;
}

/** Throws ERR_BUFFER unless a window can expose `memory`. */
export function checkSharedMemory(call: string, memory: Numbers): void {
  if (memory.length === 0 || isSharedMemory(memory.buffer)) return;
  throwMpiError(
    "ERR_BUFFER",
    `${call}: memory must be from alloc or in a SharedArrayBuffer, but is a non-shared ${formatValue(memory)}`,
  );
}
