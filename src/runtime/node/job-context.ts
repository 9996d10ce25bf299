// Tracks which job of a pool the running code belongs to, so that an error is attributed to the job that caused it.

import { AsyncLocalStorage, createHook, executionAsyncResource } from "node:async_hooks";
import { getThreadSingleton } from "#platform";

export const jobContext = getThreadSingleton("jobContext", () => ({
  /** The number of the job that started the running code. Empty outside a pool. */
  jobNumbers: new AsyncLocalStorage<number | undefined>(),
  /** The number of the job whose invocation this thread is running. */
  runningJobNumber: undefined as number | undefined,
  /** The number of the latest job that this thread has started. */
  latestJobNumber: undefined as number | undefined,
}));

/** The async resource types whose callbacks belong to the job that created them: timers and one-shot requests. */
const JOB_SCOPED_TYPE_PATTERN =
  /^(Timeout|Immediate|TickObject|Microtask)$|REQ|(CONNECT|WRITE|SEND|SHUTDOWN|QUERY)WRAP/;

/**
 * Node runs a handle's callbacks in the context that created the handle, but later jobs may use a socket or a port too.
 * This hook runs them in the context of the latest job instead.
 */
export function bindHandlesToLatestJob(): void {
  const handles = new WeakSet<object>();
  createHook({
    init(_asyncId, type, _triggerAsyncId, resource) {
      if (!JOB_SCOPED_TYPE_PATTERN.test(type)) handles.add(resource);
    },
    before() {
      if (handles.has(executionAsyncResource())) jobContext.jobNumbers.enterWith(jobContext.latestJobNumber);
    },
    trackPromises: false,
  }).enable();
}

/** Returns the number of the job that the running code belongs to, if that job has returned on this thread. */
export function findFinishedJobNumber(): number | undefined {
  const jobNumber = jobContext.jobNumbers.getStore();
  return jobNumber === jobContext.runningJobNumber ? undefined : jobNumber;
}
