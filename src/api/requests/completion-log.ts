// A ring of the ids of this thread's watched requests that most recently completed or restarted. It has any number of
// readers, each with its own position, so a request needs no reference to the arrays that contain it, and the log keeps
// no request alive.

import type { CompletionListener, Operation } from "../../core/operation.ts";

let loggedIds = new Float64Array(0);
/** The oldest position that has been logged since `loggedIds` was allocated. */
let startPosition = 0;
let endPosition = 0;
let lastId = 0;

/** Makes the log retain at least `capacity` ids, and returns the position of the next one. */
export function openCompletionLog(capacity: number): number {
  if (loggedIds.length < capacity) {
    loggedIds = new Float64Array(2 * capacity);
    startPosition = endPosition;
  }
  return endPosition;
}

/** Returns whether the log has every id from `position` on. */
export function isPositionRetained(position: number): boolean {
  return position >= startPosition && endPosition - position <= loggedIds.length;
}

/** Returns the id at the retained `position`, or 0 at the end of the log. */
export function readLoggedId(position: number): number {
  return position === endPosition ? 0 : loggedIds[position % loggedIds.length];
}

function appendToLog(id: number): void {
  loggedIds[endPosition++ % loggedIds.length] = id;
}

/** Logs `id` whenever one request completes or restarts. */
export class CompletionWatcher implements CompletionListener {
  readonly id = ++lastId;
  /** The listener that this watcher replaced, if the request is also awaited. */
  private nextListener: CompletionListener | undefined = undefined;

  watch(operation: Operation | undefined): void {
    if (operation === undefined || operation.done || operation.listener === this) return;
    this.nextListener = operation.listener;
    operation.listener = this;
  }

  onRestart(operation: Operation): void {
    appendToLog(this.id);
    this.watch(operation);
  }

  onComplete(operation: Operation): void {
    appendToLog(this.id);
    const { nextListener } = this;
    this.nextListener = undefined;
    nextListener?.onComplete(operation);
  }
}
