// A self-scheduling task farm. Ranks claim batches of consecutive task indices from a shared counter. Each rank times
// its claims and its tasks, and chooses its batch size so that claiming takes a small fraction of its time: long tasks
// are claimed one at a time, and short tasks in large batches.

import { type Comm, MpiError, now, PROC_NULL, world } from "mpi4ts";
import { checkComm, checkSameOnAllRanks, formatValue, isCount, throwMpiError } from "./checks.ts";
import { Counter } from "./counter.ts";
import {
  createFarmError,
  createGatherFailure,
  createResultFailure,
  createThrowFailure,
  isTaskFailure,
  markAsThrown,
  type TaskFailure,
} from "./farm-failure.ts";
import { ProgressBar } from "./progress.ts";

/** V8 stores a longer result array as a dictionary, and aborts the process when the dictionary overflows. */
const MAX_TASK_COUNT = 2 ** 25;
/** The target ratio of the time to run a batch to the time to claim it. */
const RUN_TO_CLAIM_TIME_RATIO = 50;
/** A batch is at most this fraction of the unclaimed tasks per rank, so that all ranks finish together. */
const MAX_BATCH_FRACTION = 1 / 4;
/** A rank adds this to the counter when a task fails, which ends all claims. Claims alone never reach it. */
const FAILURE_INCREMENT = 2 ** 32;
/** A batch runs this long only if its tasks are much slower than earlier ones. It then polls for a failure. */
const FAILURE_POLL_INTERVAL_SECONDS = 0.01;
const TASKS_PER_CLOCK_READ = 32;
/** The fraction of a rank's time that it may spend on checking its results while tasks remain. */
const MAX_CHECK_FRACTION = 1 / 100;

export interface FarmOptions {
  /** Draws a progress bar on stderr, if stderr is a terminal. Only rank 0's value is used. */
  readonly progress?: boolean;
}

/** The results of one rank, in the order in which it ran its batches. */
interface RankResults<R> {
  /** Two elements per batch: the start (inclusive) and the end (exclusive) of its task indices. */
  readonly batchBounds: number[];
  readonly results: R[];
}

/** Runs this rank's share of the tasks. */
class TaskRunner<R> implements RankResults<R> {
  readonly batchBounds: number[] = [];
  readonly results: R[] = [];
  failure: TaskFailure | undefined = undefined;
  private readonly comm: Comm;
  private readonly taskCounter: Counter;
  private readonly task: (index: number) => R;
  private readonly startTime = now();
  /** The number of leading `results` that are known to be serializable, and the time spent on checking them. */
  private checkedCount = 0;
  private checkDuration = 0;

  constructor(comm: Comm, taskCounter: Counter, task: (index: number) => R) {
    this.comm = comm;
    this.taskCounter = taskCounter;
    this.task = task;
  }

  /** Claims and runs batches until all `taskCount` tasks have been claimed, or a task has failed on any rank. */
  runBatches(taskCount: number, progressBar: ProgressBar | undefined): void {
    let batchSize = 1;
    let claimStartTime = now();
    while (true) {
      const start = this.taskCounter.next(batchSize);
      if (start >= taskCount) return;
      const runStartTime = now();
      const end = Math.min(taskCount, start + batchSize);
      this.batchBounds.push(start, end);
      const isComplete = this.runBatch(start, end, runStartTime);
      if (isComplete) this.checkResultsWithinBudget();
      if (this.failure) this.taskCounter.next(FAILURE_INCREMENT);
      if (this.failure || !isComplete) return;
      const runEndTime = now();
      progressBar?.addCompleted(end - start);

      // An interval below the clock's resolution gives 0 or NaN, and then the timing does not limit the batch size.
      const targetSize =
        (batchSize * RUN_TO_CLAIM_TIME_RATIO * (runStartTime - claimStartTime)) / (runEndTime - runStartTime) ||
        Infinity;
      const maxSize = (MAX_BATCH_FRACTION * (taskCount - end)) / this.comm.size;
      batchSize = Math.max(1, Math.floor(Math.min(targetSize, 2 * batchSize, maxSize)));
      claimStartTime = runEndTime;
    }
  }

  /** Returns false if a task failed, on this rank or another, before the end of the batch. */
  private runBatch(start: number, end: number, startTime: number): boolean {
    const { results, task } = this;
    let pollTime = startTime + FAILURE_POLL_INTERVAL_SECONDS;
    let index = start;
    while (true) {
      const groupEnd = Math.min(end, index + TASKS_PER_CLOCK_READ);
      try {
        for (; index < groupEnd; index++) results.push(task(index));
      } catch (cause) {
        this.failure = createThrowFailure(index, cause);
        return false;
      }
      if (index === end) return true;
      if (now() < pollTime) continue;
      if (this.taskCounter.next(0) >= FAILURE_INCREMENT) return false;
      pollTime = now() + FAILURE_POLL_INTERVAL_SECONDS;
    }
  }

  /** Detects a result that cannot be sent long before the gather would, in a small fraction of the running time. */
  private checkResultsWithinBudget(): void {
    const checkStartTime = now();
    const deadline = checkStartTime + MAX_CHECK_FRACTION * (checkStartTime - this.startTime) - this.checkDuration;
    let time = checkStartTime;
    while (!this.failure && this.checkedCount < this.results.length && time <= deadline) {
      this.checkResult(this.checkedCount++);
      time = now();
    }
    this.checkDuration += time - checkStartTime;
  }

  /** Sets `failure` if `results[resultIndex]` cannot be sent. */
  private checkResult(resultIndex: number): void {
    const result = this.results[resultIndex];
    if (typeof result === "number") return;
    try {
      this.comm.sendObject(result, PROC_NULL);
    } catch (cause) {
      this.failure = createResultFailure(this.getTaskIndex(resultIndex), result, cause as MpiError);
    }
  }

  private getTaskIndex(resultIndex: number): number {
    const { batchBounds } = this;
    let offset = resultIndex;
    let pair = 0;
    for (; offset >= batchBounds[pair + 1] - batchBounds[pair]; pair += 2)
      offset -= batchBounds[pair + 1] - batchBounds[pair];
    return batchBounds[pair] + offset;
  }

  /** Collective. Returns, on rank 0, the results or the failure of each rank. */
  gatherOutcomes(): (RankResults<R> | TaskFailure)[] | undefined {
    const { comm, batchBounds, results } = this;
    if (!this.failure) {
      try {
        return comm.gatherObject({ batchBounds, results }, 0);
      } catch (error) {
        // Only decoding throws any other error, and the gather is then complete.
        if (!(error instanceof MpiError)) return [createGatherFailure(error)];
        // A value is refused before anything is sent, so this rank can still join the gather.
        for (let index = 0; index < results.length && !this.failure; index++) this.checkResult(index);
        if (!this.failure && error.code !== "ERR_ARG") throw error;
        // The enclosing record can take a result over the depth limit.
        this.failure ??= createGatherFailure(error);
      }
    }
    return comm.gatherObject(markAsThrown(this.failure), 0);
  }
}

/** Returns the results of all ranks, ordered by task index. */
function mergeResults<R>(resultsByRank: readonly RankResults<R>[], taskCount: number): R[] {
  const merged = new Array<R>(taskCount);
  for (const { batchBounds, results } of resultsByRank) {
    let resultIndex = 0;
    for (let pair = 0; pair < batchBounds.length; pair += 2) {
      for (let index = batchBounds[pair]; index < batchBounds[pair + 1]; index++)
        merged[index] = results[resultIndex++];
    }
  }
  return merged;
}

/**
 * Runs `task` once for each index from 0 to `count` - 1, with dynamic load balancing over all ranks, including rank 0.
 * Collective; blocks. Built on `MPI_Fetch_and_op`, to claim tasks, and `MPI_Gatherv`, to collect the results.
 * @param comm The ranks that run the tasks.
 * @param count The number of tasks, at most 2^25 and the same on all ranks.
 * @param task A synchronous function of the task index. If it throws, or its result cannot be sent, the remaining tasks
 *   are abandoned, and `farm` throws a `FarmError` on every rank once the running tasks have returned.
 * @param options Whether to draw a progress bar.
 * @returns On rank 0, copies of the results, ordered by task index. On the other ranks, `undefined`.
 */
export function farm<R>(comm: Comm, count: number, task: (index: number) => R, options?: FarmOptions): R[] | undefined {
  checkComm("farm", comm);
  if (!isCount(count) || count > MAX_TASK_COUNT)
    throwMpiError("ERR_COUNT", `farm: count must be an integer from 0 to ${MAX_TASK_COUNT}, not ${formatValue(count)}`);
  if (typeof task !== "function") throwMpiError("ERR_ARG", `farm: task must be a function, not ${formatValue(task)}`);
  checkSameOnAllRanks(comm, "farm", "count", `${count}`);
  const showsProgress = comm.bcastObject(Boolean(options?.progress && process.stderr.isTTY), 0);
  const progressBar = showsProgress ? new ProgressBar(comm, count) : undefined;
  const taskCounter = new Counter(comm);
  const runner = new TaskRunner(comm, taskCounter, task);
  try {
    runner.runBatches(count, progressBar);
    progressBar?.waitForAllRanks();
  } finally {
    progressBar?.close();
  }
  taskCounter.free();
  const outcomes = runner.gatherOutcomes();
  const [firstFailure] = outcomes?.filter(isTaskFailure).sort((a, b) => a.taskIndex - b.taskIndex) ?? [];
  const failure = comm.bcastObject<TaskFailure | undefined>(firstFailure && markAsThrown(firstFailure), 0);
  // The rank that ran the task keeps the original error, with its class and all its properties.
  if (failure)
    throw createFarmError(
      failure.rank === world.rank && failure.taskIndex === runner.failure?.taskIndex ? runner.failure : failure,
    );
  return outcomes && mergeResults(outcomes as RankResults<R>[], count);
}
