// Times lock, put and unlock on a target rank that computes and makes no MPI calls.
import { now, world } from "mpi4ts";
import { formatCaseName, printCaseTime } from "../harness/case-format.ts";
import { getMedian } from "../harness/statistics.ts";

const ITERATIONS = 41;
const COMPUTE_SECONDS = 3;

const sleepWord = new Int32Array(new SharedArrayBuffer(4));
const win = world.allocateWindow(Float64Array, 1);
const deadline = now() + COMPUTE_SECONDS;
if (world.rank === 1) {
  while (now() < deadline);
} else {
  const times = Array.from({ length: ITERATIONS }, (_, iteration) => {
    // Without this delay, the target's progress thread would still be busy-polling after the previous iteration.
    Atomics.wait(sleepWord, 0, 0, 5 + (iteration % 10) / 10);
    const start = now();
    win.lock(1);
    win.put(iteration, 1, 0);
    win.unlock(1);
    return now() - start;
  });
  if (now() > deadline)
    throw new Error(`the ${ITERATIONS} iterations outlasted the ${COMPUTE_SECONDS} s for which the target computes`);
  printCaseTime(formatCaseName("passive-median", 8, world.size), getMedian(times));
  printCaseTime(formatCaseName("passive-max", 8, world.size), Math.max(...times));
}
win.free();
