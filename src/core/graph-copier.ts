// The traversal that serialization and deserialization share.

import { types } from "#platform";
import { getArrayValues } from "./clone-category.ts";
import { formatValue } from "./errors.ts";

/** A property key, an array index, or a function that formats the position of an entry of a Map or Set. */
type PathStep = string | number | (() => string);

export type Properties = Record<string, unknown>;

const MAX_FORMATTED_STEPS = 32;

function formatPathStep(step: PathStep): string {
  if (typeof step === "function") return step();
  const key = `${step}`;
  return /^\d+$/.test(key) ? `[${key}]` : /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** Unlike an assignment, this creates an own property for the key `__proto__` too. */
export function defineProperty(target: object, key: string, value: unknown): void {
  Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Deep-copies a graph of containers, preserving cycles and shared references. It reads each property once. */
export abstract class GraphCopier {
  /** The steps from the root to the current value. After an exception, they lead to the value that caused it. */
  protected readonly path: PathStep[] = [];
  private readonly copies = new Map<object, unknown>();

  /** Returns the replacement of an object that has not been visited. */
  protected abstract convertObject(value: object): unknown;

  formatPath(): string {
    const steps = this.path.slice(0, MAX_FORMATTED_STEPS).map(formatPathStep);
    return steps.join("") + (this.path.length > MAX_FORMATTED_STEPS ? "..." : "");
  }

  visit(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    return this.copies.get(value) ?? this.convertObject(value);
  }

  protected visitChild(step: PathStep, value: unknown): unknown {
    if (typeof value === "number" || typeof value === "string") return value;
    this.path.push(step);
    const copy = this.visit(value);
    this.path.pop();
    return copy;
  }

  protected registerCopy<T>(value: object, copy: T): T {
    this.copies.set(value, copy);
    return copy;
  }

  /** Returns undefined unless `value` is an array, a Map or a Set. */
  protected copyCollection(value: object): object | undefined {
    if (Array.isArray(value)) return this.copyArray(value);
    if (types.isMap(value)) return this.copyMap(value);
    return types.isSet(value) ? this.copySet(value) : undefined;
  }

  /** Like structured clone, this and `copySet` ignore the iterator of a subclass. */
  private copyMap(map: Map<unknown, unknown>): Map<unknown, unknown> {
    const copy = this.registerCopy(map, new Map());
    let currentKey: unknown;
    const formatKeyStep = (): string => `.keys()[${copy.size}]`;
    const formatItemStep = (): string => `.get(${formatValue(currentKey)})`;
    Map.prototype.forEach.call(map, (item, key) => {
      currentKey = key;
      copy.set(this.visitChild(formatKeyStep, key), this.visitChild(formatItemStep, item));
    });
    return copy;
  }

  private copySet(set: Set<unknown>): Set<unknown> {
    const copy = this.registerCopy(set, new Set());
    const formatStep = (): string => `.values()[${copy.size}]`;
    Set.prototype.forEach.call(set, (item) => copy.add(this.visitChild(formatStep, item)));
    return copy;
  }

  private copyArray(array: unknown[]): unknown[] {
    const values = getArrayValues(array);
    let isDense = values.length === array.length;
    for (let index = 0; isDense && index < values.length; index++) isDense = index in array;
    if (!isDense) return this.copySparseArray(array, values === array ? Object.values(array) : values);
    const copy = this.registerCopy(array, values === array ? array.slice() : values);
    for (let index = 0; index < copy.length; index++)
      if (typeof copy[index] !== "number") copy[index] = this.visitChild(index, copy[index]);
    return copy;
  }

  /** Copies an array that has holes or named properties. `values` is the result of `Object.values` for it. */
  private copySparseArray(array: unknown[], values: unknown[]): unknown[] {
    const copy = this.registerCopy(array, new Array(array.length));
    for (const [index, key] of Object.keys(array).entries())
      defineProperty(copy, key, this.visitChild(key, values[index]));
    return copy;
  }

  protected copyRecord(record: object): object {
    const copy: Properties = this.registerCopy(record, { ...record });
    for (const key of Object.keys(copy)) {
      const item = copy[key];
      const itemCopy = this.visitChild(key, item);
      if (itemCopy !== item) copy[key] = itemCopy;
    }
    return copy;
  }
}
