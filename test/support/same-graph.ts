// Compares two object graphs, including their cycles and shared references.
import assert from "node:assert/strict";
import { inspect } from "node:util";
import { getBytes } from "./assertions.ts";

const WRAPPER_TYPES = [Date, Number, String, Boolean, BigInt];

/** Returns the state of `object` other than its enumerable properties. */
function getInternalState(object) {
  if (object instanceof Map || object instanceof Set) return [...object.entries()].flat();
  if (object instanceof RegExp) return [object.source, object.flags];
  if (object instanceof Error) return [object.name, object.message, object.cause];
  if (object instanceof ArrayBuffer) return [Buffer.from(object).toString("hex")];
  if (ArrayBuffer.isView(object)) return [getBytes(object).toString("hex")];
  if (WRAPPER_TYPES.some((type) => object instanceof type)) return [object.valueOf()];
  return Array.isArray(object) ? [object.length] : [];
}

/**
 * Stricter than `deepEqual`: keys must have the same order, and two paths must lead to the same object in the actual
 * graph if and only if they do in the expected graph.
 */
export function assertSameGraph(actualRoot, expectedRoot) {
  const actualByExpected = new Map();
  const visitedActual = new Set();

  function compare(actual, expected, path) {
    const reportDifference = (difference) =>
      assert.fail(`${path} ${difference}: got ${inspect(actual)}, expected ${inspect(expected)}`);
    if (Object(expected) !== expected || Object(actual) !== actual) {
      if (!Object.is(actual, expected)) reportDifference("differs");
      return;
    }
    if (actualByExpected.has(expected) || visitedActual.has(actual)) {
      if (actualByExpected.get(expected) !== actual) reportDifference("is shared differently");
      return;
    }
    actualByExpected.set(expected, actual);
    visitedActual.add(actual);

    if (Object.getPrototypeOf(actual) !== Object.getPrototypeOf(expected))
      reportDifference("has a different prototype");
    const [actualState, expectedState] = [getInternalState(actual), getInternalState(expected)];
    if (actualState.length !== expectedState.length) reportDifference("has a different size");
    for (const [i, item] of expectedState.entries()) compare(actualState[i], item, `${path}<${i}>`);
    if (ArrayBuffer.isView(expected)) return;
    assert.deepEqual(Object.keys(actual), Object.keys(expected), `${path} has different keys`);
    for (const key of Object.keys(expected)) compare(actual[key], expected[key], `${path}.${key}`);
  }

  compare(actualRoot, expectedRoot, "value");
}
