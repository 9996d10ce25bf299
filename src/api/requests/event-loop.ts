// Makes progress on awaited requests from the event loop. Waiting for a wakeup does not keep the event loop alive: when
// the loop is empty, the thread blocks in the engine instead, where deadlock detection sees it. It does not block while
// it has a wake source, such as an unref'd timer, whose callback may be what completes the request.

import { hasWakeSource, interceptBeforeExit, trackWakeSources, withoutWakeSourceTracking } from "#platform";
import { engine } from "../../core/engine.ts";
import type { Condition, Operation } from "../../core/operation.ts";
import { services } from "../../core/runtime-services.ts";
import { IS_AWAITING, LAST_KEEP_ALIVE_TIME, threadActivity } from "../../core/thread-activity.ts";
import { threadWaitState, type WaitReason } from "../../core/wait-reason.ts";

/** How long an `await` polls synchronously before it yields to the event loop. */
const SYNC_POLL_MS = 0.005;
/** How long the event loop keeps polling after the last wakeup or `await`, before it sleeps. */
const BUSY_POLL_MS = 0.5;
/** A sequence of awaited operations that all complete immediately still yields to the event loop this often. */
const MAX_YIELD_INTERVAL_MS = 1;
const POLLS_PER_CLOCK_READ = 16;
/** How often an event loop that is kept alive for wake sources checks whether any remains. */
const KEEP_ALIVE_INTERVAL_MS = 100;
const MAX_REPORTED_REASONS = 3;

/** The callback passed to `then`. For an `await`, it is the V8 built-in that resumes the async function. */
export type Continuation = ((value: never) => unknown) | null | undefined;

const awaitedOperations = new Map<Operation, Continuation>();
const idleCallbacks: (() => void)[] = [];
let isPollScheduled = false;
let lastPollTime = 0;
let lastActivityTime = 0;
let keepAliveTimer: NodeJS.Timeout | undefined;

function pollProgress(): void {
  lastPollTime = performance.now();
  if (awaitedOperations.size !== 0) engine.progress();
  isPollScheduled = awaitedOperations.size !== 0 && lastPollTime - lastActivityTime < BUSY_POLL_MS;
  if (isPollScheduled) {
    engine.yieldIfOversubscribed();
    setImmediate(pollProgress);
  } else if (awaitedOperations.size !== 0) {
    withoutWakeSourceTracking(() => engine.onWakeup(schedulePoll));
  }
}

function schedulePoll(): void {
  lastActivityTime = performance.now();
  if (isPollScheduled) return;
  isPollScheduled = true;
  setImmediate(pollProgress);
}

/**
 * Calls `callback` once `operation` is complete: synchronously if a short poll completes it, and otherwise from a
 * microtask or a later event loop iteration. It is never called from inside the engine.
 */
export function callWhenComplete(operation: Operation, callback: () => void, continuation: Continuation): void {
  const startTime = performance.now();
  const mustYield = startTime - lastPollTime > MAX_YIELD_INTERVAL_MS;
  for (
    let pollCount = 0;
    !operation.done &&
    !mustYield &&
    (++pollCount % POLLS_PER_CLOCK_READ !== 0 || performance.now() - startTime < SYNC_POLL_MS);
  ) {
    engine.progress();
    if (!operation.done) engine.yieldIfOversubscribed();
  }
  if (operation.done && !mustYield) {
    callback();
    return;
  }
  schedulePoll();
  if (operation.done) {
    setImmediate(callback);
    return;
  }
  awaitedOperations.set(operation, continuation);
  threadActivity[IS_AWAITING] = 1;
  operation.listener = {
    onComplete() {
      awaitedOperations.delete(operation);
      if (awaitedOperations.size === 0) {
        threadActivity[IS_AWAITING] = 0;
        cancelKeepAlive();
      }
      queueMicrotask(callback);
    },
  };
}

/** Registers `callback` to run when the event loop is empty and no request is awaited. */
export function onIdle(callback: () => void): void {
  idleCallbacks.push(callback);
}

function getCombinedWaitReason(): WaitReason {
  const reasons = awaitedOperations.keys().map((operation) => operation.getWaitReason());
  const distinct = new Map(reasons.map((reason) => [JSON.stringify(reason), reason]));
  const [first, ...others] = distinct.values().take(MAX_REPORTED_REASONS);
  return others.length === 0
    ? first
    : { type: "any", reasons: [first, ...others], hasMore: distinct.size > MAX_REPORTED_REASONS };
}

// A suspended `await` has no stack frame, and recording the source location of each one would be slow. However, V8's
// async stack traces include the functions that await the promise whose callback is running. So `report` runs in the
// callback of a promise that has the continuation of the program's `await` attached. That promise never settles, so the
// program does not resume. V8's continuations are recognizable as anonymous native functions.
function reportFromAwait(report: (reason: WaitReason) => void): void {
  threadWaitState.eventLoopCondition = undefined;
  const resume = [...awaitedOperations.values()].find(
    (continuation) => continuation?.name === "" && `${continuation}`.includes("[native code]"),
  );
  const reportPromise = Promise.resolve().then(() => {
    if (awaitedOperations.size !== 0) report(getCombinedWaitReason());
    return new Promise<never>(() => {});
  });
  void reportPromise.then(resume);
}

/** Blocks the thread until an awaited operation completes or `reportFromAwait` ends the wait. */
function blockInEngine(): void {
  const { size } = awaitedOperations;
  const anyCompleted: Condition = {
    isReady: () => awaitedOperations.size < size || threadWaitState.eventLoopCondition !== anyCompleted,
    getWaitReason: getCombinedWaitReason,
  };
  threadWaitState.eventLoopCondition = anyCompleted;
  engine.wait(anyCompleted);
  schedulePoll();
}

/** See `InvocationContext`. */
export function keepAliveForWakeSources(onTimeout = (): void => {}): boolean {
  if (!hasWakeSource()) return false;
  services.ensureSupervisor();
  Atomics.store(threadActivity, LAST_KEEP_ALIVE_TIME, Date.now());
  keepAliveTimer = setTimeout(onTimeout, KEEP_ALIVE_INTERVAL_MS);
  return true;
}

/** Lets a program that has finished exit without delay. */
export function cancelKeepAlive(): void {
  clearTimeout(keepAliveTimer);
}

/** Returns true if requests are still awaited, in which case the thread must not exit. */
function handleBeforeExit(): boolean {
  const isAwaiting = awaitedOperations.size !== 0;
  if (!isAwaiting) for (const callback of idleCallbacks) callback();
  else if (!keepAliveForWakeSources()) blockInEngine();
  return isAwaiting;
}

/** Connects this module to the thread's event loop. Called once, before any request exists. */
export function installEventLoopHooks(): void {
  threadWaitState.reportFromAwait = reportFromAwait;
  trackWakeSources();
  interceptBeforeExit(handleBeforeExit);
}
