// Works around a bug in V8 14.6 that makes a worker impossible to terminate, even after it has exhausted its heap.
//
// The optimizing compiler expands `new Array(length)` to an initialization loop, which has no interrupt check. If
// `length` is a constant, the loop unrolling phase decides to remove that loop's check, and removes the check of
// the enclosing loop instead. The worker then ignores `terminate()` and `getHeapStatistics()`. At the heap limit, Node
// requests termination and raises the limit by 16 MiB, repeatedly, so the worker grows without bound.
//
// No other thread can recover from that state, so the compiled code avoids it: `length` is made non-constant.
// `--no-turboshaft-loop-unrolling` also avoids it, but affects the whole process and slows tight loops by up to 25%.

import type * as Acorn from "acorn";
import { loadPackage } from "#platform";

/** A global that is 0. It is undefined where a function's source text is evaluated outside a job. */
const OPAQUE_GLOBAL = "$mpi4tsZero";

/** Prefixed to the first argument. The condition is never true, which V8 cannot prove. */
const OPAQUE_CONDITION = `globalThis.${OPAQUE_GLOBAL}?0:`;

/** As long as "Array" plus `OPAQUE_CONDITION`, so that replacing it keeps the source map's columns valid. */
const PLACEHOLDER = "__mpi4ts_globalArray".padEnd("Array".length + OPAQUE_CONDITION.length, "_");

/** For esbuild's `define` option, which replaces exactly the references to the global `Array`. */
export const ARRAY_PLACEHOLDER_DEFINE = { Array: PLACEHOLDER };

/** Opens an argument list, unless it is empty, a spread, or a literal length up to 16, for which V8 emits no loop. */
const OPENING_PARENTHESIS = String.raw`\((?!\s*(?:\)|\.\.\.|(?:\d|1[0-6])\)))`;
const PLACEHOLDER_CALL = new RegExp(PLACEHOLDER + OPENING_PARENTHESIS, "g");
const CONSTRUCTOR_CALL = new RegExp(String.raw`\bnew\s+Array\s*${OPENING_PARENTHESIS}`, "g");

/** Must be called on each thread. V8 treats a global as a constant until its value has changed. */
export function defineOpaqueGlobal(): void {
  Object.defineProperty(globalThis, OPAQUE_GLOBAL, { value: 1, writable: true });
  Reflect.set(globalThis, OPAQUE_GLOBAL, 0);
}

/** `code` must have been compiled with `ARRAY_PLACEHOLDER_DEFINE`. */
export function preserveInterruptChecks(code: string): string {
  return code
    .replace(PLACEHOLDER_CALL, () => `Array(${OPAQUE_CONDITION}`)
    .replaceAll(PLACEHOLDER, "Array".padEnd(PLACEHOLDER.length));
}

/** Like `preserveInterruptChecks`, for JavaScript that is not compiled. Source with a syntax error is left to Node. */
export function preserveInterruptChecksInScript(source: string): string {
  if (source.search(CONSTRUCTOR_CALL) < 0) return source;
  const { tokenizer } = loadPackage<typeof Acorn>("acorn");
  try {
    // Text in a string or comment starts no token.
    const tokenStarts = new Set(Array.from(tokenizer(source, { ecmaVersion: "latest" }), ({ start }) => start));
    return source.replace(CONSTRUCTOR_CALL, (call, index) => (tokenStarts.has(index) ? call + OPAQUE_CONDITION : call));
  } catch {
    return source;
  }
}
