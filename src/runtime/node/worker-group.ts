// A job whose ranks run a sequence of invocations: one for `launch`, and many for a pool.

import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";
import type { InvocationReply } from "../../core/runtime-services.ts";
import { deserialize, deserializeError } from "../../core/serialization.ts";
import { mayHaveUnreceivedMessages } from "../../shm/deadlock-detection.ts";
import type { JobFailure, PoolObserver, WorkerCommand } from "../protocol.ts";
import { Job, type JobSettings } from "./job.ts";
import { waitForFlushedOutput } from "./output.ts";
import { SyncMessagePort } from "./sync-message-port.ts";

const MAX_TIMER_DELAY_MS = 2 ** 31 - 1;

function getErrorWithRank({ error, rank }: JobFailure): unknown {
  if (error instanceof Error && !("rank" in error) && rank !== undefined) Reflect.set(error, "rank", rank);
  return error;
}

interface RunningInvocation {
  readonly results: unknown[];
  /** The ranks that have not answered. */
  readonly pendingRanks: Set<number>;
  finish(): void;
}

export interface WorkerGroupObserver extends PoolObserver {
  /** Called if the group becomes unhealthy between two invocations. */
  onIdleFailure(): void;
}

export class WorkerGroup {
  /** False once the job has failed or a rank has exited. */
  isHealthy = true;
  /** True if a rank was in a system call and could not be terminated. It may still write to any shared memory. */
  hasUnterminatedRank = false;
  private readonly job: Job;
  private readonly channels: SyncMessagePort<WorkerCommand, InvocationReply>[] = [];
  /** Keeps the host's event loop alive during an invocation, because the workers are unref'd. */
  private readonly keepAliveTimer: NodeJS.Timeout;
  private isAborted = false;
  private failure: JobFailure | undefined = undefined;
  private currentInvocation: RunningInvocation | undefined = undefined;
  private readonly observer: WorkerGroupObserver | undefined;

  /** `observer` is given by a pool. */
  constructor(settings: Omit<JobSettings, "argv">, observer?: WorkerGroupObserver) {
    this.observer = observer;
    this.job = new Job({ ...settings, argv: process.argv });
    this.keepAliveTimer = setInterval(() => {}, MAX_TIMER_DELAY_MS);
    const { supervisor } = this.job;
    supervisor.poolObserver = observer;
    void supervisor.failure.then((failure) => this.fail(failure));
    try {
      for (let rank = 0; rank < settings.ranks; rank++) this.spawnRank(rank);
    } catch (error) {
      supervisor.fail({ error, rank: undefined, exitCode: 1 });
    }
  }

  /** Only the first failure counts. */
  fail(failure: JobFailure): void {
    this.failure ??= failure;
    this.markUnhealthy();
    this.currentInvocation?.finish();
  }

  private spawnRank(rank: number): void {
    const { port1, port2 } = new MessageChannel();
    const channel = new SyncMessagePort<WorkerCommand, InvocationReply>(port1);
    this.channels.push(channel);
    channel.listen((reply) => this.handleReply(rank, reply));
    port1.unref();
    const onExit = (): void => {
      // The rank called process.exit(0), perhaps after it had answered.
      this.markUnhealthy();
      const reply = receiveMessageOnPort(port1)?.message as InvocationReply | undefined;
      this.handleReply(rank, reply ?? { result: { value: undefined, descriptors: undefined } });
    };
    this.job.supervisor
      .startWorker(this.job.descriptors[rank], { invocations: channel.getRemoteDescriptor(port2) }, onExit)
      .unref();
  }

  private markUnhealthy(): void {
    const wasIdle = this.isHealthy && !this.currentInvocation;
    this.isHealthy = false;
    if (wasIdle) this.observer?.onIdleFailure();
  }

  private handleReply(rank: number, reply: InvocationReply): void {
    const { currentInvocation } = this;
    if ("error" in reply) {
      this.job.supervisor.fail({ error: deserializeError(reply.error), rank, exitCode: 1 });
    } else if (currentInvocation?.pendingRanks.delete(rank)) {
      currentInvocation.results[rank] = deserialize(reply.result);
      if (currentInvocation.pendingRanks.size !== 0) return;
      this.job.flushOutput();
      const drained = waitForFlushedOutput();
      if (drained) void drained.then(currentInvocation.finish);
      else currentInvocation.finish();
    }
  }

  /** Resolves with the results in rank order. They are invalid if the job has failed, which `terminate` reports. */
  run(command: WorkerCommand, signal: AbortSignal | undefined): Promise<unknown[]> {
    const { supervisor, descriptors } = this.job;
    const onAbort = (): void => {
      this.isAborted = true;
      supervisor.fail({ error: signal?.reason, rank: undefined, exitCode: 1 });
    };
    return new Promise((resolve) => {
      const results = descriptors.map((): unknown => undefined);
      const finish = (): void => {
        this.currentInvocation = undefined;
        signal?.removeEventListener("abort", onAbort);
        resolve(results);
      };
      this.currentInvocation = { results, pendingRanks: new Set(descriptors.keys()), finish };
      signal?.addEventListener("abort", onAbort);
      this.keepAliveTimer.ref();
      supervisor.stallDetector.reset();
      this.job.markRanksBusy();
      try {
        for (const channel of this.channels) channel.send(command);
      } catch (error) {
        supervisor.fail({ error, rank: undefined, exitCode: 1 });
      }
    });
  }

  /** Whether `checkLeftovers` may find something. Reads only shared memory, so a clean job needs no second round trip. */
  mayHaveLeftovers(): boolean {
    if (!this.isHealthy || !this.observer?.reportsLeftovers) return false;
    const { supervisor, heap } = this.job;
    const failure = supervisor.findLeftover() ?? supervisor.findUnmatchedCollective();
    return failure !== undefined || mayHaveUnreceivedMessages(heap.int32);
  }

  /** Called between invocations. Fails the group if a message, a request or an epoch would reach the next one. */
  async checkLeftovers(signal: AbortSignal | undefined): Promise<void> {
    const { supervisor } = this.job;
    if (supervisor.findLeftover() === undefined) await this.run("findUnreceivedMessage", signal);
    this.keepAliveTimer.unref();
    const failure = supervisor.findLeftover() ?? supervisor.findUnmatchedCollective();
    if (failure) this.fail(failure);
  }

  /** Called between invocations: allows the host process to exit. */
  enterIdleState(): void {
    this.keepAliveTimer.unref();
  }

  /** Stops the ranks, and then throws the job's failure, if it had one. */
  async terminate(): Promise<void> {
    this.isHealthy = false;
    this.keepAliveTimer.ref();
    const { failure, stopped } = await this.job
      .terminate(this.failure, true)
      .finally(() => clearInterval(this.keepAliveTimer));
    this.hasUnterminatedRank = !stopped;
    if (!this.isAborted) await waitForFlushedOutput();
    if (failure) throw getErrorWithRank(failure);
  }
}
