// What `--check` needs from the threads engine beyond `Engine`.

import type { Operation } from "./operation.ts";
import type { Transport } from "./transport.ts";

/** `transport` is the one that `receive` was posted on; `source` and `tag` are those of the matched message. */
export type MatchCallback = (receive: Operation, transport: unknown, source: number, tag: number) => void;

export interface CheckerSupport {
  /** Returns the id by which all threads know `buffer`, if it is one of the job's own segments. */
  findSegmentId(buffer: ArrayBufferLike): number | undefined;
  /** Makes every rooted collective wait for all ranks, as an MPI library's may. */
  synchronizeCollectives(): void;
  /** Returns an `isend` for `transport` that completes only once the matching receive has begun. */
  createSynchronousSend(transport: Transport): Transport["isend"];
  /** Calls `callback` for each match of a posted receive, in matching order and before the sender can observe it. */
  observeMatches(callback: MatchCallback): void;
}
