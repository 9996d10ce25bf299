// The task of the accumulate-threads case: repeatedly adds 1 to element 0 of rank 1's window.
import type { Win } from "mpi4ts";

export interface AccumulateTask {
  readonly win: Win<Float64Array>;
  readonly iterations: number;
}

export default function accumulateOnes({ win, iterations }: AccumulateTask): void {
  for (let i = 0; i < iterations; i++) {
    win.accumulate(1, 1, 0, "sum");
    win.flush(1);
  }
}
