// The hooks that instrumented modules call for `array[index]`. Each site (source location) caches the arrays that it accessed last.

import { getElementType, type Numbers } from "../../../core/element-types.ts";
import { POLL, STORE } from "../events.ts";
import { AccessTable, flushAccesses, logAccess, RunTracker } from "./access-table.ts";
import { findBufferId, findFreedBufferId, getByteOffset, getLength, getStorage } from "./buffers.ts";

/** An access table covers whole pages of this many elements, so that the subarrays of one array share a few tables. */
const PAGE_LENGTH = 1 << 14;
const MAX_TABLE_LENGTH = 1 << 28;
const MAX_TABLES_PER_BUFFER = 256;

const NO_TRACKER = new RunTracker({});
// By site: the trackers of the latest array and of the previous one, because loops often swap two arrays.
const trackers: RunTracker[] = Array.from({ length: 1024 }, () => NO_TRACKER);
const previousTrackers = [...trackers];
const tablesByBuffer = new WeakMap<ArrayBufferLike, Map<number, AccessTable>>();
/** The sites that may have cached an array of an untracked buffer. */
const untrackedSites = new Set<number>();

export function invalidateUntrackedSites(): void {
  for (const site of untrackedSites) trackers[site] = previousTrackers[site] = NO_TRACKER;
  untrackedSites.clear();
}

export function invalidateAllSites(): void {
  trackers.fill(NO_TRACKER);
  previousTrackers.fill(NO_TRACKER);
}

/** Returns undefined if `array` has a buffer id, and is freed or longer than MAX_TABLE_LENGTH. */
function createTracker(site: number, accessType: number, array: Numbers, elementSize: number): RunTracker | undefined {
  const bufferId = findBufferId(array);
  if (bufferId === undefined) {
    untrackedSites.add(site);
    return new RunTracker(array);
  }
  const buffer = getStorage(array);
  const arrayStart = getByteOffset(array) / elementSize;
  const length = getLength(array);
  if (length > MAX_TABLE_LENGTH || findFreedBufferId(array) !== undefined) return undefined;
  const firstPage = Math.floor(arrayStart / PAGE_LENGTH);
  const pageCount = Math.ceil((arrayStart + length) / PAGE_LENGTH) - firstPage;
  const tableStart = firstPage * PAGE_LENGTH;
  // Packs the four values into one number. `accessType` is LOAD or STORE.
  const key = ((firstPage * 2 * PAGE_LENGTH + pageCount) * 16 + elementSize) * 2 + accessType;
  const tables = tablesByBuffer.getOrInsertComputed(buffer, () => new Map());
  let table = tables.get(key);
  if (table === undefined || table.sites.length < arrayStart - tableStart + length) {
    if (tables.size === MAX_TABLES_PER_BUFFER) tables.clear();
    const tableLength = Math.min(pageCount * PAGE_LENGTH, Math.floor(buffer.byteLength / elementSize) - tableStart);
    table = new AccessTable(accessType, bufferId, tableStart * elementSize, elementSize, tableLength);
    tables.set(key, table);
  }
  return new RunTracker(array, table, site, arrayStart - tableStart, length);
}

/** Logs an access to the elements in [start, end), bypassing the tables. Ignores anything but a tracked typed array. */
export function logElementRange(site: number, accessType: number, array: unknown, start: number, end: number): void {
  const elementSize = getElementType(array)?.size;
  const bufferId = elementSize && findBufferId(array as Numbers);
  if (elementSize === undefined || bufferId === undefined) return;
  const freedBufferId = findFreedBufferId(array as Numbers);
  if (freedBufferId !== undefined) logAccess(site, accessType, freedBufferId, 0, 1);
  const byteOffset = getByteOffset(array as Numbers);
  const clampedEnd = Math.min(end, getLength(array as Numbers));
  if (start >= 0 && start < clampedEnd)
    logAccess(site, accessType, bufferId, byteOffset + start * elementSize, byteOffset + clampedEnd * elementSize);
}

function logElement(site: number, accessType: number, array: unknown, index: unknown): void {
  if (Number.isInteger(index)) logElementRange(site, accessType, array, index as number, (index as number) + 1);
}

/** The slow path of `recordAccess`, for an array other than the latest one of `site`. */
function recordUncachedAccess(site: number, accessType: number, array: object | null, index: number): void {
  while (trackers.length <= site) previousTrackers[trackers.push(NO_TRACKER) - 1] = NO_TRACKER;
  const elementSize = getElementType(array)?.size;
  let tracker: RunTracker | undefined = previousTrackers[site];
  if (tracker.array !== array)
    tracker = elementSize ? createTracker(site, accessType, array as Numbers, elementSize) : new RunTracker(array);
  if (tracker === undefined) {
    logElement(site, accessType, array, index);
    return;
  }
  previousTrackers[site] = trackers[site];
  trackers[site] = tracker;
  if (tracker.isTracked) tracker.beginRun(index);
}

/**
 * Returns `index`. This function must stay small enough for V8 to inline it many times in one loop. All sites share its
 * type feedback, so the `typeof` tests keep the program's strings from making the comparisons polymorphic.
 */
export function recordAccess<K>(site: number, accessType: number, array: unknown, index: K): K {
  if (typeof index === "number" && typeof array === "object") {
    const tracker = trackers[site] ?? NO_TRACKER;
    if (tracker.array !== array) recordUncachedAccess(site, accessType, array, index);
    else if (!tracker.isTracked) return index;
    else if (tracker.runEnd === index) tracker.runEnd = index + 1;
    else tracker.beginRun(index);
  }
  return index;
}

/** Returns the number of iterations of a loop that counts up by 1 from `first` to `limit`. */
export function countIterations(first: unknown, limit: unknown, isInclusive: boolean): number {
  if (typeof first !== "number" || typeof limit !== "number") return 0;
  return isInclusive ? Math.floor(limit - first) + 1 : Math.ceil(limit - first);
}

/** Called before a loop that will access `count` consecutive elements from index `first`. */
export function recordLoopAccesses(
  site: number,
  accessType: number,
  array: unknown,
  first: unknown,
  count: number,
): void {
  if (typeof first !== "number" || typeof array !== "object") return;
  const start = first < 0 ? 0 : first;
  if (first + count <= start) return;
  recordAccess(site, accessType, array, start);
  const tracker = trackers[site];
  if (tracker.array !== array) logElementRange(site, accessType, array, start, first + count);
  else if (tracker.isTracked) tracker.extendRun(start, first + count);
}

/** For a store whose right-hand side contains a call, which must be logged before the store. Returns `value`. */
export function recordStoreAfterValue<V>(site: number, array: unknown, index: unknown, value: V): V {
  recordAccess(site, STORE, array, index);
  return value;
}

/** Returns `index`. The event is committed by the next API call, and therefore after the load has executed. */
export function recordPoll<K>(site: number, array: unknown, index: K): K {
  flushAccesses();
  logElement(site, POLL, array, index);
  return index;
}
