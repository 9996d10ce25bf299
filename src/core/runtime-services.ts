// What the API and the engines need from the runtime that supervises the job.

import { pathToFileURL } from "#platform";
import type { Engine } from "./engine.ts";
import { formatValue, throwMpiError } from "./errors.ts";
import type { SerializedError, SerializedValue } from "./serialization.ts";
import type { ThreadDescriptor } from "./thread-identity.ts";
import type { UnmatchedMessage, WaitReason } from "./wait-reason.ts";

/** A request to run a module's default export on another thread. */
export interface Invocation {
  readonly url: string;
  readonly arg: SerializedValue;
  /** The duplicate communicator of `icall`. */
  readonly comm?: SerializedValue;
}

export type InvocationReply = { readonly result: SerializedValue } | { readonly error: SerializedError };

/** The caller's end of the connection to a worker thread. It works without the event loop. */
export interface InvocationChannel {
  send(invocation: Invocation): void;
  tryReceive(): InvocationReply | undefined;
}

/** What the runtime needs from the API in order to run an invocation. */
export interface InvocationContext {
  readonly engine: Engine;
  /** `rootName` is what error messages call `value`. */
  serializeWithHandles(call: string, rootName: string, value: unknown): SerializedValue;
  deserializeWithHandles(serialized: SerializedValue): unknown;
  /** Waits for the threads and sends that the program left pending, and throws an error that it did not observe. */
  finishPendingWork(): void;
  /**
   * Called when the event loop is empty. If the thread has a wake source, returns true and keeps the loop alive with a
   * short timer that calls `onTimeout`.
   */
  keepAliveForWakeSources(onTimeout?: () => void): boolean;
}

/** A message from the mpi engine to its progress thread. That engine defines the types. Cloneable. */
export interface ProgressThreadMessage {
  readonly type: string;
}

export interface RuntimeServices {
  /** Makes `buffer` available to the job's other threads as the segment `id`. */
  publishSegment(id: number, buffer: SharedArrayBuffer): void;
  /** Blocks until the segment `id` has been published. */
  fetchSegment(id: number): SharedArrayBuffer;
  withdrawSegment(id: number): void;

  /** Starts an additional thread of this rank. `inherited` holds the rank's `world` and `commSelf`. */
  spawnThread(descriptor: ThreadDescriptor, inherited: SerializedValue): InvocationChannel;
  notifyProgressThread(message: ProgressThreadMessage): void;

  /** Starts the supervisor if this thread has none yet, as under plain `node`. */
  ensureSupervisor(): void;
  /** Answers the supervisor's request for wait states. Must be called from inside the blocking call. */
  reportWaitState(reason: WaitReason, unmatched: readonly UnmatchedMessage[]): void;
  /** Called before the only thread of a job throws ERR_DEADLOCK, for which no supervisor is needed. */
  reportSelfDeadlock(reason: WaitReason): void;
  /** Ends the job with the error of core/pending-error.ts, if there is one. */
  failJobIfErrorPending(): void;
  /** Ends the job, this thread included. */
  failJob(error: unknown, exitCode: number): never;
}

/** Set by `createRankApi` before any call can run, and never read while a module loads. */
export let services: RuntimeServices;

export function setRuntimeServices(runtimeServices: RuntimeServices): void {
  services = runtimeServices;
}

/** Returns the URL for a `module` argument. A string other than a file URL is a path from the working directory. */
export function resolveModuleUrl(call: string, module: unknown): string {
  if (module instanceof URL) return module.href;
  if (typeof module !== "string") {
    throwMpiError("ERR_ARG", `${call}: module must be a URL or a path, not ${formatValue(module)}`);
  }
  return module.startsWith("file:") ? module : pathToFileURL(module).href;
}
