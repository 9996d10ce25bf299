// Converts an error to plain data and back. Structured clone alone keeps only an error's message, stack and cause.

import { MpiError } from "./errors.ts";

/** What is needed, besides its properties, to recreate an error. */
export interface ErrorDescriptor {
  /** The key in `ERROR_CLASSES` of the error's class, or of its nearest base class. */
  readonly className: string;
  readonly nonEnumerableKeys: readonly string[];
}

/** The classes that every thread has. They are thunks, because Node loads some globals on first access. */
const ERROR_CLASSES: Record<string, () => abstract new (...args: never[]) => object> = {
  MpiError: () => MpiError,
  TypeError: () => TypeError,
  RangeError: () => RangeError,
  SyntaxError: () => SyntaxError,
  ReferenceError: () => ReferenceError,
  EvalError: () => EvalError,
  URIError: () => URIError,
  AggregateError: () => AggregateError,
  SuppressedError: () => SuppressedError,
  QuotaExceededError: () => QuotaExceededError,
  DOMException: () => DOMException,
  CompileError: () => WebAssembly.CompileError,
  LinkError: () => WebAssembly.LinkError,
  RuntimeError: () => WebAssembly.RuntimeError,
  Error: () => Error,
};
const CLASS_NAMES = Object.keys(ERROR_CLASSES);

/** A DOMException or a user's subclass may define these on its prototype. */
const INHERITABLE_KEYS = ["name", "message", "code", "cause", "errors", "quota", "requested"];

export function isError(value: object): value is Error {
  return Error.isError(value) || value instanceof Error;
}

/** An error of another realm is an instance of no class of this one, but its prototypes have the same names. */
function getForeignClassName(error: Error): string {
  for (let prototype = Object.getPrototypeOf(error); prototype; prototype = Object.getPrototypeOf(prototype)) {
    const name = Object.getOwnPropertyDescriptor(prototype, "name")?.value;
    if (CLASS_NAMES.includes(name)) return name;
  }
  return "Error";
}

/** Returns the descriptor of `error`, and the keys of the properties to copy. Calls no getter. */
export function describeError(error: Error): { descriptor: ErrorDescriptor; keys: string[] } {
  const className = CLASS_NAMES.find((name) => error instanceof ERROR_CLASSES[name]()) ?? getForeignClassName(error);
  const isEnumerable = (key: string): boolean => Object.prototype.propertyIsEnumerable.call(error, key);
  // A non-enumerable function is a method rather than data.
  const ownKeys = Object.getOwnPropertyNames(error).filter(
    (key) => isEnumerable(key) || typeof Object.getOwnPropertyDescriptor(error, key)?.value !== "function",
  );
  const keys = [...new Set([...ownKeys, ...INHERITABLE_KEYS.filter((key) => key in error)])];
  return { descriptor: { className, nonEnumerableKeys: keys.filter((key) => !isEnumerable(key)) }, keys };
}

/** A DOMException keeps its properties in internal slots, which only its constructor sets. */
function constructError(className: ErrorDescriptor["className"], properties: Record<string, unknown>): Error {
  const [name, message] = [properties.name, properties.message].map((text) => (typeof text === "string" ? text : ""));
  if (className === "DOMException") return new DOMException(message, name);
  if (className !== "QuotaExceededError")
    return Object.setPrototypeOf(new Error(), ERROR_CLASSES[className]().prototype);
  const limits = ["quota", "requested"].filter((key) => typeof properties[key] === "number");
  return new QuotaExceededError(message, Object.fromEntries(limits.map((key) => [key, properties[key]])));
}

/** Creates an error with no own properties, so that they can refer to it before `restoreErrorProperties` adds them. */
export function createEmptyError({ className }: ErrorDescriptor, properties: Record<string, unknown>): Error {
  const error = constructError(className, properties);
  delete error.stack;
  return error;
}

export function restoreErrorProperties(
  error: Error,
  { nonEnumerableKeys }: ErrorDescriptor,
  properties: Iterable<[string, unknown]>,
): void {
  for (const [key, value] of properties) {
    const enumerable = !nonEnumerableKeys.includes(key);
    const isInherited = !enumerable && key in error && Reflect.get(error, key) === value;
    if (!isInherited) Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  }
}
