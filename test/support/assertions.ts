// Assertions on statuses, errors and typed arrays, for programs that run on ranks.
import assert from "node:assert/strict";
import { ANY_TAG, MpiError, PROC_NULL, world } from "mpi4ts";

/** The source, tag and count in the status of a receive that matched no message. */
export const EMPTY_STATUS = [PROC_NULL, ANY_TAG, 0];

export function assertStatus({ source, tag, count }, expected) {
  assert.deepEqual([source, tag, count], expected);
}

/**
 * Returns a validator for `assert.throws` and `assert.rejects` that requires an MpiError from this rank whose message
 * matches all `patterns`. `code` is an error code, or a list of the acceptable codes.
 */
export function createErrorValidator(code, ...patterns) {
  return (error) => {
    if (!(error instanceof MpiError) || ![code].flat().includes(error.code)) {
      throw new Error(`expected ${code}, got ${error?.code}: ${error?.message}`, { cause: error });
    }
    assert.equal(error.rank, world.rank);
    for (const pattern of [new RegExp(`^rank ${world.rank}: `), ...patterns]) assert.match(error.message, pattern);
    return true;
  };
}

export function assertFails(code, call, ...patterns) {
  assert.throws(call, createErrorValidator(code, ...patterns), `${code} from ${call}`);
}

export const getBytes = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

/** Compares a typed array with a typed or plain array, and reports the first element that differs. */
export function assertElements(actual, expected, label = "array") {
  assert.equal(actual.length, expected.length, `${label} has ${actual.length} elements, not ${expected.length}`);
  if (ArrayBuffer.isView(expected) && getBytes(actual).equals(getBytes(expected))) return;
  for (let i = 0; i < actual.length; i++) {
    if (!Object.is(actual[i], expected[i])) {
      assert.fail(`${label}: element ${i} of ${actual.length} is ${actual[i]}, not ${expected[i]}`);
    }
  }
}

export function assertFilled(actual, value, label = "array") {
  const i = actual.findIndex((element) => !Object.is(element, value));
  assert.equal(i, -1, `${label}: element ${i} of ${actual.length} is ${actual[i]}, not ${value}`);
}
