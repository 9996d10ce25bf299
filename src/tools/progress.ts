// The progress bar of `farm`.

import { Presets, SingleBar } from "cli-progress";
import type { Comm } from "mpi4ts";
import { Counter } from "./counter.ts";

/** Counts the tasks that all ranks have completed, and draws the count on rank 0's stderr. */
export class ProgressBar {
  private readonly comm: Comm;
  private readonly counter: Counter;
  private readonly bar: SingleBar | undefined;

  /** Collective. */
  constructor(comm: Comm, taskCount: number) {
    this.comm = comm;
    this.counter = new Counter(comm);
    // Line wrapping stays on, because a job that is killed could not turn it back on.
    this.bar = comm.rank === 0 ? new SingleBar({ linewrap: true, barsize: 30 }, Presets.shades_classic) : undefined;
    this.bar?.start(taskCount, 0);
  }

  addCompleted(count: number): void {
    const completedCount = this.counter.next(count) + count;
    this.bar?.update(completedCount);
  }

  /** Collective. Blocks until every rank has completed its last task. */
  waitForAllRanks(): void {
    this.comm.barrier();
    // After a task has failed, the count is less than the total.
    this.bar?.update(this.counter.next(0));
    this.counter.free();
  }

  /** Draws the final state and restores the terminal. */
  close(): void {
    this.bar?.stop();
  }
}
