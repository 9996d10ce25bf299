// The request that a nonblocking call returns, which wraps an engine operation and holds its result.

import { ANY_TAG, PROC_NULL } from "../../core/constants.ts";
import type { ElementType } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { createErrorFromFailure } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import type { Operation } from "../../core/operation.ts";
import type { Mapping } from "../../core/shared-memory.ts";
import type { ReceiveOperation } from "../../core/transport.ts";
import { getElementCount, throwResizedBuffer } from "../buffers.ts";
import type { CompletionWatcher } from "./completion-log.ts";
import { type Continuation, callWhenComplete } from "./event-loop.ts";
import { NOT_TRACKED, type TrackedRequest, trackRequest, untrackRequest } from "./pending-requests.ts";
import type { Request, Status } from "./types.ts";

/** Reads the result of an operation that completed successfully. */
export type ResultReader<T> = (operation: Operation) => T;

export const NO_RESULT: ResultReader<void> = () => {};
export const NULL_STATUS: Status = Object.freeze({ source: PROC_NULL, tag: ANY_TAG, count: 0 });

export const readStatus: ResultReader<Status> = (operation) => {
  const { source, tag, count } = operation as ReceiveOperation;
  return source === undefined ? NULL_STATUS : { source, tag, count };
};

/** Returns the result of a completed `operation` and releases it, or throws its failure as an error of `call`. */
export function takeResult<T>(call: string, operation: Operation, readResult: ResultReader<T>): T {
  if (operation.failure !== undefined) throw createErrorFromFailure(call, operation.failure);
  const value = readResult(operation);
  operation.release();
  return value;
}

/** The request events that `--check` and `--trace` record. */
export interface RequestObserver {
  /** The program has begun to await `request`, which is still pending. Called once per operation. */
  onAwait(request: RequestImpl<unknown>): void;
  /** A wait, a test or an await has observed that `request` is complete. */
  onComplete(request: RequestImpl<unknown>, result: unknown): void;
}

export const requestHooks: { observer: RequestObserver | undefined } = { observer: undefined };

export class RequestImpl<T> implements Request<T>, TrackedRequest {
  /** Whether a wait or an await has reported the completion to the program. `waitAny` skips such a request. */
  isReported = false;
  protected value: T | undefined = undefined;
  private thrown: { readonly error: unknown } | undefined = undefined;
  private resolvers: PromiseWithResolvers<unknown> | undefined = undefined;
  readonly call: string;
  /** Undefined once the result has been read. */
  operation: Operation | undefined;
  private readonly readResult: ResultReader<T>;
  /** `type`, `data` and `count` describe the buffer of a point-to-point request. */
  private type: ElementType | undefined;
  private readonly data: Data | undefined;
  private readonly count: number;
  private buffers: readonly Data[] | undefined = undefined;
  trackingIndex = NOT_TRACKED;
  mappings: Mapping[] | undefined = undefined;
  /** Reserved for the `RequestObserver`. The property does not exist unless the observer sets it. */
  observerState?: unknown;
  /** The property does not exist unless the request has been in a `RequestIndex`. */
  declare watcher?: CompletionWatcher;

  constructor(
    call: string,
    operation: Operation | undefined,
    readResult: ResultReader<T>,
    type?: ElementType,
    data?: Data,
    count = 0,
  ) {
    this.call = call;
    this.operation = operation;
    this.readResult = readResult;
    this.type = type;
    this.data = data;
    this.count = count;
    if (data !== undefined) trackRequest(this);
  }

  /** Makes this the request of a collective on `buffers`. */
  trackBuffers(buffers: readonly Data[]): this {
    this.buffers = buffers;
    trackRequest(this);
    return this;
  }

  getBuffers(): readonly Data[] {
    return this.buffers ?? [this.data as Data];
  }

  get isSend(): boolean {
    return this.type !== undefined && this.readResult === NO_RESULT;
  }

  tryReleaseBuffers(): boolean {
    const isCompletedSend = this.isSend && this.operation?.done === true;
    if (isCompletedSend) this.type = undefined;
    return isCompletedSend;
  }

  get hasFailed(): boolean {
    return this.thrown !== undefined;
  }

  /** Reuses this object for the next activation of a persistent request. */
  reactivate(operation: Operation): void {
    this.operation = operation;
    this.isReported = false;
    this.thrown = undefined;
    this.resolvers = undefined;
    trackRequest(this);
    this.watcher?.onRestart(operation);
  }

  /** Throws if the buffer was freed, detached or shrunk while the operation was pending. */
  protected checkBuffers(): void {
    const { call, type, data } = this;
    if (type !== undefined && getElementCount(call, type, data as Data) < this.count) throwResizedBuffer(call);
  }

  protected complete(operation: Operation): void {
    this.operation = undefined;
    if (this.trackingIndex !== NOT_TRACKED) untrackRequest(this);
    try {
      this.checkBuffers();
      this.value = takeResult(this.call, operation, this.readResult);
    } catch (error) {
      this.thrown = { error };
    }
    if (this.resolvers !== undefined) this.settlePromise(this.resolvers);
    requestHooks.observer?.onComplete(this, this.value);
  }

  private settlePromise(resolvers: PromiseWithResolvers<unknown>): void {
    this.isReported = true;
    if (this.thrown) resolvers.reject(this.thrown.error);
    else resolvers.resolve(this.value as T);
  }

  wait(): T {
    const { operation } = this;
    if (operation !== undefined) {
      if (!operation.done) engine.wait(operation);
      this.complete(operation);
    }
    this.isReported = true;
    if (this.thrown !== undefined) throw this.thrown.error;
    return this.value as T;
  }

  /** Like `test`, but does not call `engine.progress`. */
  isComplete(): boolean {
    const { operation } = this;
    if (operation?.done) this.complete(operation);
    return this.operation === undefined;
  }

  test(): boolean {
    if (this.isComplete()) return true;
    engine.progress();
    if (this.isComplete()) return true;
    engine.yieldIfOversubscribed();
    return false;
  }

  cancel(): boolean {
    engine.progress();
    if (this.operation?.cancel() !== true) return false;
    // The event loop may be waiting for a wakeup on behalf of an awaited bundle that contains this request.
    engine.wakeThreads();
    return this.isComplete();
  }

  private getPromise(continuation?: Continuation): Promise<T> {
    if (this.resolvers !== undefined) return this.resolvers.promise as Promise<T>;
    this.resolvers = Promise.withResolvers();
    const { promise } = this.resolvers;
    if (this.operation === undefined) {
      this.settlePromise(this.resolvers);
    } else {
      requestHooks.observer?.onAwait(this);
      callWhenComplete(this.operation, () => this.isComplete(), continuation);
      // `callWhenComplete` replaces the operation's listener.
      this.watcher?.watch(this.operation);
    }
    return promise as Promise<T>;
  }

  // biome-ignore lint/suspicious/noThenProperty: a request can be awaited
  then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.getPromise(onFulfilled).then(onFulfilled, onRejected);
  }

  catch<B = never>(onRejected?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<T | B> {
    return this.getPromise().catch(onRejected);
  }

  finally(onFinally?: (() => void) | null): Promise<T> {
    return this.getPromise().finally(onFinally);
  }
}
