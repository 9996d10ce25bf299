// Makes the use of a freed array an error.

import { FREED, type Numbers } from "./element-types.ts";
import { throwMpiError } from "./errors.ts";

// A detached array would only be empty, so a freed one also gets a prototype on which every member throws.
const freedPrototype = { [FREED]: true };
const memberNames = Object.getOwnPropertyNames(Object.getPrototypeOf(Int8Array.prototype));
for (const key of [...memberNames.filter((name) => name !== "constructor"), Symbol.iterator]) {
  Object.defineProperty(freedPrototype, key, {
    get: () => throwMpiError("ERR_BUFFER", `cannot access ${String(key)} of a freed array`),
  });
}
Object.defineProperty(freedPrototype, Symbol.for("nodejs.util.inspect.custom"), { value: () => "[freed array]" });

export function markFreed(array: Numbers): void {
  Object.setPrototypeOf(array, freedPrototype);
}

/** Returns a function that reads the built-in property `name` of a typed array, even if it has been freed. */
export function createIntrinsicGetter<T>(name: string): (array: Numbers) => T {
  const get = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Int8Array.prototype), name)?.get as () => T;
  return (array) => get.call(array);
}
