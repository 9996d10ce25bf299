// The base class of persistent requests, which tracks whether a request is inactive, active or freed on any thread.

import { throwMpiError } from "../../core/errors.ts";
import { type Data, getArray } from "../../core/layout.ts";
import type { Operation } from "../../core/operation.ts";
import { NotTransferableError, SERIALIZE } from "../../core/serialization.ts";
import { isSharedMemory } from "../../core/shared-memory.ts";
import { formatWaitReason } from "../../core/wait-reason.ts";
import { trackHandle, untrackHandle } from "../open-handles.ts";
import { type HandleArguments, type HandleDescriptor, type SerializableHandle, SharedState } from "../shared-state.ts";
import { RequestImpl, type ResultReader } from "./request.ts";
import type { Persistent, Request } from "./types.ts";

/** The index of the shared word that is 1 while the request is active on any thread. Subclasses may use later words. */
export const ACTIVE = 1;

/** The calls that activate a persistent request. */
export type StartCall = "start" | "startAll" | "run";

/** The request that `start` returns. One object is reused for every activation of a persistent request. */
class Activation<T> extends RequestImpl<T> {
  private readonly owner: PersistentRequest<T>;

  constructor(owner: PersistentRequest<T>, readResult: ResultReader<T>, inactiveResult: T) {
    super(owner.call, undefined, readResult);
    this.owner = owner;
    this.isReported = true;
    this.value = inactiveResult;
  }

  override getBuffers(): readonly Data[] {
    return this.owner.getBuffers();
  }

  protected override checkBuffers(): void {
    this.owner.checkBuffers();
  }

  protected override complete(operation: Operation): void {
    super.complete(operation);
    this.owner.deactivate();
  }
}

/** A persistent request is active from `start` until a wait or test has observed its completion. */
export abstract class PersistentRequest<T> implements Persistent<T>, SerializableHandle {
  readonly activation: RequestImpl<T>;
  private isFreed = false;
  readonly call: string;
  /** Created when the request is first passed to another thread, except that partitioned requests always have one. */
  state: SharedState | undefined;

  /** `inactiveResult` is what `wait` returns before the first `start`. */
  constructor(call: string, readResult: ResultReader<T>, state: SharedState | undefined, inactiveResult?: T) {
    this.call = call;
    this.state = state;
    this.activation = new Activation(this, readResult, inactiveResult as T);
    trackHandle(this);
  }

  describeOpenState(): string | undefined {
    const { operation } = this.activation;
    if (operation === undefined) return undefined;
    const reason = operation.done ? "" : `, which waits for ${formatWaitReason(operation.getWaitReason())}`;
    return `an active request from ${this.call}${reason}`;
  }

  /** Starts the operation of one activation. */
  protected abstract startOperation(): Operation;
  abstract getBuffers(): readonly Data[];
  /** Throws if a buffer has been freed or resized since the request was created. */
  abstract checkBuffers(): void;
  /** Returns what another thread needs to construct its own object for this request. */
  protected abstract getHandleArguments(): HandleArguments;

  private checkInactive(isInactive: boolean, call: string): void {
    if (this.isFreed || this.state?.isAlive === false)
      throwMpiError("ERR_REQUEST", `${call}: the request from ${this.call} has been freed`);
    if (!isInactive)
      throwMpiError("ERR_REQUEST", `${call}: the request from ${this.call} is still active; wait for it first`);
  }

  protected get isActiveOnAnyThread(): boolean {
    return this.state?.isAlive === true && Atomics.load(this.state.words, ACTIVE) !== 0;
  }

  checkStartable(call: StartCall): void {
    if (this.activation.operation !== undefined || this.isFreed || this.state !== undefined) {
      this.checkInactive(this.activation.operation === undefined && !this.isActiveOnAnyThread, call);
    }
    this.checkBuffers();
  }

  protected activate(call: StartCall): void {
    this.checkStartable(call);
    if (this.state !== undefined) this.checkInactive(Atomics.exchange(this.state.words, ACTIVE, 1) === 0, call);
  }

  deactivate(): void {
    if (this.state !== undefined) Atomics.store(this.state.words, ACTIVE, 0);
  }

  start(): Request<T> {
    this.activate("start");
    this.activation.reactivate(this.startOperation());
    return this.activation;
  }

  run(): T {
    return this.start().wait();
  }

  /**
   * Returns the activation to wait for. Throws if another thread started it, because only that thread can progress it.
   */
  getThreadActivation(call: string): RequestImpl<T> {
    if (this.activation.operation === undefined && this.state !== undefined && this.isActiveOnAnyThread) {
      throwMpiError("ERR_REQUEST", `${call}: the request from ${this.call} was started by another thread`);
    }
    return this.activation;
  }

  wait(): T {
    return this.getThreadActivation("wait").wait();
  }

  test(): boolean {
    return this.getThreadActivation("test").test();
  }

  free(): void {
    this.checkInactive(this.activation.isComplete() && !this.isActiveOnAnyThread, "free");
    this.isFreed = true;
    untrackHandle(this);
    this.state?.free();
  }

  [Symbol.dispose](): void {
    if (this.isFreed || this.state?.isAlive === false) return;
    this.activation.cancel();
    this.free();
  }

  [SERIALIZE](): HandleDescriptor {
    if (this.isFreed || this.state?.isAlive === false) throw new NotTransferableError("a freed persistent request");
    const handleArguments = this.getHandleArguments();
    if (this.state === undefined) {
      this.state = SharedState.create(ACTIVE + 1);
      this.state.words[ACTIVE] = this.activation.operation === undefined ? 0 : 1;
    }
    return { ...handleArguments, state: this.state.serialize() };
  }
}

/** Throws unless all `buffers` are in shared memory: another thread would receive copies of non-shared arrays. */
export function checkSharedBuffers(buffers: readonly Data[]): void {
  if (buffers.every((data) => getArray(data).length === 0 || isSharedMemory(getArray(data).buffer))) return;
  throw new NotTransferableError("a persistent request over a non-shared array; allocate its arrays with alloc");
}
