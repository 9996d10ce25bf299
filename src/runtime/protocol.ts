// The data that a job's threads, their supervisor and the diagnostics exchange.

import type { MessagePort } from "node:worker_threads";
import type { CheckerSupport } from "../core/checker-support.ts";
import type { Invocation, ProgressThreadMessage } from "../core/runtime-services.ts";
import type { SerializedError, SerializedValue } from "../core/serialization.ts";
import type { ClusterProcess, ThreadDescriptor, ThreadIdentity } from "../core/thread-identity.ts";
import type { UnmatchedMessage, WaitReason } from "../core/wait-reason.ts";
import type { LoaderRequest } from "./node/loader/protocol.ts";

/** One end of a `SyncMessagePort`. It can be posted to a worker, with `port` in the transfer list. */
export interface PortDescriptor {
  readonly port: MessagePort;
  readonly counts: SharedArrayBuffer;
}

/** Where a worker writes its standard output and error. */
export interface OutputDescriptor {
  readonly ring: SharedArrayBuffer;
  /** The stream id of standard output in the ring; standard error has the next. */
  readonly stream: number;
  /** For each of the two streams, the terminal that it ends in, if any. */
  readonly terminals: readonly ({ readonly columns: number; readonly colorDepth: number } | undefined)[];
}

/** What a worker receives on its `invocations` port. Each gets an `InvocationReply`. */
export type WorkerCommand =
  /** `jobNumber` counts the jobs of a pool from 1, and is undefined outside a pool. */
  | (Invocation & { readonly jobNumber?: number | undefined })
  /** Asks an idle rank of a pool to report an unreceived message as a leftover. */
  | "findUnreceivedMessage";

/** What a worker is to run. */
export interface WorkerAssignment {
  /** For a rank of the `mpi4ts` command: the URL of the program. */
  readonly program?: string;
  /** For any other worker: the port on which it receives invocations. */
  readonly invocations?: PortDescriptor;
  /** For an additional thread of a rank: the rank's `world` and `commSelf`. */
  readonly inherited?: SerializedValue;
}

/** What the supervisor starts every worker with. */
export interface WorkerData extends WorkerAssignment {
  readonly identity: ThreadIdentity;
  readonly terminationGuard: Int32Array;
  /** See core/thread-activity.ts. */
  readonly activity: Int32Array;
  /** Whether the thread reports what an invocation leaves behind for the next job. */
  readonly reportsLeftovers: boolean;
  readonly supervisor: PortDescriptor;
  /** Undefined where threads write directly to the process's streams. */
  readonly output: OutputDescriptor | undefined;
  readonly argv: readonly string[];
  /** From `Inspector.createThreadConfig`; undefined without `--check` and `--trace`. */
  readonly inspection: unknown;
}

/** The API call in which a thread is blocked, and its position in the user's source. */
export interface BlockingCall {
  /** The public name of the call, or "await". */
  readonly name: string;
  /** A path or a file URL. */
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** A blocked thread's answer to the supervisor's request for wait states. */
export interface WaitReport {
  readonly reason: WaitReason;
  readonly unmatched: readonly UnmatchedMessage[];
  /** Undefined if no frame of the user's program is on the stack. */
  readonly call: BlockingCall | undefined;
  /** Whether the program has finished, and the thread is completing the operations that it left pending. */
  readonly isFinishing: boolean;
  /** An error that cannot reach the program until this wait ends; see core/pending-error.ts. */
  readonly pendingError: SerializedError | undefined;
  /** Whether the thread is blocked in a disposal that an error has caused. */
  readonly isUnwinding: boolean;
}

/** One row of a deadlock report. `rank` is the world rank. */
export interface ThreadStatus {
  readonly rank: number;
  readonly isRankMain: boolean;
  readonly state: WaitReport | "running" | "awaitingPromise" | "finished";
}

/** A message to the supervisor that gets an `RpcResponse`. */
export type RpcRequest =
  { readonly type: "loader"; readonly request: LoaderRequest } | { readonly type: "fetchSegment"; readonly id: number };

export type RpcResponse = { readonly value: unknown } | { readonly error: SerializedError };

/** A message to the supervisor that gets no response. */
export type Notification =
  | { readonly type: "publishSegment"; readonly id: number; readonly buffer: SharedArrayBuffer }
  | { readonly type: "withdrawSegment"; readonly id: number }
  | { readonly type: "spawnThread"; readonly descriptor: ThreadDescriptor; readonly assignment: WorkerAssignment }
  | { readonly type: "waitState"; readonly report: WaitReport }
  | { readonly type: "failure"; readonly error: SerializedError; readonly exitCode: number }
  /** An uncaught error of a pool job whose invocation on this thread has returned. */
  | { readonly type: "lateError"; readonly error: SerializedError; readonly jobNumber: number }
  /** A message, request or epoch that a pool job has left behind. */
  | { readonly type: "leftover"; readonly description: string }
  | { readonly type: "progressThread"; readonly message: ProgressThreadMessage }
  | { readonly type: "inspector"; readonly message: unknown }
  | { readonly type: "stdin"; readonly port: MessagePort };

export interface JobFailure {
  readonly error: unknown;
  /** Undefined where no single rank caused it. */
  readonly rank: number | undefined;
  readonly exitCode: number;
}

/** What a pool needs from the supervisor of its ranks. */
export interface PoolObserver {
  /** Whether threads report leftovers to `Supervisor.findLeftover`. */
  readonly reportsLeftovers: boolean;
  onLateError(error: unknown, rank: number, jobNumber: number): void;
}

/** The mpi engine's progress thread, which runs on the supervisor's event loop. */
export interface ProgressService {
  readonly processInfo: ClusterProcess;
  handleMessage(message: ProgressThreadMessage): void;
  stop(): void;
}

export interface InspectOptions {
  /** Look for races and other errors that do not fail every run. A diagnostic fails the job. */
  check?: boolean;
  /** Write a Chrome trace to this file, or a page if its name ends in ".html". */
  trace?: string;
  /** Under an MPI launcher: this process's one rank, and the size of the job. */
  clusterProcess?: ClusterProcess | undefined;
}

export interface InspectedJob {
  readonly ranks: number;
  fail(failure: JobFailure): void;
}

/** The supervisor's side of `--check` and `--trace`. */
export interface Inspector {
  /** Returns the cloneable configuration of a new thread's side. */
  createThreadConfig(rank: number, isRankMain: boolean): unknown;
  /** Takes a message from a thread's side. */
  receive(message: unknown): void;
  /** Instruments one of the user's compiled modules, whose source map is inline. */
  transform(code: string, path: string): string;
  /** Called once every thread has stopped. Returns the job's failure: `failure`, or else a diagnostic. */
  close(failure: JobFailure | undefined): Promise<JobFailure | undefined>;
}

/** What the runtime needs from inspect/, which it may not import. */
export interface Diagnostics {
  /** Returns undefined unless `options` ask for `--check` or `--trace`. */
  createInspector(options: InspectOptions, job: InspectedJob): Inspector | undefined;
  formatWaitTable(threads: readonly ThreadStatus[]): string;
}

/** The events of one thread that `--check` records. Each is called before the supervisor or a peer can observe it. */
export interface RuntimeObserver {
  onInvocationStart(): void;
  onInvocationEnd(): void;
  /** The thread reports that it is blocked on `reason`, or is about to throw ERR_DEADLOCK for it. */
  onBlocked(reason: WaitReason): void;
  onFailure(): void;
}

/** What a thread's side of `--check` and `--trace` needs from the runtime. */
export interface InspectedThread {
  readonly descriptor: ThreadDescriptor;
  /** Undefined on the mpi engine, where `--check` is not available. */
  readonly checkerSupport: CheckerSupport | undefined;
  /** Sends `message` to `Inspector.receive`. */
  notifyInspector(message: unknown): void;
  setObserver(observer: RuntimeObserver): void;
}
