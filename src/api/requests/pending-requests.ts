// Tracks this thread's pending requests that have buffers, so that their memory is not freed. A request only enters a
// list, and `free` indexes the list by allocation. Memory that other threads can free is also pinned in a shared counter.

import { engine } from "../../core/engine.ts";
import { type Data, getArray } from "../../core/layout.ts";
import type { Operation } from "../../core/operation.ts";
import { findMapping, type Mapping, mappingState } from "../../core/shared-memory.ts";

export const NOT_TRACKED = -1;
const INDEXED = -2;
const MIN_PRUNE_COUNT = 1024;

export interface TrackedRequest {
  readonly call: string;
  readonly operation: Operation | undefined;
  /** The index in `unindexedRequests`, INDEXED or NOT_TRACKED. */
  trackingIndex: number;
  /** The mappings of the buffers, once they have been examined. Those from `alloc` are pinned. */
  mappings: Mapping[] | undefined;
  getBuffers(): readonly Data[];
  /** Whether the request is from `isend` or `issend`, which a program need not wait for. */
  readonly isSend: boolean;
  /** Returns true, and ignores the buffers from now on, for a completed send. */
  tryReleaseBuffers(): boolean;
}

/** The first `unindexedCount` entries are in use. `push` and `pop` would reallocate the array whenever it empties. */
const unindexedRequests: (TrackedRequest | undefined)[] = [];
let unindexedCount = 0;
const indexedRequests = new Set<TrackedRequest>();
const indexedSends = new Set<TrackedRequest>();
const requestsByAllocation = new Map<number, Set<TrackedRequest>>();
let pruneCount = MIN_PRUNE_COUNT;

function examineBuffers(request: TrackedRequest): Mapping[] {
  if (request.mappings !== undefined) return request.mappings;
  request.mappings = [];
  for (const data of request.getBuffers()) {
    const mapping = findMapping(getArray(data));
    if (mapping) request.mappings.push(mapping);
    if (mapping?.isFreeable) mapping.addPins(1);
  }
  return request.mappings;
}

/** Called when the operation of `request` has started. */
export function trackRequest(request: TrackedRequest): void {
  if (!mappingState.hasMappings) return;
  if (unindexedCount >= pruneCount) pruneRequests();
  request.trackingIndex = unindexedCount;
  unindexedRequests[unindexedCount++] = request;
  if (mappingState.hasSharedAllocArrays) examineBuffers(request);
}

export function untrackRequest(request: TrackedRequest): void {
  const { trackingIndex, mappings } = request;
  request.trackingIndex = NOT_TRACKED;
  if (trackingIndex >= 0) {
    const last = unindexedRequests[--unindexedCount] as TrackedRequest;
    unindexedRequests[unindexedCount] = undefined;
    if (last !== request) {
      unindexedRequests[trackingIndex] = last;
      last.trackingIndex = trackingIndex;
    }
  }
  if (mappings !== undefined) releaseMappings(request, mappings, trackingIndex === INDEXED);
}

function releaseMappings(request: TrackedRequest, mappings: Mapping[], isIndexed: boolean): void {
  request.mappings = undefined;
  for (const mapping of mappings) if (mapping.isFreeable) mapping.addPins(-1);
  if (!isIndexed) return;
  indexedRequests.delete(request);
  indexedSends.delete(request);
  for (const { allocationId } of mappings) {
    const requests = requestsByAllocation.get(allocationId);
    if (requests?.delete(request) && requests.size === 0) requestsByAllocation.delete(allocationId);
  }
}

function listUnindexedRequests(): TrackedRequest[] {
  return unindexedRequests.slice(0, unindexedCount) as TrackedRequest[];
}

/** Bounds the tracking in a program that drops its requests. A completed operation does not access its buffers. */
function pruneRequests(): void {
  for (const request of [...listUnindexedRequests(), ...indexedRequests])
    if (request.operation?.done) untrackRequest(request);
  pruneCount = MIN_PRUNE_COUNT + 2 * unindexedCount + indexedRequests.size;
}

function indexRequests(): void {
  if (indexedRequests.size >= 2 * pruneCount) pruneRequests();
  const requests = listUnindexedRequests();
  unindexedRequests.length = unindexedCount = 0;
  for (const request of requests) {
    request.trackingIndex = INDEXED;
    indexedRequests.add(request);
    if (request.isSend) indexedSends.add(request);
    for (const { allocationId } of examineBuffers(request))
      requestsByAllocation.getOrInsertComputed(allocationId, () => new Set()).add(request);
  }
}

/** Makes the pins match the pending requests. Called before another thread gets to run with this thread's arrays. */
export function updatePins(): void {
  if (!mappingState.hasSharedAllocArrays) return;
  indexRequests();
  if (indexedSends.size !== 0) engine.progress();
  for (const request of indexedSends) if (request.tryReleaseBuffers()) untrackRequest(request);
}

/** Returns the call that started a pending request of this thread on the allocation `allocationId`, if there is one. */
export function findPendingRequest(allocationId: number): string | undefined {
  indexRequests();
  if (requestsByAllocation.has(allocationId)) engine.progress();
  for (const request of requestsByAllocation.get(allocationId) ?? []) {
    if (!request.tryReleaseBuffers()) return request.call;
    untrackRequest(request);
  }
  return undefined;
}
