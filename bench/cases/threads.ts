// Cases that start threads within a rank. The untimed warm-up starts the pool's worker threads.
import { thread, type Win, world } from "mpi4ts";
import { type Loop, restrictToRankZero, runCase } from "../harness/measure.ts";
import { wrapInPassiveEpoch } from "./one-sided.ts";
import accumulateOnes, { type AccumulateTask } from "./tasks/accumulate-ones.ts";

const ACCUMULATE_ONES = new URL("./tasks/accumulate-ones.ts", import.meta.url);
const NO_OP = new URL("./tasks/no-op.ts", import.meta.url);

function repeatThreadRoundTrip(iterations: number): void {
  for (let i = 0; i < iterations; i++) thread(NO_OP).wait();
}

function repeatIcallRoundTrip(iterations: number): void {
  for (let i = 0; i < iterations; i++) world.icall(NO_OP).wait();
}

/** Two threads of rank 0 add to the same element of rank 1. */
function createThreadedAccumulateLoop(win: Win<Float64Array>): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    const task: AccumulateTask = { win, iterations };
    const secondThread = thread(ACCUMULATE_ONES, task);
    accumulateOnes(task);
    secondThread.wait();
  });
}

export function runThreadCases(): void {
  using win: Win<Float64Array> = world.allocateWindow(Float64Array, 8);
  runCase("accumulate-threads", 8, createThreadedAccumulateLoop(win), 2);
  runCase("thread", 0, restrictToRankZero(repeatThreadRoundTrip));
  runCase("icall", 0, repeatIcallRoundTrip);
}
