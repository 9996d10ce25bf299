// Implements `Pool`: a queue of jobs, run on a worker group that is replaced after a failure.

import { format, parse } from "node:path";
import { inspect } from "node:util";
import type { ArrayType, Numbers } from "../../core/element-types.ts";
import { throwMpiError } from "../../core/errors.ts";
import type { SerializedValue } from "../../core/serialization.ts";
import { ArgumentSerializer } from "./arguments.ts";
import type { JobSettings } from "./job.ts";
import { getValidatedSignal, type Pool } from "./options.ts";
import { PoolMemory } from "./pool-memory.ts";
import { WorkerGroup } from "./worker-group.ts";

function ignoreError(): void {}

function formatErrorDetail(error: unknown): string {
  return (error instanceof Error && error.stack) || inspect(error);
}

/**
 * Rejects as soon as `signal` is aborted, unless the job has called `onStart`: a started job must first stop its ranks.
 */
function rejectIfAbortedWhileQueued<T>(signal: AbortSignal, enqueue: (onStart: () => void) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener("abort", onAbort, { once: true });
    enqueue(() => signal.removeEventListener("abort", onAbort)).then(resolve, reject);
  });
}

export class RankPool implements Pool<unknown> {
  private readonly memory = new PoolMemory();
  private readonly serializer = new ArgumentSerializer();
  private workers: WorkerGroup | undefined = undefined;
  private groupCount = 0;
  private jobCount = 0;
  private runningJobNumber: number | undefined = undefined;
  /** The warnings about late errors of the current group. A group with any is replaced before the next job. */
  private readonly lateErrorWarnings = new Set<string>();
  /** Resolves when every queued step has ended. */
  private queue: Promise<unknown> = Promise.resolve();
  private queuedCount = 0;
  private closing: Promise<void> | undefined = undefined;
  private readonly url: string;
  private readonly options: Omit<JobSettings, "argv">;

  constructor(url: string, options: Omit<JobSettings, "argv">) {
    this.url = url;
    this.options = options;
  }

  /** Runs `step` after the queued steps, or synchronously if there are none. */
  private enqueue<T>(step: () => Promise<T>): Promise<T> {
    const runStep = async (): Promise<T> => {
      try {
        return await step();
      } finally {
        this.queuedCount--;
      }
    };
    const result = this.queuedCount++ === 0 ? runStep() : this.queue.then(runStep);
    this.queue = result.catch(ignoreError);
    return result;
  }

  async run(arg?: unknown, options?: { signal?: AbortSignal }): Promise<unknown[]> {
    if (this.closing) throwMpiError("ERR_ARG", "run: cannot start a job on a closed pool");
    const signal = getValidatedSignal("run", options);
    const serialized = this.serializer.serialize("run", arg);
    // The caller may modify its non-shared arrays while the job is queued.
    const queuedArg = this.queuedCount === 0 ? serialized : structuredClone(serialized);
    const jobNumber = ++this.jobCount;
    if (!signal) return this.enqueue(() => this.runJob(jobNumber, queuedArg, undefined));
    return rejectIfAbortedWhileQueued(signal, (onStart) =>
      this.enqueue(() => {
        onStart();
        return this.runJob(jobNumber, queuedArg, signal);
      }),
    );
  }

  private async runJob(jobNumber: number, arg: SerializedValue, signal: AbortSignal | undefined): Promise<unknown[]> {
    // A callback of an earlier job may have sent a message since that job ended.
    if (this.workers?.mayHaveLeftovers()) await this.workers.checkLeftovers(undefined);
    if (this.mustReplaceGroup()) await this.terminateFailedGroup();
    signal?.throwIfAborted();
    this.workers ??= this.createWorkerGroup();
    const { workers } = this;
    this.runningJobNumber = jobNumber;
    const results = await workers.run({ url: this.url, arg, jobNumber }, signal);
    this.runningJobNumber = undefined;
    if (workers.mayHaveLeftovers()) await workers.checkLeftovers(signal);
    // The checker reports its last diagnostics when the ranks have stopped, and they belong to this job.
    if (workers.isHealthy && !this.options.check) workers.enterIdleState();
    else await this.terminateGroup();
    return results;
  }

  private createWorkerGroup(): WorkerGroup {
    const { trace } = this.options;
    const options = {
      ...this.options,
      trace: ++this.groupCount > 1 && trace ? getNumberedPath(trace, this.groupCount) : trace,
    };
    this.lateErrorWarnings.clear();
    return new WorkerGroup(options, {
      // The checker reports leftovers itself, with their source locations.
      reportsLeftovers: !options.check,
      onIdleFailure: () => void this.enqueue(() => this.terminateFailedGroup()),
      onLateError: (error, rank, jobNumber) => this.handleLateError(error, rank, jobNumber),
    });
  }

  /** The error fails its job if other ranks are still running it, and is otherwise emitted as a warning. */
  private handleLateError(error: unknown, rank: number, jobNumber: number): void {
    if (jobNumber === this.runningJobNumber) {
      this.workers?.fail({ error, rank, exitCode: 1 });
      return;
    }
    const warning = `job ${jobNumber} of the pool on ${this.url} threw on rank ${rank} after it had finished`;
    const detail = formatErrorDetail(error);
    // An interval may throw the same error until the ranks are replaced.
    if (this.lateErrorWarnings.has(warning + detail)) return;
    this.lateErrorWarnings.add(warning + detail);
    process.emitWarning(warning, { detail });
    void this.enqueue(() => this.terminateFailedGroup());
  }

  private mustReplaceGroup(): boolean {
    return this.workers?.isHealthy === false || (this.workers !== undefined && this.lateErrorWarnings.size !== 0);
  }

  private async terminateGroup(): Promise<void> {
    const { workers } = this;
    this.workers = undefined;
    await workers?.terminate().finally(() => workers.hasUnterminatedRank && this.serializer.retainForever());
  }

  /** Terminates a group that failed between jobs. No job can reject with the error, so it is emitted as a warning. */
  private async terminateFailedGroup(): Promise<void> {
    if (!this.mustReplaceGroup()) return;
    await this.terminateGroup().catch((error) => {
      process.emitWarning(`a rank of the pool on ${this.url} failed between jobs`, {
        detail: formatErrorDetail(error),
      });
    });
  }

  alloc<A extends Numbers>(type: ArrayType<A>, length: number): A {
    return this.memory.alloc(type, length) as A;
  }

  free(array: Numbers): void {
    const recycle = this.memory.retire(array);
    void this.enqueue(async () => recycle());
  }

  close(): Promise<void> {
    this.closing ??= this.enqueue(() => this.terminateGroup().finally(() => this.serializer[Symbol.dispose]()));
    return this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Returns the trace path of a later worker group, since each group writes its own trace. */
function getNumberedPath(path: string, groupNumber: number): string {
  const { dir, name, ext } = parse(path);
  return format({ dir, name: `${name}-${groupNumber}`, ext });
}
