// The per-window state that a rank's threads share on the heap, and the process's linked list of live windows. A
// `stateIndex` is the index of that state in `heapInt32`.

import { freeBlock, heap, heapFloat64, heapInt32 } from "../../../shm/thread-heap.ts";
import { adjustProgressCount, notifyProgressThread, processLocks, processState } from "../native.ts";
import { FIRST_WINDOW, LIBRARY_LOCK, WINDOWS_LOCK } from "../process-info.ts";

// Offsets in 64-bit words.
/** The window id, which is the same on all ranks. It becomes 0 when the window is freed. */
const ID = 0;
const COMM = 1;
const DATA = 2;
const CONTROL = 3;
// Offsets in 32-bit words.
const NEXT = 8;
const BYTES = 9;
/** The spinlock with which `WindowCalls` serializes the rank's threads. */
export const CALL_LOCK = 10;
/** The rank's own counts of posts, starts and consumed notifications; see shm/sync-counters.ts. */
export const SYNC_COUNTS = 12;

export interface WindowHandles {
  readonly id: number;
  /** A private duplicate of the communicator on which the window was created. */
  readonly comm: number;
  readonly data: number;
  readonly control: number;
}

export function withWindowsLock<T>(criticalSection: () => T): T {
  return processLocks.withLock(WINDOWS_LOCK, criticalSection);
}

function listWindows(): number[] {
  const stateIndices: number[] = [];
  for (let stateIndex = processState[FIRST_WINDOW]; stateIndex !== 0; stateIndex = heapInt32[stateIndex + NEXT])
    stateIndices.push(stateIndex);
  return stateIndices;
}

/**
 * Allocates a window's state, adds it to the list, and returns its index. The progress thread polls until it is freed.
 */
export function createWindowState({ id, comm, data, control }: WindowHandles, syncCounterCount: number): number {
  const bytes = 4 * (SYNC_COUNTS + syncCounterCount);
  const stateIndex = heap.allocateZeroed(bytes);
  heapFloat64.set([id, comm, data, control], stateIndex / 2 + ID);
  heapInt32[stateIndex + BYTES] = bytes;
  withWindowsLock(() => {
    heapInt32[stateIndex + NEXT] = processState[FIRST_WINDOW];
    processState[FIRST_WINDOW] = stateIndex;
  });
  adjustProgressCount(1);
  return stateIndex;
}

export function getWindowHandles(stateIndex: number): WindowHandles {
  const float64Index = stateIndex / 2;
  return {
    id: heapFloat64[float64Index + ID],
    comm: heapFloat64[float64Index + COMM],
    data: heapFloat64[float64Index + DATA],
    control: heapFloat64[float64Index + CONTROL],
  };
}

export function isWindowLive(stateIndex: number, id: number): boolean {
  return heapFloat64[stateIndex / 2 + ID] === id;
}

/** Makes the progress thread watch the progress-request counter at `address` until the window is freed. */
export function registerProgressCounter(address: number, stateIndex: number): void {
  notifyProgressThread({
    type: "registerCounter",
    counter: { address, windowId: getWindowHandles(stateIndex).id, windowIdIndex: stateIndex / 2 + ID },
  });
}

/** Must precede MPI_Win_free, because the progress thread reads the control window's memory until the id is cleared. */
export function freeWindowState(stateIndex: number): void {
  processLocks.acquire(LIBRARY_LOCK);
  heapFloat64[stateIndex / 2 + ID] = 0;
  processLocks.release(LIBRARY_LOCK);
  withWindowsLock(() => {
    const previous = listWindows().find((other) => heapInt32[other + NEXT] === stateIndex);
    if (previous === undefined) processState[FIRST_WINDOW] = heapInt32[stateIndex + NEXT];
    else heapInt32[previous + NEXT] = heapInt32[stateIndex + NEXT];
  });
  freeBlock(stateIndex, heapInt32[stateIndex + BYTES]);
  adjustProgressCount(-1);
}

/** Returns the state index of every live window, sorted by window id so that all ranks free them in the same order. */
export function getLiveWindows(): number[] {
  return withWindowsLock(listWindows).sort((a, b) => getWindowHandles(a).id - getWindowHandles(b).id);
}

/** Calls `visit` for each window of the process. No thread frees a window meanwhile. */
export function forEachLiveWindow(visit: (stateIndex: number) => void): void {
  withWindowsLock(() => listWindows().forEach(visit));
}
