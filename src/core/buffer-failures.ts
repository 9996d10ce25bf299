// The failures of operations whose buffer, or whose peer's buffer, was detached or resized while they were pending.

import type { Failure } from "./errors.ts";

export const DETACHED_BUFFER_FAILURE: Failure = {
  code: "ERR_BUFFER",
  description: "failed: a buffer was resized or detached while the operation was pending",
};

/** The failure of a receive from the rank `source`, which could not read its send buffer. */
export function createSenderFailure(source: number): Failure {
  return {
    code: "ERR_BUFFER",
    description: `failed: the send buffer on rank ${source} was resized or detached while the send was pending`,
  };
}
