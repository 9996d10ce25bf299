// A window as an engine implements it.
//
// `target`, `origins` and `targets` are ranks of the window's context. `index` and `count` are in elements, and `index`
// is MPI's target displacement. A `layout` selects the target's elements, counted from `index`; without one they are
// contiguous. `assertions` is a combination of the MODE_* bits.

import type { ArrayDescriptor } from "./array-descriptor.ts";
import type { ElementType, Numbers, Value } from "./element-types.ts";
import type { Failure } from "./errors.ts";
import type { Data, Layout } from "./layout.ts";
import type { Operation } from "./operation.ts";

export const WINDOW_CALLS = ["allocateWindow", "allocateSharedWindow", "createWindow", "createDynamicWindow"] as const;

/** This rank's arguments to the API call that creates a window. */
export interface WindowSpec {
  readonly call: (typeof WINDOW_CALLS)[number];
  readonly type: ElementType;
  /** The number of elements that this rank exposes. */
  readonly length: number;
  /** The array to expose, for `createWindow`; otherwise undefined. */
  readonly memory: Numbers | undefined;
  /** The number of notification counters on this rank. */
  readonly counterCount: number;
}

/** As the `target` of `flush`, `flushLocal`, `iflush` or `iflushLocal`: every rank, as in MPI_Win_flush_all. */
export const ALL_TARGETS = -1;

// The bits of an `assertions` argument, as MPI_MODE_NOCHECK and so on. An engine may ignore any of them.
export const MODE_NOCHECK = 1;
export const MODE_NOSTORE = 2;
export const MODE_NOPUT = 4;
export const MODE_NOPRECEDE = 8;
export const MODE_NOSUCCEED = 16;

/** Identifies a window to another thread of the rank. Engines add their own fields. Cloneable. */
export interface WindowDescriptor {
  /** The engine that implements the window. The mpi engine leaves windows of one rank to the threads engine. */
  readonly engine: "threads" | "mpi";
  readonly local: ArrayDescriptor;
}

/** The API has already checked that each call is in the right epoch. `op` is an index in `OP_NAMES` of ops.ts. */
export interface Window {
  /** The memory that this rank exposes. */
  readonly local: Numbers;
  /** Whether the window allocated its memory, which `free` then frees. */
  readonly ownsMemory: boolean;
  /** The number of elements that each rank exposes. */
  readonly lengths: ArrayLike<number>;
  /** How many notification counters each rank has. */
  readonly counterCounts: ArrayLike<number>;
  /** MPI_Win_shared_query: returns the memory of `rank`, or undefined if this is not a shared window. */
  getSharedView(rank: number): Numbers | undefined;

  /** MPI_Put. */
  put(data: Data, count: number, target: number, index: number, layout: Layout | undefined): void;
  /** MPI_Put of one element. */
  putValue(value: Value, target: number, index: number): void;
  /** MPI_Get. */
  get(into: Data, count: number, target: number, index: number, layout: Layout | undefined): void;
  /**
   * MPI_Accumulate if `into` is null; otherwise MPI_Get_accumulate, which stores the target's previous values in
   * `into`. `data` may be null for the op "noop".
   */
  accumulate(
    data: Data | null,
    into: Data | null,
    count: number,
    target: number,
    index: number,
    op: number,
    layout: Layout | undefined,
  ): void;
  /** MPI_Accumulate of one element. */
  accumulateValue(value: Value, target: number, index: number, op: number): void;
  /** MPI_Fetch_and_op. Returns the previous value. */
  fetchAndOp(value: Value, target: number, index: number, op: number): Value;
  /** MPI_Compare_and_swap: stores `value` if the element equals `expected`. Returns the previous value. */
  compareAndSwap(expected: Value, value: Value, target: number, index: number): Value;

  /**
   * MPI_Win_lock. Locks belong to threads: the threads of a rank can hold a shared lock together, and otherwise queue.
   */
  lock(target: number, exclusive: boolean, assertions: number): void;
  /** MPI_Win_unlock. `exclusive` is the value that was passed to `lock`. */
  unlock(target: number, exclusive: boolean): void;
  lockAll(assertions: number): void;
  unlockAll(): void;
  /** MPI_Win_flush: completes the operations on `target`, at the origin and at the target. */
  flush(target: number): void;
  /** MPI_Win_flush_local: completes the operations on `target` at the origin only. */
  flushLocal(target: number): void;
  /** The nonblocking form of `flush`. */
  iflush(target: number): Operation;
  /** The nonblocking form of `flushLocal`. */
  iflushLocal(target: number): Operation;
  /**
   * Returns whether a completed operation could not store its result because its buffer had been detached or had
   * shrunk, and forgets that operation. `into` selects one buffer; the default is all. Absent if operations always
   * store their results before they return.
   */
  takeLostResult?(into?: Data): boolean;
  /** MPI_Win_sync. */
  sync(): void;

  /** MPI_Win_fence. Collective. Returns undefined on success. */
  fence(assertions: number): Failure | undefined;
  /** MPI_Win_post: opens an exposure epoch for `origins`. */
  post(origins: readonly number[], assertions: number): void;
  /** MPI_Win_start: opens an access epoch to `targets`, without waiting for their `post`. */
  start(targets: readonly number[], assertions: number): void;
  /** Blocks until `target` has called `post`. Must precede the first access to `target` in the epoch of `start`. */
  waitForPost(target: number): void;
  /** MPI_Win_complete. `targets` are those passed to `start`. */
  complete(targets: readonly number[]): void;
  /** MPI_Win_test: if all `origins` of the last `post` have called `complete`, ends the epoch and returns true. */
  testExposure(origins: readonly number[]): boolean;
  /** MPI_Win_wait: the blocking form of `testExposure`. */
  waitExposure(origins: readonly number[]): void;

  /**
   * Increments the notification counter `counter` of `target`, after the preceding accesses to it, and wakes that rank.
   */
  notify(target: number, counter: number): void;
  /**
   * Consumes `count` notifications of this rank's `counter`. Returns false, and consumes none, if fewer have arrived.
   */
  consumeNotifications(counter: number, count: number): boolean;

  /** Returns the argument for `Engine.deserializeWindow` on another thread of this rank. */
  serialize(): WindowDescriptor;
  /** MPI_Win_free. Collective. Returns undefined on success. */
  free(): Failure | undefined;
}

export interface DynamicWindow extends Window {
  /** MPI_Win_attach. Returns the `index` by which origins address the first element of `memory`. */
  attach(memory: Numbers): number;
  /** MPI_Win_detach. Returns false if `memory` is not attached. */
  detach(memory: Numbers): boolean;
  /**
   * Translates `index` for the next access to `target`, and for that access only. Returns -1 unless `span` elements
   * from `index` are attached.
   */
  resolveIndex(target: number, index: number, span: number): number;
}
