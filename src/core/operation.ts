// Pending operations of this thread, in either engine, and the list of tasks that every wait and test advances.

import type { Failure } from "./errors.ts";
import { createOtherReason, type WaitReason } from "./wait-reason.ts";

/** Something that a thread can wait for. */
export interface Condition {
  /** Polled by `Engine.wait`. It must not block. */
  isReady(): boolean;
  /** Describes the wait for a deadlock report. */
  getWaitReason(): WaitReason;
  /** Returns the seconds after which `isReady` may change without a wakeup from another thread. */
  getPollInterval?(): number;
}

export interface CompletionListener {
  /** Called from inside the engine's progress loop, so it may only record the completion or call `scheduleTask`. */
  onComplete(operation: Operation): void;
}

/**
 * A nonblocking operation inside an engine: what an MPI_Request refers to. It belongs to the thread that started it.
 */
export class Operation implements Condition {
  done = false;
  /** Valid once `done` is true; undefined on success. */
  failure: Failure | undefined = undefined;
  /** Notified once, on completion, and then cleared. */
  listener: CompletionListener | undefined = undefined;

  isReady(): boolean {
    return this.done;
  }

  getWaitReason(): WaitReason {
    return createOtherReason("an operation");
  }

  /** Marks the operation as done, and as failed if `failure` is given. */
  complete(failure?: Failure): void {
    this.done = true;
    this.failure = failure;
    const { listener } = this;
    if (listener === undefined) return;
    this.listener = undefined;
    listener.onComplete(this);
  }

  /** Cancels and completes a receive that has not been matched, as MPI_Cancel. Returns whether it did so. */
  cancel(): boolean {
    return false;
  }

  /** Called once the result has been read. The engine may then reuse the object. */
  release(): void {}
}

/** The result of a nonblocking call that completed immediately. */
export const COMPLETED_OPERATION = new Operation();
COMPLETED_OPERATION.done = true;

/** Work that needs polling to make progress, such as a collective's schedule. */
export interface Task {
  /** Makes as much progress as possible without blocking. Returns true to be removed from the task list. */
  advance(): boolean;
}

const tasks: (Task | undefined)[] = [];
let taskCount = 0;
let isAdvancing = false;

/** Adds `task` to the list that this thread advances in every wait or test, whichever operation that is for. */
export function scheduleTask(task: Task): void {
  tasks[taskCount++] = task;
}

export function hasTasks(): boolean {
  return taskCount !== 0;
}

export function listTasks(): Task[] {
  return tasks.slice(0, taskCount) as Task[];
}

/** Advances every scheduled task once. Returns whether any task finished. */
export function advanceTasks(): boolean {
  // Guards against reentry: a user-defined op runs inside a task, and may call the library.
  if (isAdvancing) return false;
  isAdvancing = true;
  let remainingCount = 0;
  let index = 0;
  try {
    for (; index < taskCount; index++) {
      const task = tasks[index] as Task;
      const isFinished = task.advance();
      tasks[index] = undefined;
      if (!isFinished) tasks[remainingCount++] = task;
    }
    return remainingCount !== index;
  } finally {
    while (index < taskCount) tasks[remainingCount++] = tasks[index++];
    taskCount = remainingCount;
    isAdvancing = false;
  }
}

/** Completes when `tryComplete` first returns true. The thread that makes it true must wake this rank. */
export class PolledOperation extends Operation implements Task {
  private readonly tryComplete: () => boolean;
  private readonly reason: WaitReason;

  constructor(tryComplete: () => boolean, reason: WaitReason) {
    super();
    this.tryComplete = tryComplete;
    this.reason = reason;
    if (!this.advance()) scheduleTask(this);
  }

  advance(): boolean {
    if (!this.done && this.tryComplete()) this.complete();
    return this.done;
  }

  override getWaitReason(): WaitReason {
    return this.reason;
  }
}
