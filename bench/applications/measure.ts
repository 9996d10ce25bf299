// Times an application case after a long warm-up.
import { now, world } from "mpi4ts";
import { runCase } from "../harness/measure.ts";

/** V8 optimizes the library during the first thousands of calls, on background threads that compete for cores. */
const WARM_UP_SECONDS = 1;

/** Collective. `runOnce` takes long enough that all cases can share one timed loop. */
export function runApplicationCase(operation: string, runOnce: () => unknown, operationsPerIteration = 1): void {
  let start: number | undefined;
  const loop = (iterations: number): void => {
    if (start === undefined) {
      start = now();
      while (world.allreduce(now() - start, "max") < WARM_UP_SECONDS) runOnce();
    }
    for (let iteration = 0; iteration < iterations; iteration++) runOnce();
  };
  runCase(operation, 0, loop, operationsPerIteration);
}
