// MpiError, and the argument checks and value formatting that error messages share.

import { getThreadSingleton, inspect } from "#platform";
import { getWorldRank } from "./thread-identity.ts";

/**
 * The error that every call throws for misuse, and that a failed job rejects with. It corresponds to an MPI error code
 * under MPI_ERRORS_RETURN: `code` is the result of `MPI_Error_class`, and `message` that of `MPI_Error_string`.
 */
class MpiErrorClass extends Error {
  /** The MPI standard's error class without "MPI_", or ERR_DEADLOCK, ERR_MISMATCH or ERR_ABORTED. */
  readonly code: string;
  /** The rank in `world` on which the error occurred. */
  readonly rank: number;

  /**
   * @param code The error class, such as "ERR_RANK".
   * @param rank The rank in `world` on which the error occurred.
   * @param message The complete error message.
   */
  constructor(code: string, rank: number, message: string) {
    super(message);
    this.code = code;
    this.rank = rank;
  }
}
MpiErrorClass.prototype.name = "MpiError";
Object.defineProperty(MpiErrorClass, "name", { value: "MpiError" });

export const MpiError: typeof MpiErrorClass = getThreadSingleton("MpiError", () => MpiErrorClass);
export type MpiError = MpiErrorClass;

/**
 * The cause of an operation's failure. The call that waits for the operation converts it to an error, so that the stack
 * trace shows that call. `thrown` is an exception from a user-defined op.
 */
export type Failure = { readonly code: string; readonly description: string } | { readonly thrown: unknown };

const LIBRARY_FRAME_COUNT = 24;

export function createMpiError(code: string, message: string): MpiError {
  // Without this, the library's frames would push the program's frames past the stack trace limit.
  Error.stackTraceLimit += LIBRARY_FRAME_COUNT;
  const rank = getWorldRank();
  const error = new MpiError(code, rank, `rank ${rank}: ${message}`);
  Error.stackTraceLimit -= LIBRARY_FRAME_COUNT;
  return error;
}

export function throwMpiError(code: string, message: string): never {
  throw createMpiError(code, message);
}

export function createErrorFromFailure(call: string, failure: Failure): unknown {
  return "thrown" in failure ? failure.thrown : createMpiError(failure.code, `${call} ${failure.description}`);
}

/** Formats `value` briefly enough for an error message. */
export function formatValue(value: unknown): string {
  if (ArrayBuffer.isView(value)) return Object.prototype.toString.call(value).slice(8, -1);
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 60, breakLength: Infinity });
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function checkCount(call: string, name: string, value: unknown, code = "ERR_ARG"): number {
  return isCount(value)
    ? value
    : throwMpiError(code, `${call}: ${name} must be a non-negative integer, not ${formatValue(value)}`);
}

/** Returns a copy of `values`, which must be an array or typed array of non-negative integers. */
export function checkCounts(call: string, name: string, values: unknown, code = "ERR_ARG"): number[] {
  if (!Array.isArray(values) && !(ArrayBuffer.isView(values) && "length" in values)) {
    throwMpiError(code, `${call}: ${name} must be an array of numbers, not ${formatValue(values)}`);
  }
  const list = values as ArrayLike<unknown>;
  const counts: number[] = [];
  for (let index = 0; index < list.length; index++) {
    const value = list[index];
    counts.push(isCount(value) ? value : checkCount(call, `${name}[${index}]`, value, code));
  }
  return counts;
}

/** Creates a job-level error. Its stack is omitted, because it would have no frame of the program. */
export function createJobError(code: string, rank: number, message: string): MpiError {
  return Object.assign(new MpiError(code, rank, message), { stack: `MpiError: ${message}` });
}
