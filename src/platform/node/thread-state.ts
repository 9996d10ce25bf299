// State that belongs to a thread. Each bundle has its own copy of the modules that it uses, so a value that must be
// identical in all the bundles of a thread, such as a class tested with `instanceof`, is registered here.

import { workerData } from "node:worker_threads";

const REGISTRY = Symbol.for("mpi4ts.threadSingletons");

if (!(REGISTRY in globalThis)) Object.defineProperty(globalThis, REGISTRY, { value: new Map() });
const singletons: Map<string, unknown> = Reflect.get(globalThis, REGISTRY);

/** Returns this thread's value of `name`. The first caller, from any bundle, creates it. */
export function getThreadSingleton<T>(name: string, create: () => T): T {
  return singletons.getOrInsertComputed(name, create) as T;
}

/** Returns the data that mpi4ts started this worker with, or undefined on a thread that mpi4ts did not start. */
export function getWorkerData<T>(): T | undefined {
  return workerData?.mpi4ts;
}
