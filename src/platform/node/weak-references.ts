// Lets the garbage collector clear a WeakRef in a program that never returns to the event loop.

import { getHeapStatistics, queryObjects } from "node:v8";
import { type Context, createContext, Script } from "node:vm";

let checkpoint: { readonly script: Script; readonly context: Context } | undefined;

/**
 * V8 keeps the target of a WeakRef alive until the next microtask checkpoint. A context with a microtask queue of its
 * own provides a checkpoint that runs none of the program's callbacks.
 */
export function clearKeptObjects(): void {
  checkpoint ??= { script: new Script(""), context: createContext({}, { microtaskMode: "afterEvaluate" }) };
  checkpoint.script.runInContext(checkpoint.context);
}

/** Runs a full garbage collection. `queryObjects` is the only synchronous way to do so without a V8 flag. */
export function collectGarbage(): void {
  clearKeptObjects();
  // The first call emits an ExperimentalWarning, which is about nothing that the program did.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    queryObjects(class {});
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Returns the bytes that a garbage collection must traverse. */
export function getHeapBytes(): number {
  return getHeapStatistics().used_heap_size;
}
