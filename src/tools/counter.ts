// A shared counter, implemented with atomic fetch-and-add on a one-element window.

import type { Comm } from "mpi4ts";
import { checkComm, checkSameOnAllRanks, formatValue, throwMpiError } from "./checks.ts";
import { WindowTool } from "./window-tool.ts";

function checkInteger(callName: string, parameterName: string, value: number): void {
  if (!Number.isSafeInteger(value))
    throwMpiError("ERR_ARG", `${callName}: ${parameterName} must be a safe integer, not ${formatValue(value)}`);
}

/** An integer, stored on rank 0, that any rank can increment atomically with passive-target RMA. */
export class Counter extends WindowTool<Float64Array> {
  /** @internal The zeroed window holds the offset from `start`, so no rank has to wait for an initializing store. */
  private readonly start: number;

  /**
   * Creates a counter. Collective. Built on `MPI_Win_allocate` and `MPI_Win_lock_all`.
   * @param comm The ranks that share the counter.
   * @param start The initial value, a safe integer that is the same on all ranks. The default is 0.
   */
  constructor(comm: Comm, start = 0) {
    checkComm("Counter", comm);
    checkInteger("Counter", "start", start);
    checkSameOnAllRanks(comm, "Counter", "start", `${start}`);
    const win = comm.allocateWindow(Float64Array, comm.rank === 0 ? 1 : 0, { counters: 0 });
    super("Counter", win);
    this.start = start;
    win.lockAll();
  }

  /**
   * Adds `step` to the counter atomically. Not collective. Built on `MPI_Fetch_and_op` with `MPI_SUM`.
   * @param step The increment, a safe integer. The default is 1; 0 reads the counter without changing it.
   * @returns The value before the addition.
   */
  next(step = 1): number {
    checkInteger("Counter.next", "step", step);
    return this.start + this.getWindow("next").fetchAndOp(step, 0, 0, "sum");
  }
}
