// The progress loop, through which every blocking call waits. A waiting thread spins, then yields its core, then sleeps
// on its rank's doorbell. In every phase it advances all of its pending operations.

import { sleepMs, yieldCore } from "#platform";
import { throwMpiError } from "../../core/errors.ts";
import { advanceTasks, type Condition, hasTasks, Operation } from "../../core/operation.ts";
import { services } from "../../core/runtime-services.ts";
import { IS_WAITING, threadActivity } from "../../core/thread-activity.ts";
import { formatWaitReason, threadWaitState, type WaitReason } from "../../core/wait-reason.ts";
import { armDoorbell, localDoorbell, recordProgress, threadState } from "../../shm/doorbell.ts";
import { JOB_AWAKE_THREADS, JOB_CORES, THREAD_DOORBELL_VALUE, THREAD_SLEEP_COUNT } from "../../shm/heap-layout.ts";
import { addWord, heapInt32, spinWhileEqual, storeWord, threadBlock, worldSize } from "../../shm/thread-heap.ts";
import { consumeWaitStateRequest } from "../../shm/thread-lifecycle.ts";
import { postedQueue } from "./messages/receive.ts";
import { hasPolledChannels, pollChannels, stopPollingChannels } from "./messages/receive-progress.ts";
import { hasUnpolledSends, resumeMatchedSends } from "./messages/rendezvous-send.ts";
import { findUnmatchedMessages } from "./messages/unmatched-messages.ts";

/** About one microsecond of polling. */
const BRIEF_SPIN_POLLS = 2500;
/** Spinning is limited by time and not by iterations, since the loop may be running in V8's interpreter. */
const SPIN_MS = 0.003;
const ITERATIONS_PER_CLOCK_READ = 32;
/**
 * Waking a sleeping thread costs tens of microseconds, so a thread keeps yielding for this long after its last
 * progress.
 */
const YIELD_PHASE_MS = 1;
/** With many threads per core, a single yield can exceed YIELD_PHASE_MS although the peers are about to respond. */
const MIN_YIELDS = 12;

/** The number of fast yields after which a thread no longer assumes that it shares its core. */
const SHARED_CORE_YIELDS = 4;
const MIGRATION_INTERVAL_MS = 2;
const MIN_YIELD_MS = 0.0001;

const coreCount = heapInt32[JOB_CORES];

let fastestYieldMs = 0.001;
let wasLastYieldSlow = false;
let sharedCoreCountdown = 0;
let nextMigrationMs = 0;

/** With more runnable threads than cores, spinning only prevents the awaited thread from running. */
function isOversubscribed(): boolean {
  return heapInt32[JOB_AWAKE_THREADS] > coreCount || sharedCoreCountdown !== 0;
}

/**
 * A slow yield means that another thread ran on this core. Two in a row indicate a shared core, which can happen even
 * with enough cores for the job, since other processes use them too.
 */
function recordYieldDuration(durationMs: number): void {
  if (durationMs < fastestYieldMs) fastestYieldMs = Math.max(durationMs, MIN_YIELD_MS);
  const isSlow = durationMs > 3 * fastestYieldMs;
  sharedCoreCountdown = isSlow && wasLastYieldSlow ? SHARED_CORE_YIELDS : Math.max(0, sharedCoreCountdown - 1);
  wasLastYieldSlow = isSlow;
}

/**
 * Sleeps briefly. The OS leaves two threads that yield to each other on one core, but moves a waking thread to an idle
 * one.
 */
function migrateToIdleCore(): void {
  if (performance.now() < nextMigrationMs) return;
  sleepMs(0.001);
  nextMigrationMs = performance.now() + MIGRATION_INTERVAL_MS;
}

/** Advances this thread's receives, sends and tasks as far as possible without blocking. */
export function progress(): void {
  if (postedQueue.count !== 0) pollChannels();
  if (hasUnpolledSends()) resumeMatchedSends();
  // A completed task may unblock one earlier in the list, so record progress to get another pass before sleeping.
  if (hasTasks() && advanceTasks()) recordProgress();
}

/** For calls that need no progress themselves. Costs almost nothing while the thread has no pending operation. */
export function progressIfPending(): void {
  if (postedQueue.count !== 0 || hasTasks() || hasUnpolledSends()) progress();
}

/** False if this thread has tasks to advance, or if another thread needs the core. */
export function maySpin(): boolean {
  return !hasTasks() && !isOversubscribed();
}

/**
 * Polls `word` while it equals `oldValue`, for about a microsecond if `maySpin()` and else once. Returns the last
 * value.
 */
export function spinBriefly(word: number, oldValue: number): number {
  return spinWhileEqual(word, oldValue, maySpin() ? BRIEF_SPIN_POLLS : 1);
}

export function yieldIfOversubscribed(): void {
  if (isOversubscribed()) yieldCore();
}

export function wait(condition: Condition): void {
  for (let iteration = 1, deadline = 0; ; iteration++) {
    progress();
    if (condition.isReady()) return;
    if (iteration === 1 && isOversubscribed()) break;
    if (iteration % ITERATIONS_PER_CLOCK_READ !== 0) continue;
    const now = performance.now();
    deadline ||= now + SPIN_MS;
    if (now > deadline) break;
  }
  threadActivity[IS_WAITING] = 1;
  while (!waitByYielding(condition) && !waitBySleeping(condition));
  threadActivity[IS_WAITING] = 0;
}

/**
 * Returns true once `condition` is ready, or false after YIELD_PHASE_MS without progress or if it cannot usefully
 * yield.
 */
function waitByYielding(condition: Condition): boolean {
  // The first yields are counted instead of timed, which avoids reading the clock.
  for (
    let yieldCount = 0;
    yieldCount < MIN_YIELDS && heapInt32[JOB_AWAKE_THREADS] > coreCount && yieldCore();
    yieldCount++
  ) {
    progress();
    if (condition.isReady()) return true;
  }
  if (sharedCoreCountdown !== 0 && heapInt32[JOB_AWAKE_THREADS] <= coreCount) migrateToIdleCore();
  let { progressCount } = threadState;
  let now = performance.now();
  for (let deadline = now + YIELD_PHASE_MS; ;) {
    const yielded = yieldCore();
    if (!yielded && isOversubscribed()) return false;
    const before = now;
    now = performance.now();
    if (yielded) recordYieldDuration(now - before);
    progress();
    if (condition.isReady()) return true;
    if (progressCount !== threadState.progressCount) deadline = performance.now() + YIELD_PHASE_MS;
    else if (now > deadline) return false;
    progressCount = threadState.progressCount;
  }
}

/**
 * Arms the doorbell, then polls once more, and returns the doorbell value to sleep on. A peer publishes its change
 * before it reads the doorbell, so either this poll sees the change or the peer sees the armed doorbell.
 */
function prepareToSleep(): number {
  const doorbellValue = armDoorbell();
  stopPollingChannels();
  progress();
  return doorbellValue;
}

/** Returns true once `condition` is ready, or false as soon as any operation makes progress. */
function waitBySleeping(condition: Condition): boolean {
  for (const { progressCount } = threadState; ;) {
    const doorbellValue = prepareToSleep();
    if (condition.isReady()) return true;
    if (progressCount !== threadState.progressCount || hasPolledChannels()) return false;
    if (consumeWaitStateRequest()) {
      if (condition === threadWaitState.eventLoopCondition) threadWaitState.reportFromAwait(reportWaitState);
      else reportWaitState(condition.getWaitReason());
      continue;
    }
    const timeoutSeconds = condition.getPollInterval?.() ?? Infinity;
    if (timeoutSeconds === Infinity) markBlocked(condition, doorbellValue);
    addWord(JOB_AWAKE_THREADS, -1);
    Atomics.wait(heapInt32, localDoorbell, doorbellValue, timeoutSeconds * 1000);
    addWord(JOB_AWAKE_THREADS, 1);
    storeWord(threadBlock + THREAD_DOORBELL_VALUE, 0);
  }
}

function reportWaitState(reason: WaitReason): void {
  services.reportWaitState(reason, findUnmatchedMessages());
}

/**
 * Records an indefinite sleep for the supervisor's deadlock detection. The sleep count is incremented before
 * `doorbellValue` is stored, so that two snapshots cannot mistake two sleeps for one. Throws ERR_DEADLOCK if the job
 * has no other thread.
 */
function markBlocked(condition: Condition, doorbellValue: number): void {
  if (worldSize === 1 && !threadState.isMultithreaded) {
    const reason = condition.getWaitReason();
    services.reportSelfDeadlock(reason);
    if (condition instanceof Operation) condition.cancel();
    throwMpiError("ERR_DEADLOCK", `waits for ${formatWaitReason(reason)}, but the job has no other rank or thread`);
  }
  addWord(threadBlock + THREAD_SLEEP_COUNT, 1);
  storeWord(threadBlock + THREAD_DOORBELL_VALUE, doorbellValue);
}

export function onWakeup(callback: () => void): void {
  const { progressCount } = threadState;
  const doorbellValue = prepareToSleep();
  if (consumeWaitStateRequest()) threadWaitState.reportFromAwait(reportWaitState);
  if (progressCount !== threadState.progressCount || hasPolledChannels()) {
    setImmediate(callback);
  } else if (doorbellValue !== threadWaitState.awaitedDoorbellValue) {
    threadWaitState.awaitedDoorbellValue = doorbellValue;
    void Promise.resolve(Atomics.waitAsync(heapInt32, localDoorbell, doorbellValue).value).then(() => {
      // A delayed notify for an earlier value can end this wait with the doorbell unchanged, so allow a new wait on it.
      if (threadWaitState.awaitedDoorbellValue === doorbellValue) threadWaitState.awaitedDoorbellValue = 0;
      callback();
    });
  }
}
