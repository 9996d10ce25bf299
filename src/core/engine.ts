// What an engine implements. The API has checked every argument, and no peer is PROC_NULL.

import type { ArrayDescriptor } from "./array-descriptor.ts";
import type { Context, ContextDescriptor } from "./context.ts";
import type { ElementType, Numbers } from "./element-types.ts";
import type { Condition } from "./operation.ts";
import type { ThreadDescriptor } from "./thread-identity.ts";
import type { Window, WindowDescriptor } from "./window.ts";

export type EngineName = "threads" | "mpi";

/** Shared memory for the program's arrays and for the API's own state. */
export interface EngineMemory {
  allocateArray(call: string, type: ElementType, length: number): Numbers;
  /** Returns false if `array` is not a live array from `allocateArray`. */
  freeArray(array: Numbers): boolean;
  /** Releases this thread's references to memory that is freed or unreachable. No call may be using a buffer. */
  sweep(): void;
  /** Completes this thread's RMA operations at the origin, so that their buffers can be unmapped. */
  completeRma(): void;
  /** Returns zeroed words that all threads of this rank can share. */
  allocateWords(count: number): Int32Array;
  freeWords(words: Int32Array): void;
  serializeArray(type: ElementType, array: Numbers): ArrayDescriptor;
  deserializeArray(descriptor: ArrayDescriptor): Numbers;
}

/** The additional threads of a rank. Deadlock detection considers a thread only while it is marked busy. */
export interface ThreadLifecycle {
  /** `isMultithreaded` becomes true when the rank registers its first additional thread. */
  readonly state: { readonly isMultithreaded: boolean };
  /** Prepares for one more thread of this rank, and returns the descriptor to start it with. */
  registerThread(): ThreadDescriptor;
  /** Called by the sender of an invocation, before it sends it to that thread. */
  markBusy(descriptor: ThreadDescriptor): void;
  /** Called by a thread before it runs an invocation. */
  onThreadResume(): void;
  /** Called by a thread after an invocation and before its reply. It may still have requests pending. */
  onThreadIdle(): void;
  /** Called by a thread after its reply, from when it can no longer resolve a deadlock. */
  markIdle(): void;
}

export interface Engine {
  readonly name: EngineName;
  readonly world: Context;
  readonly self: Context;
  readonly maxTag: number;
  readonly memory: EngineMemory;
  readonly threads: ThreadLifecycle;

  /** Advances all of this thread's operations as far as they go without blocking. */
  progress(): void;
  /** Yields the core after an unsuccessful test, if threads outnumber the cores. */
  yieldIfOversubscribed(): void;
  /** Blocks until `condition` is ready, and advances all of this thread's operations meanwhile. */
  wait(condition: Condition): void;
  /** Calls `callback` when `progress` may have more to do. It does not keep the event loop alive. */
  onWakeup(callback: () => void): void;
  /** Makes the blocked threads of this rank check their conditions again. */
  wakeThreads(): void;
  /** Blocks until no peer needs this thread to finish a send or a collective that the program never waited for. */
  finishSends(): void;

  deserializeContext(descriptor: ContextDescriptor): Context;
  deserializeWindow(descriptor: WindowDescriptor): Window;
}

/** Set by `createRankApi` before any call can run, and never read while a module loads. */
export let engine: Engine;

export function setEngine(selected: Engine): void {
  engine = selected;
}
