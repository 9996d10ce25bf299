// `waitAll`, `waitAny`, `waitSome` and `testAll`. Besides requests, they accept user-defined completions: any object
// with `wait` and `test` methods.

import { engine } from "../../core/engine.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import { pendingError } from "../../core/pending-error.ts";
import {
  type Completions,
  checkRequest,
  createAnyReason,
  findRequestImpl,
  reportedUserCompletions,
  USER_POLL_INTERVAL_SECONDS,
} from "./completions.ts";
import type { RequestImpl } from "./request.ts";
import { findRequestIndex } from "./request-index.ts";

function checkRequests(call: string, requests: Completions): void {
  if (!Array.isArray(requests))
    throwMpiError("ERR_REQUEST", `${call}: requests must be an array of requests, but is ${formatValue(requests)}`);
  for (let index = 0; index < requests.length; index++) checkRequest(call, requests[index], index);
}

/** Waits for every request even if some fail, and then throws the first error. */
export function waitAll(requests: Completions): void {
  checkRequests("waitAll", requests);
  let firstError: { error: unknown } | undefined;
  for (let index = 0; index < requests.length; index++) {
    try {
      requests[index].wait();
    } catch (error) {
      firstError ??= { error };
      // If this failure makes the remaining requests deadlock, the deadlock report includes it as the cause.
      pendingError.inWaitAll = firstError;
    }
  }
  if (firstError === undefined) return;
  pendingError.inWaitAll = undefined;
  throw firstError.error;
}

export function testAll(requests: Completions): boolean {
  checkRequests("testAll", requests);
  engine.progress();
  const areAllComplete = requests.every(
    (request) => findRequestImpl("testAll", request)?.isComplete() ?? request.test(),
  );
  if (!areAllComplete) engine.yieldIfOversubscribed();
  return areAllComplete;
}

/**
 * Blocks, and returns the indices of up to `maxCount` completed requests that no wait has reported. Returns an empty
 * array if all have been reported.
 */
function waitByScanning(call: string, requests: Completions, maxCount: number): number[] {
  checkRequests(call, requests);
  const completedIndices: number[] = [];
  let firstPending: RequestImpl<unknown> | undefined;
  let hasPendingUserCompletion = false;
  const isReady = (): boolean => {
    firstPending = undefined;
    hasPendingUserCompletion = false;
    for (let index = 0; index < requests.length && completedIndices.length < maxCount; index++) {
      const request = requests[index];
      const impl = findRequestImpl(call, request);
      if (impl ? impl.isReported : reportedUserCompletions.has(request)) continue;
      if (impl ? impl.isComplete() : request.test()) completedIndices.push(index);
      else if (impl) firstPending ??= impl;
      else hasPendingUserCompletion = true;
    }
    return completedIndices.length !== 0 || !(firstPending || hasPendingUserCompletion);
  };
  engine.progress();
  if (!isReady()) {
    engine.wait({
      isReady,
      getWaitReason: () => createAnyReason(firstPending?.operation),
      getPollInterval: () => (hasPendingUserCompletion ? USER_POLL_INTERVAL_SECONDS : Infinity),
    });
  }
  return completedIndices;
}

/** Like `waitByScanning`, but also reports the requests, and uses an index for a long array. */
function waitForUnreported(call: string, requests: Completions, maxCount: number): number[] {
  const completedIndices =
    findRequestIndex(call, requests)?.waitForCompleted(call, maxCount) ?? waitByScanning(call, requests, maxCount);
  // If a request failed, only it is reported: the throw would lose the indices of the successful ones.
  const failedIndex = completedIndices.find((index) => findRequestImpl(call, requests[index])?.hasFailed);
  for (const index of failedIndex === undefined ? completedIndices : [failedIndex]) {
    if (!findRequestImpl(call, requests[index])) reportedUserCompletions.add(requests[index]);
    requests[index].wait();
  }
  return completedIndices;
}

export function waitAny(requests: Completions): number {
  return waitForUnreported("waitAny", requests, 1)[0] ?? -1;
}

export function waitSome(requests: Completions): number[] {
  return waitForUnreported("waitSome", requests, Infinity);
}
