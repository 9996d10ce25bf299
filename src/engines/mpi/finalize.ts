// Completes or cancels the requests that a thread leaves pending. The library may still access their buffers, which are
// freed when the thread exits.

import { sleepMs, withoutWakeSourceTracking } from "#platform";
import { createOtherReason } from "../../core/wait-reason.ts";
import { NativeCollective } from "./collectives/native-collective.ts";
import { InternalRequest } from "./messages/internal-transport.ts";
import { SendRequest } from "./messages/message-requests.ts";
import { processState } from "./native.ts";
import { FINALIZING, IDLE_THREADS_WITH_REQUESTS, PROGRESS_COUNT, RUNNING_THREADS } from "./process-info.ts";
import { sleepHook, wait, waitUntil } from "./progress.ts";
import { pendingRequests, type Request } from "./requests.ts";

const POLL_INTERVAL_MS = 10;

/** Whether another rank may depend on the completion of `request`. */
function mustComplete(request: Request): boolean {
  return (
    request instanceof SendRequest ||
    request instanceof NativeCollective ||
    (request instanceof InternalRequest && request.mustComplete)
  );
}

export function finishSends(): void {
  for (;;) {
    const requests = pendingRequests.filter(mustComplete);
    if (requests.length === 0) return;
    for (const request of requests) if (!request.done) wait(request);
  }
}

export function cancelReceives(): void {
  for (const request of [...pendingRequests]) request.cancel();
}

let finalizeTimer: NodeJS.Timeout | undefined;
/** The index in `processState` of the count that includes this worker thread, if one does. */
let threadCountIndex: number | undefined;

/** Once the rank sets FINALIZING, finishes this worker thread's requests and never returns to its program. */
function stopIfFinalizing(): void {
  if (Atomics.load(processState, FINALIZING) === 0) return;
  sleepHook.onSleep = undefined;
  finishSends();
  cancelReceives();
  setThreadCount(undefined);
  for (;;) sleepMs(Infinity);
}

/** Moves this thread to the count at `index`. The increment comes first, so the thread is never in neither count. */
function setThreadCount(index: number | undefined): void {
  if (index !== undefined) Atomics.add(processState, index, 1);
  if (threadCountIndex !== undefined) Atomics.sub(processState, threadCountIndex, 1);
  threadCountIndex = index;
  sleepHook.onSleep = index === RUNNING_THREADS ? stopIfFinalizing : undefined;
  clearInterval(finalizeTimer);
  if (index === undefined) return;
  finalizeTimer = withoutWakeSourceTracking(() => setInterval(stopIfFinalizing, POLL_INTERVAL_MS));
  if (index === RUNNING_THREADS) finalizeTimer.unref();
}

/**
 * Called when a worker thread becomes idle. Its next invocation may still wait for its pending requests, so they are
 * completed or canceled only when the rank sets FINALIZING.
 */
export function onThreadIdle(): void {
  setThreadCount(pendingRequests.length === 0 ? undefined : IDLE_THREADS_WITH_REQUESTS);
}

export function onThreadResume(): void {
  setThreadCount(RUNNING_THREADS);
}

/**
 * Tells worker threads to complete or cancel their pending requests, and blocks until all have done so. A thread can
 * still be running after `process.exit`. It may never call the library again, so it is waited for only while some
 * thread has a pending request. The caller must have none, and no window.
 */
export function finalizeThreads(): void {
  Atomics.store(processState, FINALIZING, 1);
  const isZero = (index: number): boolean => Atomics.load(processState, index) === 0;
  waitUntil(
    () => (isZero(RUNNING_THREADS) || isZero(PROGRESS_COUNT)) && isZero(IDLE_THREADS_WITH_REQUESTS),
    createOtherReason("the sends that its threads left pending"),
  );
}
