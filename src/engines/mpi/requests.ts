// This thread's pending MPI requests. Their handles are contiguous, so that one MPI_Testsome call tests them all.

import { Operation } from "../../core/operation.ts";
import { recordProgress } from "../../shm/doorbell.ts";
import { getAddress } from "./binding.ts";
import { abi, adjustProgressCount, binding, MPI, mpi } from "./native.ts";
import { flag, flagAddress, STATUS_ERROR, STATUS_WORDS, status, statusAddress } from "./status.ts";

const { Test, Testsome } = mpi;
const HANDLE_WORDS = abi.handleBytes / 4;

class RequestTable {
  readonly handles: Int32Array;
  readonly indices: Int32Array;
  readonly statuses: Int32Array;
  readonly address: number;
  readonly indicesAddress: number;
  readonly statusesAddress: number;
  readonly capacity: number;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.handles = new Int32Array(capacity * HANDLE_WORDS);
    this.indices = new Int32Array(capacity);
    this.statuses = new Int32Array(capacity * STATUS_WORDS);
    this.address = getAddress(this.handles);
    this.indicesAddress = getAddress(this.indices);
    this.statusesAddress = getAddress(this.statuses);
  }
}

let table = new RequestTable(256);
/** Whether this thread has incremented PROGRESS_COUNT for its pending requests. */
let isBackgroundProgressEnabled = false;
export const pendingRequests: Request[] = [];

/** Returns the address to pass as the next call's MPI_Request argument. `Request.track` must follow that call. */
export function getNextRequestAddress(): number {
  if (pendingRequests.length === table.capacity) {
    // Complete what has finished before growing the table, or sends that are never waited for would accumulate.
    testPendingRequests();
    const { handles, capacity } = table;
    if (pendingRequests.length > capacity / 2) table = new RequestTable(2 * capacity);
    table.handles.set(handles);
  }
  return table.address + pendingRequests.length * abi.handleBytes;
}

/** Returns the request handle that the library wrote to `getNextRequestAddress()`. */
export function getNextRequestHandle(): number {
  return binding.readHandle(table.handles, pendingRequests.length * HANDLE_WORDS);
}

/** Must be called before returning to the program, so that the progress thread advances any requests still pending. */
export function enableBackgroundProgress(): void {
  if (isBackgroundProgressEnabled || pendingRequests.length === 0) return;
  isBackgroundProgressEnabled = true;
  adjustProgressCount(1);
}

export class Request extends Operation {
  /** The index of this request in `pendingRequests`, or -1. */
  tableIndex = -1;

  /** Registers this request as pending, or fails it. `code` is the return code of the MPI call that started it. */
  track(code: number): this {
    if (code === 0) this.tableIndex = pendingRequests.push(this) - 1;
    else this.completeWithStatus(code, status, 0);
    return this;
  }

  get address(): number {
    return table.address + this.tableIndex * abi.handleBytes;
  }

  /** Tests only this request, at a cost independent of the number of pending requests. Returns whether it completed. */
  poll(): boolean {
    const code = Test(this.address, flagAddress, statusAddress);
    if (code === 0 && flag[0] === 0) return false;
    this.untrack();
    this.completeWithStatus(code, status, 0);
    return true;
  }

  untrack(): void {
    const last = pendingRequests.pop() as Request;
    if (last !== this) {
      const { handles } = table;
      for (let word = 0; word < HANDLE_WORDS; word++) {
        handles[this.tableIndex * HANDLE_WORDS + word] = handles[last.tableIndex * HANDLE_WORDS + word];
      }
      last.tableIndex = this.tableIndex;
      pendingRequests[this.tableIndex] = last;
    }
    this.tableIndex = -1;
    if (isBackgroundProgressEnabled && pendingRequests.length === 0) {
      isBackgroundProgressEnabled = false;
      adjustProgressCount(-1);
    }
  }

  /** Completes the operation with the MPI return code `code`. Its MPI_Status starts at `statuses[statusOffset]`. */
  completeWithStatus(code: number, _statuses: Int32Array, _statusOffset: number): void {
    this.complete(code === 0 ? undefined : binding.createFailure(code));
  }
}

const completedRequests: Request[] = [];

/** The number of requests on each side of the last completed one that `pollPendingRequests` tests. */
const NEIGHBOR_COUNT = 32;
const MAX_FULLY_POLLED_COUNT = 256;
/** The interval between tests of all requests, per request. It is several times as long as such a test takes. */
const FULL_TEST_INTERVAL_MS_PER_REQUEST = 0.0002;
let lastCompletedIndex = 0;
/** Whether the last two completions were neighbors in the table. */
let isCompletionSequential = false;
let nextFullTestTime = 0;

/**
 * Like `testPendingRequests`, but may find a completion only in a later call. MPI_Testsome visits every request that it
 * is given, so while many requests complete in sequence, most calls test only the neighbors of the last completed one.
 */
export function pollPendingRequests(): void {
  const { length } = pendingRequests;
  if (length <= MAX_FULLY_POLLED_COUNT || !isCompletionSequential) {
    testPendingRequests();
  } else if (performance.now() < nextFullTestTime) {
    const center = Math.min(lastCompletedIndex, length - 1);
    testPendingRequests(Math.max(0, center - NEIGHBOR_COUNT), Math.min(length, center + NEIGHBOR_COUNT));
  } else {
    testPendingRequests();
    nextFullTestTime = performance.now() + FULL_TEST_INTERVAL_MS_PER_REQUEST * length;
  }
}

/** Tests the requests with table indices from `start` to `end`, exclusive. */
export function testPendingRequests(start = 0, end = pendingRequests.length): void {
  const { address, indices, indicesAddress, statuses, statusesAddress } = table;
  flag[0] = MPI.UNDEFINED;
  const code = Testsome(end - start, address + start * abi.handleBytes, flagAddress, indicesAddress, statusesAddress);
  const count = flag[0];
  if (count <= 0) {
    binding.checkReturnCode("MPI_Testsome", code);
    return;
  }
  recordProgress();
  const completedIndex = start + indices[count - 1];
  isCompletionSequential = Math.abs(completedIndex - lastCompletedIndex) < NEIGHBOR_COUNT + count;
  lastCompletedIndex = completedIndex;
  // `untrack` moves another request into the vacated index, so resolve all indices first.
  for (let index = 0; index < count; index++) completedRequests[index] = pendingRequests[start + indices[index]];
  for (let index = count - 1; index >= 0; index--) {
    const request = completedRequests.pop() as Request;
    const statusOffset = index * STATUS_WORDS;
    request.untrack();
    request.completeWithStatus(code === 0 ? 0 : statuses[statusOffset + STATUS_ERROR], statuses, statusOffset);
  }
}
