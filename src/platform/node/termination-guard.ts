// Terminating a worker while it runs the initializer of a native addon aborts the whole process. The worker therefore
// holds a guard word during such a call, and its supervisor acquires that word before it terminates the worker.

import { setTimeout as delay } from "node:timers/promises";
import { getWorkerData } from "./thread-state.ts";

const FREE = 0;
const HELD_BY_WORKER = 1;
const HELD_BY_SUPERVISOR = 2;

const guard = getWorkerData<{ terminationGuard?: Int32Array }>()?.terminationGuard;

/** The result is passed to the worker as `terminationGuard` in its data. */
export function createTerminationGuard(): Int32Array {
  return new Int32Array(new SharedArrayBuffer(4));
}

/** Runs `action` while this thread cannot be terminated. Never returns if termination has already begun. */
export function withTerminationDeferred<T>(action: () => T): T {
  if (guard === undefined || Atomics.load(guard, 0) === HELD_BY_WORKER) return action();
  while (Atomics.compareExchange(guard, 0, FREE, HELD_BY_WORKER) !== FREE) Atomics.wait(guard, 0, HELD_BY_SUPERVISOR);
  try {
    return action();
  } finally {
    Atomics.store(guard, 0, FREE);
  }
}

/** Resolves once the worker that has `workerGuard` is outside a guarded call and cannot enter another. */
export async function acquireTerminationGuard(workerGuard: Int32Array): Promise<void> {
  while (Atomics.compareExchange(workerGuard, 0, FREE, HELD_BY_SUPERVISOR) === HELD_BY_WORKER) await delay(1);
}
