// The items of a request array: requests, persistent requests and user-defined completions.

import { formatValue, throwMpiError } from "../../core/errors.ts";
import type { Operation } from "../../core/operation.ts";
import type { WaitReason } from "../../core/wait-reason.ts";
import { PersistentRequest } from "./persistent.ts";
import { RequestImpl } from "./request.ts";
import type { Completion } from "./types.ts";

export type Completions = readonly Completion<unknown>[];

/** No wakeup signals that a user-defined completion has completed, so it is polled at this interval. */
export const USER_POLL_INTERVAL_SECONDS = 0.001;
export const reportedUserCompletions = new WeakSet<object>();

export function checkRequest(call: string, request: Completion<unknown>, index: number): void {
  if (typeof request?.wait !== "function" || typeof request.test !== "function")
    throwMpiError("ERR_REQUEST", `${call}: requests[${index}] must be a request, but is ${formatValue(request)}`);
}

/** Returns undefined for a user-defined completion. */
export function findRequestImpl(call: string, request: Completion<unknown>): RequestImpl<unknown> | undefined {
  return request instanceof RequestImpl
    ? request
    : request instanceof PersistentRequest
      ? request.getThreadActivation(call)
      : undefined;
}

/** Describes a wait for any of several requests, of which `operation` belongs to one. */
export function createAnyReason(operation: Operation | undefined): WaitReason {
  return { type: "any", reasons: operation ? [operation.getWaitReason()] : [], hasMore: true };
}
