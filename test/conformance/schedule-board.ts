// Variants of examples/schedule-board.ts, which schedules jobs through a window of worker states.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { assertElements } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { spinUntil } from "../support/sequencing.ts";
import { withWindow } from "../support/windows.ts";

const { rank, size } = world;
const workers = range(size).slice(1);
const JOB_COUNT = 200;

function assertEachJobDoneOnce(completedJobs) {
  const all = world.allgatherObject(completedJobs).flat();
  assertElements(Int32Array.from(all).sort(), range(JOB_COUNT));
}

scenario("rank 0 sends the next job to any worker whose slot is FREE", { ranks: 4 }, () => {
  const [BUSY, FREE, NO_MORE] = [0, 1, -1];
  const stateWindow = world.allocateWindow(Int32Array, rank === 0 ? size : 0);
  const job = new Int32Array(1);
  const completedJobs = [];
  if (rank === 0) {
    // Every worker receives NO_MORE exactly once.
    const queue = [...range(JOB_COUNT), ...workers.map(() => NO_MORE)];
    while (queue.length > 0) {
      stateWindow.lock(0);
      const idle = workers.filter((worker) => stateWindow.local[worker] === FREE);
      stateWindow.local.fill(BUSY);
      stateWindow.unlock(0);
      for (const worker of idle) world.send(job.fill(queue.shift()), worker);
    }
  } else {
    for (;;) {
      stateWindow.lock(0);
      stateWindow.put(FREE, 0, rank);
      stateWindow.unlock(0);
      world.recv(job, 0);
      if (job[0] === NO_MORE) break;
      completedJobs.push(job[0]);
    }
  }
  assertEachJobDoneOnce(completedJobs);
  stateWindow.free();
});

// The target makes no MPI calls: it spins on its own memory, which reaches the awaited value only after an origin's
// earlier unlock has returned.
for (const flavor of ["allocated", "created over alloc", "created over a SharedArrayBuffer"]) {
  scenario(`every unlock returns while rank 0 makes no MPI calls (${flavor})`, { ranks: 4 }, () => {
    withWindow(flavor, Int32Array, rank === 0 ? size : 0, ({ win, local }) => {
      if (rank === 0) return spinUntil(() => workers.every((worker) => Atomics.load(local, worker) === 2));
      for (const state of [1, 2]) {
        using _ = win.lock(0);
        win.put(state, 0, rank);
      }
    });
  });

  scenario(`rank 0 gets a flag from each busy worker (${flavor})`, { ranks: 4 }, () => {
    const [FLAG_INDEX, STOP_INDEX] = [0, 1];
    withWindow(flavor, Int32Array, 2, ({ win, local }) => {
      local[FLAG_INDEX] = 10 * rank;
      world.barrier();
      if (rank > 0) return spinUntil(() => Atomics.load(local, STOP_INDEX) === 1);
      const flags = new Int32Array(size);
      for (const worker of workers) {
        using _ = win.lock(worker, "shared");
        win.get(flags.subarray(worker, worker + 1), worker, FLAG_INDEX);
      }
      assertElements(flags, [0, 10, 20, 30]);
      using _ = win.lockAll();
      for (const worker of workers) win.put(1, worker, STOP_INDEX);
    });
  });
}

scenario("with no master, every rank claims jobs from a shared counter", { ranks: 4 }, () => {
  const counter = world.allocateWindow(Int32Array, rank === 0 ? 1 : 0);
  const claimJob = () => {
    using _ = counter.lock(0, "shared");
    return counter.fetchAndOp(1, 0, 0, "sum");
  };
  const completedJobs = [];
  for (let job = claimJob(); job < JOB_COUNT; job = claimJob()) completedJobs.push(job);
  assertEachJobDoneOnce(completedJobs);
  if (rank === 0) assert.equal(counter.local[0], JOB_COUNT + size);
  counter.free();
});

await runScenarios();
