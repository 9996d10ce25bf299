// The assertions that a window's synchronization calls accept.

import { formatValue, throwMpiError } from "../../core/errors.ts";
import { MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED } from "../../core/window.ts";

/**
 * A guarantee from the program that lets an engine skip work: `MPI_MODE_NOCHECK`, `MPI_MODE_NOSTORE`, `MPI_MODE_NOPUT`,
 * `MPI_MODE_NOPRECEDE` or `MPI_MODE_NOSUCCEED`. A false assertion makes the program erroneous.
 */
export type Assertion = "nocheck" | "nostore" | "noput" | "noprecede" | "nosucceed";

export const LOCK_ASSERTIONS = ["nocheck"];
export const POST_ASSERTIONS = ["nocheck", "nostore", "noput"];
export const FENCE_ASSERTIONS = ["nostore", "noput", "noprecede", "nosucceed"];

const ASSERTION_BITS: Record<Assertion, number> = {
  nocheck: MODE_NOCHECK,
  nostore: MODE_NOSTORE,
  noput: MODE_NOPUT,
  noprecede: MODE_NOPRECEDE,
  nosucceed: MODE_NOSUCCEED,
};

/** Checks that each of `assertions` is `allowed` for `call`, and returns them as bits for the engine. */
export function encodeAssertions(call: string, assertions: readonly Assertion[], allowed: readonly string[]): number {
  let bits = 0;
  for (const assertion of assertions) {
    if (!allowed.includes(assertion)) {
      throwMpiError(
        "ERR_ASSERT",
        `${call}: each assertion must be one of ${formatValue(allowed)}, but one is ${formatValue(assertion)}`,
      );
    }
    bits |= ASSERTION_BITS[assertion];
  }
  return bits;
}
