// Three ways to run collectives on additional threads of each rank.
import assert from "node:assert/strict";
import { alloc, free, thread, waitAll, world } from "mpi4ts";
import { iunion } from "./threaded-collectives/layered.ts";

const { rank, size } = world;
const getModuleUrl = (name: string) => new URL(`./threaded-collectives/${name}.ts`, import.meta.url);

// 1. Persistent collectives on one communicator run concurrently, each on its own thread.
const ROUND_COUNT = 5;
const initialValues = [1, 2, 3];
const arrays = initialValues.map((initialValue) => alloc(Float64Array, 1).fill(initialValue));
const requests = arrays.map((array) => world.allreduceInit(array, array, "sum"));
waitAll(requests.map((request) => thread(getModuleUrl("repeat"), { request, roundCount: ROUND_COUNT })));
for (const [i, initialValue] of initialValues.entries()) {
  assert.equal(arrays[i][0], Number(BigInt(initialValue) * BigInt(size) ** BigInt(ROUND_COUNT)));
  requests[i].free();
  free(arrays[i]);
}

// 2. A blocking solver runs on a thread, while the caller continues to call collectives on the parent communicator.
const solverRequest = world.icall<number>(getModuleUrl("solver"), rank * rank);
for (let round = 0; round < 100; round++) assert.equal(world.allreduce(round, "sum"), size * round);
const median = await solverRequest;
assert.ok(Math.abs(median - Math.floor((size - 1) / 2) ** 2) < 1e-6, `${median} is not the median`);

// 3. A library implements a nonblocking collective with a thread.
const unionRequest = iunion(world, ["all", `rank ${rank}`]);
world.barrier();
assert.equal((await unionRequest).size, size + 1);

if (rank === 0) console.log(`${requests.length} handles, a solver and a layered collective ran on threads`);
