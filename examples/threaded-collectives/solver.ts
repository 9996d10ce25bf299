// A solver that uses blocking collectives and has no thread-specific code. `icall` runs it on a thread.
import type { Comm } from "mpi4ts";

/** Collective. Finds the median of all ranks' `value` by bisection. */
export default function findMedian(comm: Comm, value: number): number {
  let low = comm.allreduce(value, "min");
  let high = comm.allreduce(value, "max");
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (2 * comm.allreduce(value <= middle ? 1 : 0, "sum") >= comm.size) high = middle;
    else low = middle;
  }
  return high;
}
