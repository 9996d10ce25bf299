// Starts workers with V8 resource limits that keep them within `ulimit -v` and `ulimit -d`.

import { type ResourceLimits, Worker, type WorkerOptions } from "node:worker_threads";
import { createJobError } from "../../core/errors.ts";
import { createLimitError, formatLimit, getMemoryBudget, MIB, MIN_CODE_RANGE_MIB } from "../../core/memory-budget.ts";

/** The smallest worker's JavaScript heap. */
const MIN_OLD_GENERATION_MIB = 24;
const MIN_YOUNG_GENERATION_MIB = 2;
/** A worker with this much spare memory can have V8's default limits. */
const DEFAULT_WORKER_MIB = 6 << 10;

/** The workers of this thread's jobs that have not mapped their memory yet. */
let startingCount = 0;

export function getStartingWorkerCount(): number {
  return startingCount;
}

/** Leaves a third of `spareMiB` for array buffers, additional threads and V8's overhead. */
function computeResourceLimits(spareMiB: number): ResourceLimits {
  if (spareMiB >= DEFAULT_WORKER_MIB) return {};
  return {
    codeRangeSizeMb: MIN_CODE_RANGE_MIB + Math.floor(spareMiB / 32),
    maxYoungGenerationSizeMb: MIN_YOUNG_GENERATION_MIB + Math.floor(spareMiB / 64),
    maxOldGenerationSizeMb: MIN_OLD_GENERATION_MIB + Math.floor(spareMiB * 0.6),
  };
}

/** Starts a worker whose limits let it grow by `spareBytes`. `options.resourceLimits` take precedence. */
function startWorker(url: URL, options: WorkerOptions, spareBytes: number): Worker {
  const limits = computeResourceLimits(Math.max(0, spareBytes) / MIB);
  const worker = new Worker(url, { ...options, resourceLimits: { ...limits, ...options.resourceLimits } });
  const markStarted = (): void => {
    startingCount--;
    worker.off("online", markStarted).off("exit", markStarted);
  };
  startingCount++;
  return worker.on("online", markStarted).on("exit", markStarted);
}

/** Starts a worker that no job has budgeted for, with half of the spare memory. Throws ERR_NO_MEM if it does not fit. */
export function createAdditionalWorker(url: URL, options: WorkerOptions): Worker {
  const budget = getMemoryBudget(startingCount + 1);
  if (budget && budget.spareBytes < 0) throw createLimitError("a thread", budget);
  return startWorker(url, options, (budget?.spareBytes ?? Infinity) / 2);
}

/** Starts the workers of a job. The ranks, which the job has checked to fit, get equal shares of the spare memory. */
export class WorkerFactory {
  private readonly shareBytes: number;

  constructor(rankCount: number) {
    this.shareBytes = (getMemoryBudget(startingCount + rankCount)?.spareBytes ?? Infinity) / rankCount;
  }

  createWorker(isRankMain: boolean, url: URL, options: WorkerOptions): Worker {
    return isRankMain ? startWorker(url, options, this.shareBytes) : createAdditionalWorker(url, options);
  }
}

/** Returns the error of a worker of `rank`, or ERR_NO_MEM if a process limit caused the worker to run out of memory. */
export function translateWorkerError(error: unknown, rank: number): unknown {
  const budget =
    (error as NodeJS.ErrnoException | undefined)?.code === "ERR_WORKER_OUT_OF_MEMORY" && getMemoryBudget(0);
  if (!budget) return error;
  const message = `rank ${rank}: the JavaScript heap exceeded its share of ${formatLimit(budget.limit)}`;
  return createJobError("ERR_NO_MEM", rank, message);
}
