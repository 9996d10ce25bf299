// The exports of "mpi4ts/tools". The tools import only the public entry, so they run on both engines.

export { Counter } from "./counter.ts";
export { type FarmOptions, farm } from "./farm.ts";
export type { FarmError } from "./farm-failure.ts";
export { GlobalArray } from "./global-array.ts";
export { Mutex } from "./mutex.ts";
export { sparseReduce } from "./sparse-reduce.ts";
