// Logs the lifetime of operations and their accesses to local buffers.

import { type Data, getArray } from "../../../core/layout.ts";
import { addCompletionCallback, currentCall } from "../../interceptors/calls.ts";
import type { BUFFER_READ, BUFFER_WRITE, LOAD, STORE } from "../events.ts";
import { flushAccesses, logAccess } from "./access-table.ts";
import { findBufferId, forEachByteRange, trackBuffer } from "./buffers.ts";
import { generateId, log } from "./log.ts";

/** Logs an operation that ends when the program observes the completion of the current call or of its request. */
export function beginRequest(): number {
  const requestId = generateId();
  log.beginRequest(requestId);
  addCompletionCallback(() => endRequest(requestId));
  return requestId;
}

export function endRequest(requestId: number, hasMultipleObservers = 0): void {
  flushAccesses();
  log.endRequest(requestId, hasMultipleObservers);
}

/** Logs an access that lasts until the request `requestId` ends. */
export function logPendingAccess(
  requestId: number,
  accessType: typeof BUFFER_READ | typeof BUFFER_WRITE,
  data: Data,
  offset: number,
  count: number,
): void {
  if (count === 0) return;
  log.beginBufferAccess(requestId, accessType, trackBuffer(data));
  forEachByteRange(data, offset, count, log.addAccessRange);
}

/** Logs a blocking call's use of a buffer as a local access: a load when the call begins, or a store when it ends. */
export function logBlockingAccess(
  accessType: typeof LOAD | typeof STORE,
  data: Data,
  offset: number,
  count: number,
): void {
  const bufferId = count === 0 ? undefined : findBufferId(getArray(data));
  if (bufferId === undefined) return;
  forEachByteRange(data, offset, count, (start, end) => logAccess(currentCall.site, accessType, bufferId, start, end));
  flushAccesses();
}
