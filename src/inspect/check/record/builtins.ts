// The hooks for array accesses by JavaScript's built-in functions. A hook that takes a site and a value returns that
// value, or a wrapper that records the accesses.

import { getElementType, type Numbers } from "../../../core/element-types.ts";
import { currentCall } from "../../interceptors/calls.ts";
import { deriveKey } from "../../interceptors/keys.ts";
import { ARRAY_METHODS } from "../array-methods.ts";
import { LOAD, POLL, STORE } from "../events.ts";
import { flushAccesses } from "./access-table.ts";
import { logElementRange, recordAccess } from "./array-accesses.ts";
import { findBufferId, getByteOffset, getLength } from "./buffers.ts";
import { commitLog, log } from "./log.ts";

type Methods = Record<string, (...args: unknown[]) => unknown>;

const TYPED_ARRAY_PROTOTYPE = Object.getPrototypeOf(Int8Array.prototype);

/** Returns `value.length` if reading it runs no user code and a loop cannot change it, and otherwise NaN. */
export function getFixedLength(value: unknown): number {
  const isBuiltIn =
    getElementType(value) && Object.getPrototypeOf(Object.getPrototypeOf(value)) === TYPED_ARRAY_PROTOTYPE;
  return isBuiltIn && !Object.hasOwn(value as Numbers, "length") ? (value as Numbers).length : Number.NaN;
}

export function recordArrayRead(site: number, value: unknown): unknown {
  logElementRange(site, LOAD, value, 0, Infinity);
  return value;
}

function* iterateElements(site: number, array: Numbers): Generator<unknown> {
  for (let index = 0; index < array.length; index++) yield array[recordAccess(site, LOAD, array, index)];
}

export function instrumentIterable(site: number, value: unknown): unknown {
  const isTracked = getElementType(value) && findBufferId(value as Numbers) !== undefined;
  return isTracked && (value as Numbers)[Symbol.iterator] === TYPED_ARRAY_PROTOTYPE[Symbol.iterator]
    ? iterateElements(site, value as Numbers)
    : value;
}

/** The receiver of one method call, instead of `array`. It has each of ARRAY_METHODS, and logs what they access. */
class InstrumentedArray {
  readonly site: number;
  readonly array: Numbers;

  constructor(site: number, array: Numbers) {
    this.site = site;
    this.array = array;
  }
}

for (const [name, getAccessedRanges] of Object.entries(ARRAY_METHODS)) {
  (InstrumentedArray.prototype as unknown as Methods)[name] = function (this: unknown, ...args) {
    const { site, array } = this as InstrumentedArray;
    const result = (array as unknown as Methods)[name](...args);
    const { read, written } = getAccessedRanges(getLength(array), args);
    if (name === "set") recordArrayRead(site, args[0]);
    if (read) logElementRange(site, LOAD, array, ...read);
    if (written) logElementRange(site, STORE, array, ...written);
    return result;
  };
}

export function instrumentMethods(site: number, value: unknown, name: string): unknown {
  const isBuiltIn = getElementType(value) && (value as Methods)[name] === TYPED_ARRAY_PROTOTYPE[name];
  return isBuiltIn ? new InstrumentedArray(site, value as Numbers) : value;
}

/**
 * An atomic operation is logged as a release and an acquire on its address. The key omits the buffer, because a buffer
 * that was passed to `launch` has no id that the ranks share.
 */
const instrumentedAtomics = Object.fromEntries(
  Object.getOwnPropertyNames(Atomics).map((name) => [
    name,
    (...args: unknown[]): unknown => {
      const [array, index] = args as [Numbers, number];
      const callOriginal = (): unknown => (Atomics as unknown as Methods)[name](...args);
      const elementSize = getElementType(array)?.size;
      if (elementSize === undefined) return callOriginal();
      const key = deriveKey(getByteOffset(array) + Number(index) * elementSize, 0);
      flushAccesses();
      if (name !== "load" && !name.startsWith("wait")) log.release(key);
      commitLog();
      const result = callOriginal();
      log.acquire(key);
      if (name !== "store" && name !== "notify")
        logElementRange(currentCall.site, POLL, array, Number(index), Number(index) + 1);
      flushAccesses();
      commitLog();
      return result;
    },
  ]),
);

export function instrumentAtomics(_site: number, value: unknown): unknown {
  return value === Atomics ? instrumentedAtomics : value;
}
