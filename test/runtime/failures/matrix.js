// The failure cases: each type of failure, in each communication state, on a rank's main thread and on a worker thread.
import { join } from "node:path";

export const FAILING_RANK_MODULE = join(import.meta.dirname, "failing-rank.ts");
export const STATES = ["holding a lock", "inside a collective", "during a large send"];
/** Limits the JavaScript heap, so that exhausting it is fast. */
export const SMALL_HEAP = { NODE_OPTIONS: "--max-old-space-size=64" };

/** For each type of failure, the pattern that the first line of the error report must match. */
export const EXPECTED_ERRORS = {
  throws: /RangeError: oops/,
  rejects: /RangeError: oops/,
  exits: /rank 1 exited with code 7/,
  "overflows the stack": /Maximum call stack/,
  "runs out of heap": /out of memory/,
  returns: /no rank can go on/,
};

export const MATRIX = ["a rank", "a thread"].flatMap((failingThread) =>
  Object.keys(EXPECTED_ERRORS).flatMap((failure) => STATES.map((state) => ({ failingThread, failure, state }))),
);
