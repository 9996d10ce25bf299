// Determines how structured clone treats an object. Many of Node's classes, such as URL and Blob, look like ordinary
// classes and keep their state in private fields, so only an attempt to clone an instance identifies them.

import { inspect, types } from "#platform";

/**
 * - `record`: its own enumerable properties are copied to a plain object.
 * - `data`: a Date, RegExp, boxed primitive or ArrayBuffer, which V8 can also write as bytes.
 * - `native`: cloned by reference to memory of this process, like a Blob, a KeyObject or a SharedArrayBuffer.
 */
export type CloneCategory = "record" | "data" | "native" | "uncloneable";

/** The prototypes whose instances were found to be records, so that each class is probed once. */
const recordPrototypes = new WeakSet<object>();

/** Above this length, `inspect` is faster than `Object.values`. */
const MAX_ENUMERATED_LENGTH = 256;

/** Whether `value` is neither an exotic object, such as `arguments`, nor has a `Symbol.toStringTag`. */
function hasObjectTag(value: object): boolean {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** Whether `value`, which must not be a proxy, is an ordinary object of this realm with no class. */
export function isPlainObject(value: object): boolean {
  return Object.getPrototypeOf(value) === Object.prototype && hasObjectTag(value);
}

/**
 * Returns the values of the enumerable properties of `array`, or `array` itself if it is long and has no named property.
 * Either way, the result has the elements of `array` if the lengths are equal and `array` has no hole.
 */
export function getArrayValues(array: unknown[]): unknown[] {
  if (array.length <= MAX_ENUMERATED_LENGTH) return Object.values(array);
  // Only `inspect` can list the named properties without visiting every element.
  const text = inspect(array, { maxArrayLength: 0, depth: 0, customInspect: false, colors: false });
  return /^\[ \.\.\. \d+ more items \]$/.test(text) ? array : Object.values(array);
}

function tryClone(getValue: () => object): object | undefined {
  try {
    return structuredClone(getValue());
  } catch {
    return undefined;
  }
}

/** `value` must not be a proxy, an array, a Map, a Set, an error or a view of an ArrayBuffer. */
export function getCloneCategory(value: object): CloneCategory {
  const prototype = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === null;
  if (isPlain ? hasObjectTag(value) : recordPrototypes.has(prototype)) return "record";
  if (types.isDate(value) || types.isRegExp(value) || types.isArrayBuffer(value)) return "data";
  if (types.isBoxedPrimitive(value)) return types.isSymbolObject(value) ? "uncloneable" : "data";
  const clone = tryClone(() => value);
  if (clone && Object.getPrototypeOf(clone) !== Object.prototype) return "native";
  if (!clone && (types.isModuleNamespaceObject(value) || tryClone(() => ({ ...value })))) return "uncloneable";
  // If both attempts failed, a property is uncloneable. The caller either replaces that property or reports it.
  if (!isPlain && (clone || hasObjectTag(value))) recordPrototypes.add(prototype);
  return "record";
}
