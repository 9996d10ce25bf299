// The wait loop of the mpi engine: a thread spins, then yields its core, then polls between short sleeps. MPI offers no
// event to sleep on, and the libraries' own wait calls spin indefinitely.

import { yieldCore } from "#platform";
import { advanceTasks, type Condition, hasTasks } from "../../core/operation.ts";
import { services } from "../../core/runtime-services.ts";
import { IS_WAITING, threadActivity } from "../../core/thread-activity.ts";
import { threadWaitState, type WaitReason } from "../../core/wait-reason.ts";
import { armDoorbell, localDoorbell, threadState } from "../../shm/doorbell.ts";
import { heapInt32 } from "../../shm/thread-heap.ts";
import { consumeWaitStateRequest } from "../../shm/thread-lifecycle.ts";
import { pollWhileActive } from "./library-polling.ts";
import { pollLibrary, processInfo, processState } from "./native.ts";
import { PROGRESS_REQUESTS_SEEN } from "./process-info.ts";
import { enableBackgroundProgress, pendingRequests, pollPendingRequests, Request } from "./requests.ts";

const SPIN_COUNT = processInfo.isOversubscribed ? 1 : 400;
/** A wait starts to sleep after this long without activity. */
const YIELD_PERIOD_MS = 2;
/** Each sleep is this fraction of the idle time so far, so that it adds little latency to the wait. */
const SLEEP_FRACTION = 1 / 16;
const MAX_SLEEP_MS = 1;
/** A yield that takes this long indicates that another thread is computing on the same core. */
const SLOW_YIELD_MS = 1;
/** After two slow yields in close succession, waits sleep instead of yielding for this long. */
const CONTENTION_PERIOD_MS = 50;
/** How long one wait may delay an error that has not yet reached the program, before that error ends the job. */
const PENDING_ERROR_TIMEOUT_MS = 5000;

let lastSlowYieldTime = -Infinity;
let contendedUntil = 0;

/** Set while a worker thread runs an invocation, and called before each sleep; see finalize.ts. */
export const sleepHook: { onSleep: (() => void) | undefined } = { onSleep: undefined };

export function progress(): void {
  if (pendingRequests.length !== 0) pollPendingRequests();
  else pollLibrary();
  if (hasTasks()) advanceTasks();
}

export function yieldIfOversubscribed(): void {
  if (processInfo.isOversubscribed || threadState.isMultithreaded) yieldCore();
}

export function wait(condition: Condition): void {
  if (condition instanceof Request && condition.tableIndex >= 0 && !hasTasks()) {
    for (let spins = SPIN_COUNT; spins > 0; spins--) if (condition.poll()) return;
  } else if (spinUntilReady(condition)) {
    enableBackgroundProgress();
    return;
  }
  waitWithBackoff(condition);
}

function spinUntilReady(condition: Condition): boolean {
  for (let spins = SPIN_COUNT; spins > 0; spins--) {
    progress();
    if (condition.isReady()) return true;
  }
  return false;
}

/**
 * Yields the core and detects contention for it. A yield gives a compute-bound thread a full time slice, whereas a
 * sleeping thread gets the core back as soon as it wakes.
 */
function yieldAndDetectContention(startTime: number): void {
  yieldCore();
  const now = performance.now();
  if (now - startTime < SLOW_YIELD_MS) return;
  if (now - lastSlowYieldTime < 2 * CONTENTION_PERIOD_MS) contendedUntil = now + CONTENTION_PERIOD_MS;
  lastSlowYieldTime = now;
}

/** Returns a count that changes when a request of this thread completes or another rank requests progress. */
function getActivityCount(): number {
  return threadState.progressCount + Atomics.load(processState, PROGRESS_REQUESTS_SEEN);
}

function waitWithBackoff(condition: Condition): void {
  let activityCount = getActivityCount();
  let lastActivityTime = performance.now();
  let pendingErrorDeadline = lastActivityTime + PENDING_ERROR_TIMEOUT_MS;
  threadActivity[IS_WAITING] = 1;
  // Finalization waits only for the running threads that count in PROGRESS_COUNT.
  if (sleepHook.onSleep) enableBackgroundProgress();
  for (;;) {
    progress();
    if (condition.isReady()) break;
    const now = performance.now();
    if (now > pendingErrorDeadline) {
      pendingErrorDeadline = Infinity;
      services.failJobIfErrorPending();
    }
    const idleMs = now - lastActivityTime;
    if (idleMs < YIELD_PERIOD_MS && now > contendedUntil) yieldAndDetectContention(now);
    else if (sleepUnlessReady(condition, Math.min(MAX_SLEEP_MS, idleMs * SLEEP_FRACTION))) break;
    const previousCount = activityCount;
    activityCount = getActivityCount();
    if (activityCount !== previousCount) lastActivityTime = performance.now();
    // One slow poll may be noise, so it only shortens the next sleeps and does not resume yielding.
    else if (idleMs >= YIELD_PERIOD_MS && pollWhileActive(pollLibrary))
      lastActivityTime = performance.now() - YIELD_PERIOD_MS;
  }
  threadActivity[IS_WAITING] = 0;
  enableBackgroundProgress();
}

/**
 * Sleeps for `timeoutMs`, or until another thread of the rank wakes this one. Returns true, without sleeping, if
 * `condition` is ready.
 */
function sleepUnlessReady(condition: Condition, timeoutMs: number): boolean {
  const doorbellValue = armDoorbell();
  if (hasTasks()) advanceTasks();
  if (condition.isReady()) return true;
  if (consumeWaitStateRequest()) reportWaitState(condition.getWaitReason());
  sleepHook.onSleep?.();
  Atomics.wait(heapInt32, localDoorbell, doorbellValue, timeoutMs);
  return false;
}

function reportWaitState(reason: WaitReason): void {
  services.reportWaitState(reason, []);
}

export function waitUntil(isReady: () => boolean, reason: WaitReason): void {
  if (!isReady()) wait({ isReady, getWaitReason: () => reason });
}

let wakeupTimer: NodeJS.Timeout | undefined;

export function onWakeup(callback: () => void): void {
  const { progressCount } = threadState;
  clearInterval(wakeupTimer);
  wakeupTimer = setInterval(() => {
    const isLibraryActive = pollWhileActive(pollLibrary);
    progress();
    if (consumeWaitStateRequest()) threadWaitState.reportFromAwait(reportWaitState);
    if (!isLibraryActive && progressCount === threadState.progressCount && (pendingRequests.length !== 0 || hasTasks()))
      return;
    clearInterval(wakeupTimer);
    callback();
  }, MAX_SLEEP_MS).unref();
}
