// The interface through which schedules exchange small values in shared memory.

import type { Failure } from "../core/errors.ts";
import type { Task } from "../core/operation.ts";

/**
 * Slots in the workspace, where a rank writes a small value once for all its peers instead of sending a message to
 * each.
 *
 * A round is one exchange at every level of the tree. Consecutive rounds rotate through several sets of slots. Reuse is
 * safe because a rank that has completed round n has received, transitively, from every rank in round n, so no rank
 * still reads round n - 1. A rank's collectives use the slots one at a time, in the order in which they were started.
 */
export interface SharedSlots {
  /** The maximum size of a slot's value. */
  readonly capacityBytes: number;
  /** The byte offset of a slot's value within a set. `depth` counts levels from the top. */
  getSlotOffset(rank: number, depth: number): number;

  /**
   * Appends `task` to the queue for the slots. Returns false if it must wait; it is scheduled when it reaches the
   * front.
   */
  enqueue(task: Task): boolean;
  /**
   * For the task at the front: whether the rank's other threads have completed the collectives that they started
   * earlier.
   */
  isAvailable(): boolean;
  /** Removes the task at the front of the queue. */
  release(): void;

  /** Returns the byte offset in the workspace of the round's set. */
  beginRound(): number;
  /** Publishes the value already written at `valueOffset`, a byte offset in the workspace, and wakes `readers`. */
  publish(valueOffset: number, tag: number, readers: readonly number[]): void;
  /**
   * Returns whether `peer` has published the slot in this round, or a Failure if its call differs from this rank's.
   * With `maySpin`, polls for about a microsecond before returning false.
   */
  poll(valueOffset: number, tag: number, peer: number, maySpin: boolean): boolean | Failure;
  getWorldRank(peer: number): number;
}
