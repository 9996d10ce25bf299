// The failure of a `farm` task: the record that the ranks exchange, and the error that each creates from it.

import { MpiError, world } from "mpi4ts";
import { formatValue } from "./checks.ts";

/**
 * The error that `farm` throws on every rank when a task fails. `rank` is the rank that ran the task. `code` is that of
 * `cause` if that is an `MpiError`, and otherwise ERR_OTHER.
 */
export interface FarmError extends MpiError {
  /**
   * The index of the task. If several tasks failed, it is the lowest of those that the ranks detected. It is -1 if the
   * results could not be gathered and no single task is known to be the cause.
   */
  readonly taskIndex: number;
  /** What the task threw, or the error from sending its result. It is a copy, except on the rank that ran the task. */
  readonly cause: unknown;
}

/** @internal */
export interface TaskFailure {
  readonly taskIndex: number;
  /** The rank in `world` that ran the task. */
  readonly rank: number;
  readonly description: string;
  readonly cause: unknown;
}

/** @internal */
export function isTaskFailure(outcome: object): outcome is TaskFailure {
  return "taskIndex" in outcome;
}

/** @internal Makes the object collectives replace the parts of `cause` that cannot be sent, instead of refusing them. */
export function markAsThrown(failure: TaskFailure): TaskFailure {
  return Object.assign({ [Symbol.for("mpi4ts.holdsThrown")]: true }, failure);
}

/** Must not throw, because the other ranks wait for this rank's failure. */
function formatThrown(thrown: unknown): string {
  try {
    return thrown instanceof Error ? `${thrown.name}: ${thrown.message}` : formatValue(thrown);
  } catch {
    return "an object that cannot be formatted";
  }
}

/** @internal */
export function createThrowFailure(taskIndex: number, cause: unknown): TaskFailure {
  return { taskIndex, rank: world.rank, description: `task ${taskIndex} threw ${formatThrown(cause)}`, cause };
}

/** @internal `cause` is the error that `sendObject` threw for `result`. */
export function createResultFailure(taskIndex: number, result: unknown, cause: MpiError): TaskFailure {
  const description =
    result instanceof Promise
      ? `task must be synchronous, but task ${taskIndex} returned a promise`
      : `the result of task ${taskIndex} was refused: ${cause.message.replace(/^rank \d+: sendObject: /, "")}`;
  return { taskIndex, rank: world.rank, description, cause };
}

/** @internal */
export function createGatherFailure(cause: unknown): TaskFailure {
  return { taskIndex: -1, rank: world.rank, description: `gathering the results threw ${formatThrown(cause)}`, cause };
}

/** @internal */
export function createFarmError({ taskIndex, rank, description, cause }: TaskFailure): FarmError {
  const code = cause instanceof MpiError ? cause.code : "ERR_OTHER";
  return Object.assign(new MpiError(code, rank, `rank ${rank}: farm: ${description}`), { taskIndex, cause });
}
