// The public types of `launch` and `pool`, and the validation of their options. This file imports only from core/, so
// that users' compilers need not read the declarations of the runtime or an engine.

import type { ArrayType, Numbers } from "../../core/element-types.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";

/** The options of `launch` and `pool`, which correspond to the arguments of `mpiexec`. */
export interface JobOptions {
  /** The number of ranks, from 1 to 1024, as `mpiexec -n`. Defaults to the number of usable cores. */
  ranks?: number;
  /** Enables the checker, as `--check`: a data race or any other diagnostic fails the job. Defaults to false. */
  check?: boolean;
  /** The path of a trace to write, as `--trace`: an HTML page if it ends in ".html", and otherwise a Chrome trace. */
  trace?: string;
}

/** The options of `launch`. */
export interface LaunchOptions extends JobOptions {
  /** Passed to the module's default export on every rank. */
  arg?: unknown;
  /** Terminates all ranks when aborted, like `MPI_Abort`. The job then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** @internal */
export function checkOptions(call: string, options: unknown): void {
  if (options !== undefined && typeof options !== "object")
    throwMpiError("ERR_ARG", `${call}: options must be an object, not ${formatValue(options)}`);
  const trace = (options as JobOptions | undefined)?.trace;
  if (trace !== undefined && typeof trace !== "string")
    throwMpiError("ERR_ARG", `${call}: options.trace must be a file path, not ${formatValue(trace)}`);
}

/** @internal Validates `options` and returns `options.signal`. Throws the signal's reason if it is already aborted. */
export function getValidatedSignal(
  call: string,
  options: { signal?: AbortSignal } | undefined,
): AbortSignal | undefined {
  checkOptions(call, options);
  const signal = options?.signal;
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throwMpiError("ERR_ARG", `${call}: options.signal must be an AbortSignal, not ${formatValue(signal)}`);
  signal?.throwIfAborted();
  return signal;
}

/**
 * Ranks that persist between jobs, for an application that runs many. MPI has no counterpart. An idle pool does not
 * keep its process alive.
 *
 * @typeParam R The result of the module's default export on one rank.
 */
export interface Pool<R> extends AsyncDisposable {
  /**
   * Runs the module's default export on every rank, as `launch` does. Jobs run one at a time, in call order. After a
   * failed or aborted job, the next one gets new ranks. A job that leaves an unreceived message, a pending request, an
   * open epoch or an unmatched collective call rejects with ERR_PENDING.
   *
   * @param arg The argument of the default export on every rank.
   * @param options The options of this job.
   * @param options.signal Aborts the job, which rejects with the signal's reason. Aborting a job that is still queued
   * does not affect any other job.
   * @returns The results of the ranks, in rank order.
   */
  run(arg?: unknown, options?: { signal?: AbortSignal }): Promise<R[]>;
  /**
   * Allocates a zeroed array that the caller and the ranks share, like `MPI_Alloc_mem`. The array remains valid after a
   * failed job and after `close`. Its `buffer` is a SharedArrayBuffer of exactly its bytes.
   *
   * @param type The typed array constructor, such as `Float64Array`.
   * @param length The number of elements.
   */
  alloc<A extends Numbers>(type: ArrayType<A>, length: number): A;
  /**
   * Frees an array, like `MPI_Free_mem`. Its pages are released once all jobs submitted so far have ended, and its
   * buffer is never reused.
   *
   * @param array An array that this pool's `alloc` returned, not a subarray of one.
   */
  free(array: Numbers): void;
  /** Waits for all jobs submitted so far, and then stops the ranks. Later calls of `run` reject with ERR_ARG. */
  close(): Promise<void>;
}
