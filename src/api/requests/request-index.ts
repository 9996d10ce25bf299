// Lets `waitAny` and `waitSome` find the completed requests of a long array in amortized constant time each.
//
// The program may change the array between calls, and only reading all of it would show how. So the index is a cache:
// - An array index is checked against the array before it is returned.
// - Each call rereads the items that programs usually change: those that the last call returned, and appended ones.
// - The whole array is compared with a snapshot before the thread blocks indefinitely or finds no pending request.
// - The index is rebuilt periodically, so that a stream of completions cannot starve an item that it has not seen.

import { engine } from "../../core/engine.ts";
import { CompletionWatcher, isPositionRetained, openCompletionLog, readLoggedId } from "./completion-log.ts";
import {
  type Completions,
  checkRequest,
  createAnyReason,
  findRequestImpl,
  reportedUserCompletions,
  USER_POLL_INTERVAL_SECONDS,
} from "./completions.ts";
import { PersistentRequest } from "./persistent.ts";
import { RequestImpl } from "./request.ts";
import type { Completion } from "./types.ts";

/** Up to this length, and for this many calls on an array, scanning is cheaper than building an index. */
const MAX_SCANNED_LENGTH = 64;
const SCANNED_CALL_COUNT = 8;
/** A wait compares the array with the snapshot after this long per item, which is far longer than comparing takes. */
const COMPARE_DELAY_MS_PER_ITEM = 0.00025;
/** After a comparison has ended a wait, this many further waits compare without the delay. */
const UNDELAYED_WAIT_COUNT = 32;
/** `indexOf` finds an item that `splice` has moved about this many times faster than all moved items are reindexed. */
const MAX_SEARCH_COUNT = 1024;
/** In the snapshot, differs from every item. */
const UNKNOWN_ITEM = Symbol();

interface Entry {
  /** For a persistent request, its activation. */
  readonly request: Completion<unknown>;
  /** The array item through which `request` was last seen. */
  item: Completion<unknown>;
  /** Includes every index at which the snapshot has `request`. */
  indices: number[];
  isInReadyQueue: boolean;
  isInPendingStack: boolean;
}

function unwrapItem(item: unknown): unknown {
  return item instanceof PersistentRequest ? item.activation : item;
}

function isReported(request: Completion<unknown>): boolean {
  return request instanceof RequestImpl ? request.isReported : reportedUserCompletions.has(request);
}

/** The index of each long array, or the number of calls that have scanned it. */
const indexByArray = new WeakMap<Completions, RequestIndex | number>();

class RequestIndex {
  private readonly requests: Completions;
  private readonly initialLength: number;
  private readonly snapshot: unknown[] = [];
  /** The key is the id of a request's watcher, or a user-defined completion. */
  private readonly entries = new Map<number | object, Entry>();
  /** The entries that may be complete and unreported, in order of completion from `readyHead` on. */
  private readonly readyQueue: Entry[] = [];
  private readyHead = 0;
  /** Requests that were unreported when they were read. It shows cheaply that there is something to wait for. */
  private readonly pendingStack: Entry[] = [];
  private readonly pendingUserEntries = new Set<Entry>();
  private returnedIndices: readonly number[] = [];
  private readonly returnedEntries: Entry[] = [];
  private logPosition: number;
  private searchCount = 0;
  private undelayedWaitCount = 0;

  constructor(call: string, requests: Completions) {
    this.requests = requests;
    this.initialLength = requests.length;
    this.logPosition = openCompletionLog(requests.length);
    this.readChangedItems(call);
  }

  /** True once the calls since the index was built have amortized a rebuild, which also drops the removed requests. */
  get isExpired(): boolean {
    return this.readyHead + this.entries.size > 4 * Math.min(this.initialLength, this.requests.length);
  }

  private enqueueReady(entry: Entry): void {
    if (entry.isInReadyQueue) return;
    entry.isInReadyQueue = true;
    this.readyQueue.push(entry);
  }

  private pushPending(entry: Entry): void {
    if (entry.isInPendingStack) return;
    entry.isInPendingStack = true;
    this.pendingStack.push(entry);
  }

  /** Returns whether the array has the request of `entry` at `index`. If not, the snapshot no longer has it either. */
  private verifyIndex(entry: Entry, index: number): boolean {
    if (unwrapItem(this.requests[index]) === entry.request) return true;
    if (unwrapItem(this.snapshot[index]) === entry.request) this.snapshot[index] = UNKNOWN_ITEM;
    return false;
  }

  private readItem(call: string, index: number): void {
    const item = this.requests[index];
    checkRequest(call, item, index);
    const impl = findRequestImpl(call, item);
    if (impl) impl.watcher ??= new CompletionWatcher();
    const key = impl?.watcher?.id ?? item;
    let entry = this.entries.get(key);
    if (entry === undefined) {
      entry = { request: impl ?? item, item, indices: [index], isInReadyQueue: false, isInPendingStack: false };
      this.entries.set(key, entry);
    } else if (unwrapItem(this.snapshot[index]) !== entry.request) {
      const { indices } = entry;
      while (indices.length !== 0 && !this.verifyIndex(entry, indices[indices.length - 1])) indices.pop();
      if (indices.at(-1) !== index) indices.push(index);
      entry.item = item;
    }
    this.snapshot[index] = item;
    if (isReported(entry.request)) return;
    if (impl === undefined) {
      this.pendingUserEntries.add(entry);
    } else if (impl.operation?.done !== false) {
      this.enqueueReady(entry);
    } else {
      impl.watcher?.watch(impl.operation);
      this.pushPending(entry);
    }
  }

  private readChangedItems(call: string): void {
    const { requests, snapshot } = this;
    for (let index = 0, { length } = requests; index < length; index++) {
      if (index >= snapshot.length || requests[index] !== snapshot[index]) this.readItem(call, index);
    }
    this.searchCount = 0;
  }

  private readLikelyChanges(call: string): void {
    const { length } = this.requests;
    if (this.snapshot.length > length) this.snapshot.length = length;
    for (let index = this.snapshot.length; index < length; index++) this.readItem(call, index);
    for (const index of this.returnedIndices) if (index < length) this.readItem(call, index);
    this.returnedIndices = [];
    // If one of the returned requests failed, the others have not been reported.
    for (const entry of this.returnedEntries.splice(0)) if (!isReported(entry.request)) this.enqueueReady(entry);
  }

  private readCompletionLog(): void {
    if (!isPositionRetained(this.logPosition)) {
      this.logPosition = openCompletionLog(this.requests.length);
      for (const entry of this.entries.values()) if (entry.request instanceof RequestImpl) this.enqueueReady(entry);
    }
    for (let id = readLoggedId(this.logPosition); id !== 0; id = readLoggedId(++this.logPosition)) {
      const entry = this.entries.get(id);
      if (entry !== undefined) this.enqueueReady(entry);
    }
  }

  /** Updates `entry.indices` to match the array, and returns whether the array contains the request. */
  private locateEntry(call: string, entry: Entry): boolean {
    const isValid = (index: number): boolean => this.verifyIndex(entry, index);
    if (entry.indices.length !== 0 && entry.indices.every(isValid)) return true;
    if (entry.indices.length > 1 || ++this.searchCount > MAX_SEARCH_COUNT) {
      this.readChangedItems(call);
    } else {
      // Each `splice` since the array was last read has usually moved the item down by at most one.
      let index = this.requests.indexOf(entry.item, Math.max(0, (entry.indices[0] ?? 0) - MAX_SEARCH_COUNT));
      if (index < 0) index = this.requests.indexOf(entry.item);
      if (index >= 0) this.readItem(call, index);
    }
    entry.indices = entry.indices.filter(isValid);
    return entry.indices.length !== 0;
  }

  private pollUserCompletions(call: string): void {
    for (const entry of this.pendingUserEntries) {
      if (isReported(entry.request) || !this.locateEntry(call, entry)) this.pendingUserEntries.delete(entry);
      else if (!entry.isInReadyQueue && entry.request.test()) this.enqueueReady(entry);
    }
  }

  /** Appends to `completedIndices` from the ready queue, until it has `maxCount` indices or the queue is empty. */
  private dequeueCompleted(call: string, completedIndices: number[], maxCount: number): void {
    while (completedIndices.length < maxCount && this.readyHead < this.readyQueue.length) {
      const entry = this.readyQueue[this.readyHead];
      const { request } = entry;
      const isImpl = request instanceof RequestImpl;
      if (isImpl && request.operation?.done === false) {
        this.pushPending(entry);
      } else if (
        !isReported(request) &&
        this.locateEntry(call, entry) &&
        (isImpl ? request.isComplete() : request.test())
      ) {
        this.returnedEntries.push(entry);
        if (maxCount === 1) completedIndices.push(entry.indices.reduce((left, right) => Math.min(left, right)));
        else for (const index of entry.indices) completedIndices.push(index);
      }
      entry.isInReadyQueue = false;
      this.readyHead++;
    }
  }

  private collectCompleted(call: string, completedIndices: number[], maxCount: number): boolean {
    this.readCompletionLog();
    this.dequeueCompleted(call, completedIndices, maxCount);
    if (completedIndices.length < maxCount && this.pendingUserEntries.size !== 0) {
      this.pollUserCompletions(call);
      this.readCompletionLog();
      this.dequeueCompleted(call, completedIndices, maxCount);
    }
    return completedIndices.length !== 0;
  }

  /** Returns an unreported request. If `isSnapshotCurrent`, it is one that is in the array. */
  private findPendingRequest(isSnapshotCurrent: boolean): RequestImpl<unknown> | undefined {
    for (let entry = this.pendingStack.at(-1); entry !== undefined; entry = this.pendingStack.at(-1)) {
      const request = entry.request as RequestImpl<unknown>;
      const isInArray = !isSnapshotCurrent || entry.indices.some((index) => this.verifyIndex(entry, index));
      if (!request.isReported && isInArray) return request;
      entry.isInPendingStack = false;
      this.pendingStack.pop();
    }
    return undefined;
  }

  /**
   * Blocks, and returns the ascending indices of up to `maxCount` completed, unreported requests. Returns undefined if
   * the index has no pending request, in which case the caller must scan the array.
   */
  waitForCompleted(call: string, maxCount: number): number[] | undefined {
    const completedIndices: number[] = [];
    try {
      this.readLikelyChanges(call);
      // `waitAny` needs no progress while it has a request to return, and MPI_Testsome visits every pending request.
      if (maxCount !== 1 || !this.collectCompleted(call, completedIndices, maxCount)) {
        engine.progress();
        if (!this.collectCompleted(call, completedIndices, maxCount)) this.block(call, completedIndices, maxCount);
      }
    } catch (error) {
      // Requests may have left the ready queue without being reported.
      indexByArray.delete(this.requests);
      throw error;
    }
    if (completedIndices.length === 0) {
      indexByArray.delete(this.requests);
      return undefined;
    }
    const sortedIndices =
      completedIndices.length === 1
        ? completedIndices
        : [...new Set(completedIndices)].sort((left, right) => left - right);
    // A copy, because the program may change the array that `waitSome` returns.
    this.returnedIndices = sortedIndices.slice();
    return sortedIndices;
  }

  /** Returns once `completedIndices` is not empty or the index has no pending request. */
  private block(call: string, completedIndices: number[], maxCount: number): void {
    const delayMs = this.undelayedWaitCount === 0 ? COMPARE_DELAY_MS_PER_ITEM * this.requests.length : 0;
    if (this.undelayedWaitCount !== 0) this.undelayedWaitCount--;
    const compareTime = performance.now() + delayMs;
    let isCompared = false;
    const hasPending = (): boolean => this.pendingUserEntries.size !== 0 || !!this.findPendingRequest(isCompared);
    const isReady = (): boolean => {
      if (this.collectCompleted(call, completedIndices, maxCount)) return true;
      if (isCompared) return !hasPending();
      if (hasPending() && performance.now() < compareTime) return false;
      this.readChangedItems(call);
      isCompared = true;
      if (!this.collectCompleted(call, completedIndices, maxCount)) return !hasPending();
      this.undelayedWaitCount = UNDELAYED_WAIT_COUNT;
      return true;
    };
    if (isReady()) return;
    engine.wait({
      isReady,
      getWaitReason: () => createAnyReason(this.findPendingRequest(isCompared)?.operation),
      getPollInterval: () =>
        Math.min(
          this.pendingUserEntries.size === 0 ? Infinity : USER_POLL_INTERVAL_SECONDS,
          isCompared ? Infinity : Math.max(0, compareTime - performance.now()) / 1000,
        ),
    });
  }
}

function findLongArrayIndex(call: string, requests: Completions): RequestIndex | undefined {
  const state = indexByArray.get(requests) ?? 0;
  if (typeof state === "number" && state < SCANNED_CALL_COUNT) {
    indexByArray.set(requests, state + 1);
    return undefined;
  }
  if (typeof state !== "number" && !state.isExpired) return state;
  const requestIndex = new RequestIndex(call, requests);
  indexByArray.set(requests, requestIndex);
  return requestIndex;
}

/** Returns undefined if this call should scan `requests`, which need not be valid. */
export function findRequestIndex(call: string, requests: Completions): RequestIndex | undefined {
  return Array.isArray(requests) && requests.length > MAX_SCANNED_LENGTH
    ? findLongArrayIndex(call, requests)
    : undefined;
}
