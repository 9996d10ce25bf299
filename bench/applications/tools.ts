// The cases of mpi4ts/tools.
import { alloc, world } from "mpi4ts";
import { farm, sparseReduce } from "mpi4ts/tools";
import { runApplicationCase } from "./measure.ts";

const TASK_COUNT = 1_000_000;
const LENGTH = 16_000_000;
const DENSITY = 0.01;

runApplicationCase("farm-task", () => farm(world, TASK_COUNT, (index) => index / 2), TASK_COUNT);

// Random, unsorted indices are the worst case for sparseReduce; `alloc` arrays are the best case for the dense call.
const indices = Uint32Array.from({ length: LENGTH * DENSITY }, () => Math.random() * LENGTH);
const values = Float64Array.from(indices, Math.random);
const dense = alloc(Float64Array, LENGTH).fill(0);
const result = alloc(Float64Array, LENGTH / world.size);
for (const [entry, index] of indices.entries()) dense[index] += values[entry];

runApplicationCase("sparse-reduce", () => sparseReduce(world, LENGTH, indices, values, result));
runApplicationCase("dense-reduce", () => world.reduceScatter(dense, result, "sum"));
