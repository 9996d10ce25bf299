// This thread's connection to its supervisor. Under plain `node` the main thread is the rank, and has no supervisor
// until it needs one. It then starts a supervisor thread, because a blocked parent would not see its child die.

import { MessageChannel, type MessagePort, type Worker } from "node:worker_threads";
import {
  type CallSite,
  captureCallSites,
  getBundleUrl,
  getThreadSingleton,
  getWorkerData,
  sleepMs,
  withoutWakeSourceTracking,
} from "#platform";
import { createMpiError } from "../../core/errors.ts";
import { pendingError, type Thrown } from "../../core/pending-error.ts";
import type {
  InvocationChannel,
  InvocationReply,
  ProgressThreadMessage,
  RuntimeServices,
} from "../../core/runtime-services.ts";
import { deserializeError, type SerializedValue, serializeError } from "../../core/serialization.ts";
import { threadActivity } from "../../core/thread-activity.ts";
import { type ClusterProcess, type ThreadDescriptor, threadIdentity } from "../../core/thread-identity.ts";
import { threadWaitState, type UnmatchedMessage, type WaitReason } from "../../core/wait-reason.ts";
import { getThreadDescriptor } from "../../shm/thread-descriptor.ts";
import type {
  Notification,
  PortDescriptor,
  RpcRequest,
  RpcResponse,
  RuntimeObserver,
  WaitReport,
  WorkerCommand,
  WorkerData,
} from "../protocol.ts";
import { findBlockingCall, isDisposalFrame } from "./blocking-call.ts";
import { findFinishedJobNumber, jobContext } from "./job-context.ts";
import { lockMainStreams } from "./streams.ts";
import { SyncMessagePort } from "./sync-message-port.ts";
import { createAdditionalWorker } from "./worker-factory.ts";

/** Bounds the wait for a supervisor thread that failed to start. The event loop then reports its error. */
const SUPERVISOR_START_TIMEOUT_MS = 60_000;

type SupervisorPort = SyncMessagePort<RpcRequest | Notification, RpcResponse>;

/** The first message to a supervisor thread: the main thread's rank, which it is to supervise. */
export interface SupervisorConfig {
  readonly descriptor: ThreadDescriptor;
  readonly processInfo: ClusterProcess | undefined;
  readonly port: PortDescriptor;
  readonly activity: Int32Array;
  readonly argv: readonly string[];
}

/** The thread idles until it gets a `SupervisorConfig`. Given `esbuildStarted`, it spawns esbuild and sets the flag. */
function startSupervisorThread(esbuildStarted?: Int32Array): Worker {
  const options = { workerData: { esbuildStarted }, execArgv: [] };
  const worker = withoutWakeSourceTracking(() => createAdditionalWorker(getBundleUrl("supervisor-worker"), options));
  worker.unref();
  return worker;
}

function findUnwindingError(frames: readonly CallSite[]): Thrown | undefined {
  // `unwinding` is left set after a disposal, so it counts only while one is on the stack.
  return frames.some(isDisposalFrame) ? pendingError.unwinding : undefined;
}

function findPendingError(frames: readonly CallSite[]): Thrown | undefined {
  return pendingError.inWaitAll ?? pendingError.findThreadError() ?? findUnwindingError(frames);
}

class SupervisorClient implements RuntimeServices {
  observer: RuntimeObserver | undefined = undefined;
  private port: SupervisorPort | undefined = undefined;
  /** Whether a supervisor started this thread. */
  private readonly isWorker: boolean;
  private supervisorThread: Worker | undefined = undefined;
  /** The segments that were published while this thread had no supervisor. */
  private readonly localSegments = new Map<number, SharedArrayBuffer>();

  constructor(supervisor: PortDescriptor | undefined) {
    this.port = supervisor && SyncMessagePort.fromDescriptor(supervisor);
    this.isWorker = supervisor !== undefined;
  }

  /** Starts the supervisor thread and blocks until it has spawned esbuild, because `fork` is unsafe after MPI_Init. */
  prepareForMpiInit(): void {
    const esbuildStarted = new Int32Array(new SharedArrayBuffer(4));
    this.supervisorThread = startSupervisorThread(esbuildStarted);
    Atomics.wait(esbuildStarted, 0, 0, SUPERVISOR_START_TIMEOUT_MS);
  }

  private connect(): SupervisorPort {
    if (this.port) return this.port;
    // This may throw ERR_NO_MEM, which must leave the client unconnected.
    this.supervisorThread ??= startSupervisorThread();
    const { port1, port2 } = new MessageChannel();
    this.port = new SyncMessagePort(port1);
    const config: SupervisorConfig = {
      descriptor: getThreadDescriptor(),
      processInfo: threadIdentity.processInfo,
      port: this.port.getRemoteDescriptor(port2),
      activity: threadActivity,
      argv: process.argv,
    };
    this.supervisorThread.postMessage(config, [port2]);
    for (const [id, buffer] of this.localSegments) this.publishSegment(id, buffer);
    this.localSegments.clear();
    return this.port;
  }

  ensureSupervisor(): void {
    this.connect();
  }

  /** From now on, an error that the program does not catch ends the job that it belongs to. */
  failJobOnUncaughtError(): void {
    this.connect();
    process.on("uncaughtException", (error) => {
      // The program may have a handler of its own.
      if (process.listenerCount("uncaughtException") !== 1) return;
      const jobNumber = findFinishedJobNumber();
      if (jobNumber === undefined) this.failJob(error, 1);
      this.notify({ type: "lateError", error: serializeError(error), jobNumber });
    });
  }

  /** Makes `process.exit` in a callback of a finished pool job a late error, because the next job needs this thread. */
  rejectLateExits(): void {
    const { exit } = process;
    process.exit = (...args) => {
      this.throwIfJobFinished(createMpiError("ERR_ABORTED", "process.exit: called after the job had returned"));
      return exit.apply(process, args);
    };
  }

  /** The error is reported first, because the program may catch it. The pool ignores a duplicate. */
  private throwIfJobFinished(error: Error): void {
    const jobNumber = findFinishedJobNumber();
    if (jobNumber === undefined) return;
    this.notify({ type: "lateError", error: serializeError(error), jobNumber });
    throw error;
  }

  notify(notification: Notification, transferList?: MessagePort[]): void {
    this.connect().send(notification, transferList);
  }

  /** Blocks until the supervisor responds. */
  request<T>(request: RpcRequest): T {
    const port = this.connect();
    port.send(request);
    const response = port.receiveBlocking();
    if ("error" in response) throw deserializeError(response.error);
    return response.value as T;
  }

  spawnThread(descriptor: ThreadDescriptor, inherited: SerializedValue): InvocationChannel {
    lockMainStreams();
    const { port1, port2 } = new MessageChannel();
    const channel = new SyncMessagePort<WorkerCommand, InvocationReply>(port1);
    const assignment = { invocations: channel.getRemoteDescriptor(port2), inherited };
    this.notify({ type: "spawnThread", descriptor, assignment }, [port2]);
    return {
      send: (invocation) => channel.send({ ...invocation, jobNumber: jobContext.jobNumbers.getStore() }),
      tryReceive: () => channel.tryReceive(),
    };
  }

  notifyProgressThread(message: ProgressThreadMessage): void {
    this.notify({ type: "progressThread", message });
  }

  publishSegment(id: number, buffer: SharedArrayBuffer): void {
    if (this.port) this.notify({ type: "publishSegment", id, buffer });
    else this.localSegments.set(id, buffer);
  }

  fetchSegment(id: number): SharedArrayBuffer {
    return this.localSegments.get(id) ?? this.request({ type: "fetchSegment", id });
  }

  withdrawSegment(id: number): void {
    if (!this.localSegments.delete(id)) this.notify({ type: "withdrawSegment", id });
  }

  reportWaitState(reason: WaitReason, unmatched: readonly UnmatchedMessage[]): void {
    this.observer?.onBlocked(reason);
    const frames = captureCallSites();
    const thrown = findPendingError(frames);
    const report: WaitReport = {
      reason,
      unmatched,
      // The program's `process.exit` may be on the stack, but is not a call of the API.
      call: threadWaitState.isFinishing ? undefined : findBlockingCall(frames),
      isFinishing: threadWaitState.isFinishing,
      pendingError: thrown && serializeError(thrown.error),
      isUnwinding: findUnwindingError(frames) !== undefined,
    };
    this.notify({ type: "waitState", report });
  }

  reportSelfDeadlock(reason: WaitReason): void {
    this.observer?.onBlocked(reason);
  }

  failJobIfErrorPending(): void {
    const thrown = findPendingError(captureCallSites());
    if (thrown !== undefined) this.failJob(thrown.error, 1);
  }

  /** The supervisor terminates this thread with all the others. */
  failJob(error: unknown, exitCode: number): never {
    this.observer?.onFailure();
    this.notify({ type: "failure", error: serializeError(error), exitCode });
    for (;;) sleepMs(Infinity);
  }

  /** The public `abort`. */
  abort(exitCode: unknown, reason: unknown): never {
    // An exit code is a byte, and 0 would mean success.
    const code = (Number.isInteger(exitCode) && (exitCode as number) & 0xff) || 1;
    const suffix = reason === undefined ? "" : `: ${String(reason)}`;
    const error = createMpiError("ERR_ABORTED", `abort with exit code ${code}${suffix}`);
    this.throwIfJobFinished(error);
    if (this.isWorker) this.failJob(error, code);
    console.error(`mpi4ts: ${error.message}`);
    process.exit(code);
  }
}

export const supervisorClient = getThreadSingleton(
  "supervisorClient",
  () => new SupervisorClient(getWorkerData<WorkerData>()?.supervisor),
);
