// Helpers for typed arrays whose element type is known only at run time.

import type { Numbers } from "mpi4ts";

/** Called directly, because a freed array no longer inherits this getter. It returns `undefined` for other values. */
const getTypedArrayTag = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Int8Array.prototype), Symbol.toStringTag)
  ?.get as (this: unknown) => string | undefined;

/** Returns a name such as "Float64Array", or `undefined` if `value` is not a typed array. */
export function getArrayTypeName(value: unknown): string | undefined {
  return getTypedArrayTag.call(value);
}

/** Returns a zeroed, non-shared array with the element type of `template`. */
export function createArrayLike<A extends Numbers>(template: A, length: number): A {
  // The Buffer constructor is deprecated.
  const type = Buffer.isBuffer(template) ? Uint8Array : template.constructor;
  return new (type as new (length: number) => A)(length);
}
