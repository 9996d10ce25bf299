// The calling side of `thread` and `icall`. Each thread keeps the worker threads that it has spawned, and reuses them.

import { engine } from "../../core/engine.ts";
import { type Operation, PolledOperation } from "../../core/operation.ts";
import {
  type InvocationChannel,
  type InvocationReply,
  resolveModuleUrl,
  services,
} from "../../core/runtime-services.ts";
import { deserializeError, type SerializedValue } from "../../core/serialization.ts";
import type { ThreadDescriptor } from "../../core/thread-identity.ts";
import { createOtherReason, threadWaitState } from "../../core/wait-reason.ts";
import type { CommBase } from "../comm/comm-base.ts";
import { pendingSetupReceives } from "../comm/partitioned.ts";
import { updatePins } from "../requests/pending-requests.ts";
import { RequestImpl } from "../requests/request.ts";
import type { Request } from "../requests/types.ts";
import { deserializeWithHandles, serializeWithHandles } from "./handles.ts";

interface WorkerThread {
  readonly channel: InvocationChannel;
  readonly descriptor: ThreadDescriptor;
  /** The current invocation's argument. It keeps its shared arrays alive until the worker has mapped them. */
  argument?: SerializedValue | undefined;
  /** Deserializes the latest result, whose shared arrays the worker keeps alive only until its next invocation. */
  readResult?: (() => unknown) | undefined;
}

const idleWorkers: WorkerThread[] = [];
/** The requests whose invocation is still running, or has failed without a wait having reported the error. */
const outstandingRequests = new Set<ThreadRequest<unknown>>();

/**
 * `--check` sets the flag, so that a worker is reused only after the program has read its result. Two invocations on
 * one worker are ordered by happens-before, and that order must not depend on how soon the first one finished.
 */
export const workerReuse = { onlyAfterResultRead: false };

/** The communicators that a new worker thread receives as its `world` and `commSelf`. */
export const inheritedCommunicators: { world?: CommBase; commSelf?: CommBase } = {};

function spawnWorker(): WorkerThread {
  const descriptor = engine.threads.registerThread();
  const channel = services.spawnThread(descriptor, serializeWithHandles("thread", "world", inheritedCommunicators));
  return { channel, descriptor };
}

class ThreadRequest<R> extends RequestImpl<R> {
  /** Set when the invocation has thrown. */
  failure: { error: unknown } | undefined = undefined;

  constructor(call: string, worker: WorkerThread, url: string) {
    let reply: InvocationReply | undefined;
    let result: { value: unknown } | undefined;
    const readResult = (): unknown => {
      if (worker.readResult === readResult) worker.readResult = undefined;
      engine.memory.sweep();
      result ??= { value: deserializeWithHandles((reply as Extract<InvocationReply, { result: unknown }>).result) };
      return result.value;
    };
    super(call, undefined, () => {
      if (workerReuse.onlyAfterResultRead) idleWorkers.push(worker);
      if (this.failure) throw this.failure.error;
      return readResult() as R;
    });
    outstandingRequests.add(this);
    const pollReply = (): boolean => {
      reply = worker.channel.tryReceive();
      if (reply === undefined) return false;
      worker.argument = undefined;
      if ("result" in reply) worker.readResult = readResult;
      if (!workerReuse.onlyAfterResultRead) idleWorkers.push(worker);
      if ("error" in reply) this.failure = { error: deserializeError(reply.error) };
      else outstandingRequests.delete(this);
      return true;
    };
    this.operation = new PolledOperation(
      pollReply,
      createOtherReason(`its thread on ${url.slice(url.lastIndexOf("/") + 1)}`),
    );
  }
}

/** Returns the error of a failed invocation whose request has not been waited for. Discards the reported requests. */
export function findUnreportedError(): { error: unknown } | undefined {
  for (const request of outstandingRequests) {
    if (request.isReported) outstandingRequests.delete(request);
    else if (request.failure) return request.failure;
  }
  return undefined;
}

/** Waits for the invocations and sends that the program left pending, and throws an error that it did not observe. */
export function finishPendingWork(): void {
  threadWaitState.isFinishing = true;
  try {
    waitForPendingWork();
  } finally {
    threadWaitState.isFinishing = false;
  }
}

function waitForPendingWork(): void {
  const findRunningOperation = (): Operation | undefined =>
    [...outstandingRequests].find(({ operation }) => operation?.done === false)?.operation;
  if (findRunningOperation())
    engine.wait({
      isReady: () => !findRunningOperation() || !!findUnreportedError(),
      getWaitReason: () => (findRunningOperation() as Operation).getWaitReason(),
    });
  const failure = findUnreportedError();
  outstandingRequests.clear();
  if (failure) throw failure.error;
  for (const setupReceive of pendingSetupReceives.splice(0)) engine.wait(setupReceive);
  engine.finishSends();
  updatePins();
  engine.memory.sweep();
}

/** `duplicateComm` is collective, so it is called only after `module` and `arg` have been validated. */
export function startThread<R>(
  call: string,
  module: unknown,
  arg: unknown,
  duplicateComm?: () => CommBase,
): Request<R> {
  const url = resolveModuleUrl(call, module);
  const serializedArg = serializeWithHandles(call, "arg", arg);
  const comm = duplicateComm && serializeWithHandles(call, "comm", duplicateComm());
  findUnreportedError(); // Called only to discard the reported requests.
  if (idleWorkers.length === 0) engine.progress();
  const worker = idleWorkers.pop() ?? spawnWorker();
  worker.readResult?.();
  worker.argument = serializedArg;
  updatePins();
  engine.threads.markBusy(worker.descriptor);
  worker.channel.send({ url, arg: serializedArg, comm });
  return new ThreadRequest<R>(call, worker, url);
}
