// The job that the service's pool runs. Each rank smooths one block of an array in shared memory.
import { world } from "mpi4ts";
import { relaxRange } from "./relax.ts";

export interface SmoothingJob {
  /** Step s reads `arrays[s % 2]` and writes the other array. */
  readonly arrays: readonly Float64Array[];
  readonly steps: number;
}

export default function smoothArray({ arrays, steps }: SmoothingJob): void {
  const { length } = arrays[0];
  const [start, end] = [world.rank, world.rank + 1].map((rank) => Math.floor((rank * length) / world.size));
  for (let step = 0; step < steps; step++) {
    relaxRange(arrays[step % 2], arrays[1 - (step % 2)], start, end);
    world.barrier();
  }
  const overflowIndex = arrays[steps % 2].subarray(start, end).findIndex((value) => !Number.isFinite(value));
  if (overflowIndex >= 0) throw new RangeError(`element ${start + overflowIndex} overflowed`);
}
