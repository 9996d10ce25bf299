// A per-thread cache of the targets that are accessible in a window's current epoch.

import { createRankArray } from "../../core/rank-array.ts";

/** Lets an RMA operation validate its target, range and epoch with one array lookup, without reading shared state. */
export class AccessCache {
  /** Indexed by target: the window length on that target, or -1 or undefined if the operation must make the full checks. */
  readonly limits: number[];
  /** Whether the cached targets belong to a passive target epoch. */
  isPassive = false;
  /** Set once other threads have the window. They may end an epoch, so only this thread's own locks are then cached. */
  isShared = false;
  /** The first `count` entries are the targets that `add` cached, and that `clear` removes. */
  private readonly epochTargets: number[] = [];
  private count = 0;

  constructor(size: number) {
    this.limits = createRankArray(size, -1);
  }

  /** Caches a target that this thread has locked, until `remove`. */
  addLocked(target: number, length: number): void {
    this.limits[target] = length;
    this.isPassive = true;
  }

  remove(target: number): void {
    this.limits[target] = -1;
  }

  /** Caches a target of a `fence`, `start` or `lockAll` epoch, until `clear`. */
  add(target: number, length: number, isPassive: boolean): void {
    if (this.isShared || this.limits[target] >= 0 || !(length >= 0)) return;
    this.limits[target] = length;
    this.isPassive = isPassive;
    this.epochTargets[this.count++] = target;
  }

  clear(): void {
    while (this.count !== 0) this.limits[this.epochTargets[--this.count]] = -1;
  }
}
