// The sweep's `cold` section: the time per call before and while V8 compiles the library.
import { alloc, type Numbers, world } from "mpi4ts";
import { formatTime } from "../../harness/table.ts";
import { CALLS, createOperands } from "./calls.ts";
import { createLoop, printOnRankZero, timeSlowestRank } from "./measure.ts";

const ITERATIONS_PER_STAGE = [1, 999, 9000, 90_000];

/** Later calls benefit from code that earlier calls warmed up. Use `filter` to measure one call in isolation. */
export async function sweepColdCalls(filter: string): Promise<void> {
  using win = world.allocateWindow<Numbers>(Float64Array, 1);
  using _ = win.lockAll();
  const operands = createOperands(alloc(Float64Array, 1), alloc(Float64Array, 1), win);
  const rows: string[][] = [];
  for (const name of ["put", "send, recv", "allreduce"].filter((key) => key.includes(filter))) {
    const loop = createLoop(() => CALLS[name](operands));
    const cells = [name];
    for (const iterations of ITERATIONS_PER_STAGE)
      cells.push(formatTime(((await timeSlowestRank(loop, iterations)) / iterations) * 1e9));
    rows.push(cells);
  }
  printOnRankZero(
    "Nanoseconds per call for 8 bytes, from a cold start",
    ["call", "first", "to 1,000", "to 10,000", "to 100,000"],
    rows,
  );
}
