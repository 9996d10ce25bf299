// Starts every thread of a job, serves its requests, and detects failures and deadlocks. Threads do not start their own
// children, because a blocked parent would not see its child die.

import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { MessageChannel, type ResourceLimits, receiveMessageOnPort, type Worker } from "node:worker_threads";
import { acquireTerminationGuard, createTerminationGuard, getBundleUrl } from "#platform";
import { createJobError, MpiError } from "../../core/errors.ts";
import { deserializeError, serializeError } from "../../core/serialization.ts";
import {
  createThreadActivity,
  HAS_LEFTOVER,
  IDLE_DOORBELL_VALUE,
  IS_AWAITING,
  IS_WAITING,
  MAY_RUN_CALLBACKS,
  WORLD_SEQUENCE_NUMBER,
} from "../../core/thread-activity.ts";
import { type ThreadDescriptor, threadIdentity } from "../../core/thread-identity.ts";
import { hasWork, loadDoorbell, requestWaitStates, snapshotBlockedThreads } from "../../shm/deadlock-detection.ts";
import type { Heap } from "../../shm/heap.ts";
import { JOB_CORES, JOB_SIZE } from "../../shm/heap-layout.ts";
import { adjustWorkCount } from "../../shm/thread-descriptor.ts";
import type {
  Diagnostics,
  Inspector,
  JobFailure,
  Notification,
  PoolObserver,
  ProgressService,
  RpcRequest,
  RpcResponse,
  ThreadStatus,
  WaitReport,
  WorkerAssignment,
  WorkerData,
} from "../protocol.ts";
import { handleEsbuildRequest } from "./loader/esbuild-service.ts";
import { ModuleCompiler } from "./loader/module-compiler.ts";
import type { Output } from "./output.ts";
import { SegmentRegistry } from "./segment-registry.ts";
import {
  isKeptAlive,
  mayRunCallbacks,
  type ObservedThread,
  STALL_REPORT_DELAY_MS,
  StallDetector,
} from "./stall-detector.ts";
import { serveStdin } from "./stdin.ts";
import { supervisorClient } from "./supervisor-client.ts";
import { SyncMessagePort } from "./sync-message-port.ts";
import { translateWorkerError, WorkerFactory } from "./worker-factory.ts";

const DEADLOCK_CHECK_INTERVAL_MS = 100;
/**
 * On a cluster each process reports its own failure. An error from another rank, such as `farm` throws on all ranks, is
 * reported only if that rank has not aborted the job after this delay, so that it appears once.
 */
const REMOTE_ERROR_DELAY_MS = 5000;
const WAIT_STATE_POLL_MS = 10;
// How long a thread gets to report its wait state: when it may be computing, and when it is known to be waiting.
const RUNNING_REPORT_TIMEOUT_MS = 150;
const WAITING_REPORT_TIMEOUT_MS = 1500;

/** Above this many ranks per core, default-sized young generations would take more memory than everything else. */
const MAX_RANKS_PER_CORE_WITH_DEFAULT_NURSERY = 16;
const SMALL_NURSERY_MIB = 2;

type ThreadPort = SyncMessagePort<RpcResponse, RpcRequest | Notification>;

interface SupervisedThread extends ObservedThread {
  /** The world rank. */
  readonly rank: number;
  readonly port: ThreadPort;
  /** Undefined for a process's main thread. */
  terminate?: () => Promise<unknown>;
  report?: WaitReport | undefined;
  /** Valid while HAS_LEFTOVER is set. */
  leftover?: string;
}

function isWaiting({ activity }: ObservedThread): boolean {
  return Atomics.load(activity, IS_WAITING) !== 0 || Atomics.load(activity, IS_AWAITING) !== 0;
}

function listPendingErrors(threads: readonly SupervisedThread[]): { error: unknown; rank: number }[] {
  return threads.flatMap(({ report, rank }) =>
    report?.pendingError ? [{ error: deserializeError(report.pendingError), rank }] : [],
  );
}

function formatErrorSummary(error: unknown): string {
  return inspect(error, { breakLength: Infinity }).split("\n", 1)[0];
}

export interface SupervisorOptions {
  readonly heap: Heap;
  /** Undefined if threads write directly to the process's streams. */
  readonly output: Output | undefined;
  readonly argv: readonly string[];
  readonly inspector: Inspector | undefined;
  readonly formatWaitTable: Diagnostics["formatWaitTable"];
  /** Defined under an MPI launcher. */
  readonly progressService: ProgressService | undefined;
}

export class Supervisor {
  private readonly firstFailure = Promise.withResolvers<JobFailure>();
  /** Resolves with the first failure, if there ever is one. */
  readonly failure = this.firstFailure.promise;
  readonly compiler: ModuleCompiler;
  readonly stallDetector: StallDetector;
  /** Set by a pool before it starts its ranks. */
  poolObserver: PoolObserver | undefined = undefined;
  private readonly options: SupervisorOptions;
  private readonly heapInt32: Int32Array;
  private readonly threads: SupervisedThread[] = [];
  private readonly segments = new SegmentRegistry();
  private readonly resourceLimits: ResourceLimits;
  private readonly workerFactory: WorkerFactory;
  private readonly deadlockTimer = setInterval(() => this.checkForDeadlock(), DEADLOCK_CHECK_INTERVAL_MS).unref();
  private lastSnapshot: string | undefined = undefined;
  private isStopped = false;

  constructor(options: SupervisorOptions) {
    this.options = options;
    this.heapInt32 = options.heap.int32;
    this.stallDetector = new StallDetector(this.heapInt32);
    this.workerFactory = new WorkerFactory(this.heapInt32[JOB_SIZE]);
    const ranksPerCore = this.heapInt32[JOB_SIZE] / this.heapInt32[JOB_CORES];
    this.resourceLimits =
      ranksPerCore > MAX_RANKS_PER_CORE_WITH_DEFAULT_NURSERY ? { maxYoungGenerationSizeMb: SMALL_NURSERY_MIB } : {};
    this.compiler = new ModuleCompiler(
      // An MPI rank that calls `launch` must not spawn esbuild after MPI_Init, so it uses its own supervisor's service.
      threadIdentity.processInfo
        ? async (request) => supervisorClient.request({ type: "loader", request })
        : handleEsbuildRequest,
      (code, path) => options.inspector?.transform(code, path) ?? code,
    );
  }

  /** Only the first failure counts. */
  fail(failure: JobFailure): void {
    this.firstFailure.resolve(failure);
  }

  /** Serves the thread at the other end of `port`. */
  registerThread(descriptor: ThreadDescriptor, port: ThreadPort, activity: Int32Array): SupervisedThread {
    const thread = {
      descriptor,
      rank: this.options.progressService?.processInfo.rank ?? descriptor.rank,
      port,
      activity,
    };
    this.threads.push(thread);
    port.listen((message) => this.handleMessage(thread, message));
    return thread;
  }

  /** `onExit` is called if the worker exits with code 0. Without it, an exit with work outstanding is a failure. */
  startWorker(descriptor: ThreadDescriptor, assignment: WorkerAssignment, onExit?: () => void): Worker {
    const { output, argv, inspector, progressService } = this.options;
    const { port1, port2 } = new MessageChannel();
    const thread = this.registerThread(descriptor, new SyncMessagePort(port1), createThreadActivity());
    const { rank } = thread;
    const data: WorkerData = {
      ...assignment,
      identity: { descriptor, processInfo: progressService?.processInfo },
      terminationGuard: createTerminationGuard(),
      activity: thread.activity,
      reportsLeftovers: this.poolObserver?.reportsLeftovers === true,
      supervisor: thread.port.getRemoteDescriptor(port2),
      output: output?.registerThread(rank),
      argv,
      inspection: inspector?.createThreadConfig(rank, descriptor.isRankMain),
    };
    const worker = this.workerFactory.createWorker(descriptor.isRankMain, getBundleUrl("worker"), {
      workerData: { mpi4ts: data },
      transferList: assignment.invocations ? [port2, assignment.invocations.port] : [port2],
      execArgv: [],
      resourceLimits: this.resourceLimits,
      stdout: true,
      stderr: true,
    });
    port1.unref();
    thread.terminate = () => acquireTerminationGuard(data.terminationGuard).then(() => worker.terminate());
    worker.on("error", (error) => this.fail({ error: translateWorkerError(error, rank), rank, exitCode: 1 }));
    worker.on("exit", (exitCode) => this.handleExit(thread, exitCode, onExit));
    return worker;
  }

  private handleExit(thread: SupervisedThread, exitCode: number, onExit: (() => void) | undefined): void {
    if (this.isStopped) return;
    this.drainMessages(thread);
    Atomics.store(thread.activity, MAY_RUN_CALLBACKS, 0);
    const { descriptor, rank } = thread;
    const isBusy = hasWork(this.heapInt32, descriptor.block);
    if (exitCode === 0 && onExit) {
      if (isBusy) adjustWorkCount(this.heapInt32, descriptor.block, -1);
      onExit();
    } else if (exitCode !== 0 || isBusy) {
      // An idle additional thread exits with code 0 when the thread that started it does, which is no failure.
      const subject = descriptor.isRankMain ? `rank ${rank}` : `a thread of rank ${rank}`;
      const error = createJobError("ERR_ABORTED", rank, `${subject} exited with code ${exitCode}`);
      this.fail({ error, rank, exitCode: exitCode & 0xff || 1 });
    }
  }

  private drainMessages(thread: SupervisedThread): void {
    const { port } = thread.port;
    for (let entry = receiveMessageOnPort(port); entry; entry = receiveMessageOnPort(port)) {
      this.handleMessage(thread, entry.message);
    }
  }

  private handleMessage(thread: SupervisedThread, message: RpcRequest | Notification): void {
    const { output, inspector, progressService } = this.options;
    // Traces and warnings need what a thread sent just before it was stopped.
    if (message.type === "inspector") inspector?.receive(message.message);
    if (message.type === "lateError")
      this.poolObserver?.onLateError(deserializeError(message.error), thread.rank, message.jobNumber);
    if (this.isStopped) return;
    const failRank = (error: unknown, exitCode = 1): void => this.fail({ error, rank: thread.rank, exitCode });
    const respond = (result: Promise<unknown>): void => {
      result.then(
        (value) => thread.port.send({ value }),
        (error) => thread.port.send({ error: serializeError(error) }),
      );
    };
    switch (message.type) {
      case "loader":
        respond(this.compiler.handleRequest(message.request));
        break;
      case "fetchSegment":
        respond(this.segments.fetch(message.id));
        break;
      case "publishSegment":
        this.segments.publish(message.id, message.buffer);
        break;
      case "withdrawSegment":
        this.segments.withdraw(message.id);
        break;
      case "spawnThread":
        try {
          this.startWorker(message.descriptor, message.assignment).unref();
        } catch (error) {
          failRank(error);
        }
        break;
      case "progressThread":
        progressService?.handleMessage(message.message);
        break;
      case "waitState":
        thread.report = message.report;
        break;
      case "failure": {
        const error = deserializeError(message.error);
        if (progressService && error instanceof MpiError && error.rank !== thread.rank)
          setTimeout(failRank, REMOTE_ERROR_DELAY_MS, error, message.exitCode);
        else failRank(error, message.exitCode);
        break;
      }
      case "leftover":
        thread.leftover = message.description;
        break;
      case "stdin":
        output?.allowPrompts();
        serveStdin(message.port, failRank);
        break;
    }
  }

  /** Returns the failure of a pool job whose threads have all finished, if one of them has reported a leftover. */
  findLeftover(): JobFailure | undefined {
    const thread = this.threads.find(({ activity }) => Atomics.load(activity, HAS_LEFTOVER) !== 0);
    if (thread === undefined) return undefined;
    this.drainMessages(thread);
    const { rank, descriptor, leftover } = thread;
    const message = `rank ${rank}: ${descriptor.isRankMain ? "the job" : "a thread of the job"} ended with ${leftover}`;
    return { error: createJobError("ERR_PENDING", rank, message), rank, exitCode: 1 };
  }

  /** Like `findLeftover`, for a collective call on `world` that only some ranks made and that sent nothing, as `dup`. */
  findUnmatchedCollective(): JobFailure | undefined {
    const getSequenceNumber = ({ activity }: ObservedThread): number => Atomics.load(activity, WORLD_SEQUENCE_NUMBER);
    const expected = getSequenceNumber(this.threads[0]);
    const thread = this.threads.find((other) => other.descriptor.isRankMain && getSequenceNumber(other) !== expected);
    if (thread === undefined) return undefined;
    const { rank } = thread;
    const comparison = getSequenceNumber(thread) > expected ? "more" : "fewer";
    const message = `rank ${rank}: the job ended with ${comparison} collective calls on world than on rank 0`;
    return { error: createJobError("ERR_PENDING", rank, message), rank, exitCode: 1 };
  }

  private snapshotThreads(): string | undefined {
    // A thread clears MAY_RUN_CALLBACKS after its last callback, so the snapshot that follows sees any wakeup by it.
    const callbackBlocks = new Set<number>();
    let idleSnapshot = "";
    for (const { descriptor, activity } of this.threads.filter(mayRunCallbacks)) {
      const doorbellValue = Atomics.load(activity, IDLE_DOORBELL_VALUE);
      if (doorbellValue !== 0 && doorbellValue === loadDoorbell(this.heapInt32, descriptor.rank))
        idleSnapshot += `${descriptor.block}@${doorbellValue} `;
      else callbackBlocks.add(descriptor.block);
    }
    return snapshotBlockedThreads(this.heapInt32, callbackBlocks)?.concat(idleSnapshot);
  }

  private checkForDeadlock(): void {
    const previous = this.lastSnapshot;
    this.lastSnapshot = this.snapshotThreads();
    if (previous !== undefined && previous === this.lastSnapshot)
      void this.interrupt("ERR_DEADLOCK", "no rank can go on", 1);
    // Under an MPI launcher the other ranks are not visible, so a long wait says nothing about the job.
    else if (!this.options.progressService && this.stallDetector.isReportDue(this.threads)) void this.reportStall();
  }

  private async reportStall(): Promise<void> {
    await this.collectWaitStates();
    if (this.isStopped) return;
    // Any other pending error waits for an operation that a wake source may still complete.
    const [failure] = listPendingErrors(this.threads.filter(({ report }) => report?.isUnwinding));
    if (failure) {
      this.fail({ ...failure, exitCode: 1 });
      return;
    }
    const cause = "only unref'd handles, timers or Atomics.waitAsync can wake a rank";
    process.stderr.write(
      `mpi4ts: the job has stalled for ${STALL_REPORT_DELAY_MS / 1000} s; ${cause}\n${this.formatWaitTable()}\n`,
    );
  }

  private getState(thread: SupervisedThread): ThreadStatus["state"] {
    if (thread.report) return thread.report;
    const isCallbackWaiting = mayRunCallbacks(thread) && isWaiting(thread);
    if (!hasWork(this.heapInt32, thread.descriptor.block) && !isCallbackWaiting) return "finished";
    return isKeptAlive(thread) && !isWaiting(thread) ? "awaitingPromise" : "running";
  }

  private formatWaitTable(): string {
    const table = this.options.formatWaitTable(
      this.threads.map((thread) => ({
        rank: thread.rank,
        isRankMain: thread.descriptor.isRankMain,
        state: this.getState(thread),
      })),
    );
    const errorRows = listPendingErrors(this.threads).map(
      ({ error, rank }) => `  rank ${rank}: ${formatErrorSummary(error)}`,
    );
    return errorRows.length === 0 ? table : [table, "pending errors:", ...errorRows].join("\n");
  }

  /** Asks all threads for their wait states, and resolves once each has answered or has had the time to. */
  private async collectWaitStates(): Promise<void> {
    for (const thread of this.threads) thread.report = undefined;
    const start = performance.now();
    const mayStillAnswer = (thread: SupervisedThread): boolean => {
      // A report may be queued behind the timer that resumed this function.
      this.drainMessages(thread);
      const timeoutMs = isWaiting(thread) ? WAITING_REPORT_TIMEOUT_MS : RUNNING_REPORT_TIMEOUT_MS;
      return this.getState(thread) === "running" && performance.now() < start + timeoutMs;
    };
    requestWaitStates(this.heapInt32);
    // The heap of a stopped job may already belong to another one.
    do await delay(WAIT_STATE_POLL_MS);
    while (!this.isStopped && this.threads.some(mayStillAnswer));
  }

  /** Fails the job with `reason` and a table of what each thread waits for. */
  async interrupt(code: string, reason: string, exitCode: number): Promise<void> {
    clearInterval(this.deadlockTimer);
    await this.collectWaitStates();
    // On a cluster a deadlock cannot be proved, so a pending error is taken as the cause of any interruption.
    const [failure] = listPendingErrors(this.threads);
    if (failure && (code === "ERR_DEADLOCK" || this.options.progressService)) {
      this.fail({ ...failure, exitCode });
      return;
    }
    const table = this.formatWaitTable();
    const rank = this.threads.find(({ report }) => report)?.rank ?? 0;
    this.fail({ error: createJobError(code, rank, `${reason}\n${table}`), rank: undefined, exitCode });
  }

  /** Terminates every worker, and resolves once all have exited. One that is inside a system call may take any time. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.options.progressService?.stop();
    clearInterval(this.deadlockTimer);
    await Promise.all([...this.threads.map(({ terminate }) => terminate?.()), this.compiler.close()]);
    for (const thread of this.threads) {
      this.drainMessages(thread);
      thread.port.port.close();
    }
  }
}
