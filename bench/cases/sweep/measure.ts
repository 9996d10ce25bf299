// Timing and output functions that the sweep's sections share.
import { now, world } from "mpi4ts";
import { printTable } from "../../harness/table.ts";

/** With many ranks per core, a shorter batch would measure only the skew with which the ranks leave the barrier. */
const BATCH_SECONDS = 0.001 * world.size;

export type Loop = (iterations: number) => unknown;

export async function timeSlowestRank(loop: Loop, iterations: number): Promise<number> {
  world.barrier();
  const start = now();
  await loop(iterations);
  return world.allreduce(now() - start, "max");
}

/** Collective. Returns the slowest rank's time per iteration, as the minimum of `batchCount` short batches. */
export async function measureNanoseconds(loop: Loop, batchCount = 5): Promise<number> {
  let minNanoseconds = Infinity;
  for (let iterations = 1, timedBatchCount = 0; timedBatchCount < batchCount;) {
    const seconds = await timeSlowestRank(loop, iterations);
    if (seconds < BATCH_SECONDS) {
      iterations *= 2;
    } else {
      timedBatchCount++;
      minNanoseconds = Math.min(minNanoseconds, (seconds / iterations) * 1e9);
    }
  }
  return minNanoseconds;
}

/** For a call's first use: runs long enough for V8's optimizer, which competes with the ranks for cores, to finish. */
export function measureAfterWarmUp(loop: Loop): Promise<number> {
  return measureNanoseconds(loop, 50);
}

export function createLoop(call: () => unknown): Loop {
  return (iterations) => {
    for (let iteration = 0; iteration < iterations; iteration++) call();
  };
}

export function printOnRankZero(
  title: string,
  header: string[],
  rows: readonly string[][],
  labelColumnCount = 1,
): void {
  if (world.rank === 0) printTable(`${title}, on ${world.size} ranks`, header, rows, labelColumnCount);
}
