// Times a benchmark case on the ranks of `world`, and prints the result on rank 0.
import { now, world } from "mpi4ts";
import { formatCaseName, printCaseTime } from "./case-format.ts";
import { batchMs, filter } from "./rank-options.ts";
import { measureSecondsPerIteration } from "./timing.ts";

const WARM_UP_SECONDS_PER_RANK = 0.06;

/** Repeats a case's operation. Each case has a separate loop, so that its call sites are as in a user's program. */
export type Loop = (iterations: number) => void;

/** Collective. If `--filter` selects the case, prints the seconds that `measure` returns on rank 0. */
export function runCustomCase(operation: string, bytes: number, measure: () => number): void {
  const caseName = formatCaseName(operation, bytes, world.size);
  if (!caseName.includes(filter)) return;
  const seconds = measure();
  if (world.rank === 0) printCaseTime(caseName, seconds);
}

/** Collective. If `--filter` selects the case, prints the slowest rank's time per operation. */
export function runCase(operation: string, bytes: number, loop: Loop, operationsPerIteration = 1): void {
  runCustomCase(operation, bytes, () => {
    warmUp(loop);
    const seconds = measureSecondsPerIteration((iterations) => timeSlowestRank(loop, iterations), batchMs);
    return seconds / operationsPerIteration;
  });
}

/**
 * V8 compiles `loop` separately for each rank, on the cores that the ranks use, so the warm-up time grows with the
 * rank count. The sweep's `cold` section times calls without a warm-up.
 */
function warmUp(loop: Loop): void {
  for (let iterations = 1, elapsedSeconds = 0; elapsedSeconds < WARM_UP_SECONDS_PER_RANK * world.size;) {
    const seconds = timeSlowestRank(loop, iterations);
    elapsedSeconds += seconds;
    if (seconds < WARM_UP_SECONDS_PER_RANK / 10) iterations *= 2;
  }
}

export function restrictToRankZero(loop: Loop): Loop {
  return world.rank === 0 ? loop : () => {};
}

/** Collective. Returns the maximum, over all ranks, of the seconds that `loop(iterations)` takes. */
function timeSlowestRank(loop: Loop, iterations: number): number {
  world.barrier();
  const start = now();
  loop(iterations);
  return world.allreduce(now() - start, "max");
}
