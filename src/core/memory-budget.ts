// Divides the memory that `ulimit -v` and `ulimit -d` allow among the heap and the workers. V8 aborts the process when
// it cannot map memory, so everything that maps much of it checks here first.

import { getProcessLimits, limitMallocArenas, type ProcessLimit } from "#platform";
import { createMpiError, formatCount, type MpiError } from "./errors.ts";

export const MIB = 2 ** 20;
/** V8 rounds a smaller code range up to this. */
export const MIN_CODE_RANGE_MIB = 64;
const MIN_HEAP_BYTES = 32 * MIB;
const MIN_HEAP_BYTES_PER_RANK = 2 * MIB;
/** From this `ulimit -v` on, Node gives a WebAssembly memory of any size guard regions that total GUARDED_HEAP_BYTES. */
const MIN_GUARDED_LIMIT_BYTES = 16 * 1024 * MIB;
const GUARDED_HEAP_BYTES = 8 * 1024 * MIB;

/** What the smallest worker maps for reading and writing: its code range, stack and JavaScript heap. */
const WORKER_DATA_BYTES = (MIN_CODE_RANGE_MIB + 40) * MIB;
/** The address space that V8 reserves for each worker's dispatch table. */
const WORKER_TABLE_BYTES = 256 * MIB;
/** Stays free for the supervisor's growth and for the stacks of the process's other threads. */
const HEADROOM_BYTES = 128 * MIB;
/** The address space of a malloc arena, which glibc may create for each new thread. */
const ARENA_BYTES = 64 * MIB;
/** The threads of Node that may not have an arena yet. */
const LATE_THREAD_COUNT = 6;
/** Above this `ulimit -v`, arenas are affordable, and they reduce contention in malloc. */
const MAX_ARENA_SHARING_LIMIT_BYTES = 32 * 1024 * MIB;

export interface MemoryBudget {
  readonly limit: ProcessLimit;
  /** What would remain under `limit`. Negative if the workers do not fit. */
  readonly spareBytes: number;
}

function getHeapCost({ option, maxBytes }: ProcessLimit, heapBytes: number): number {
  return heapBytes !== 0 && option === "-v" && maxBytes >= MIN_GUARDED_LIMIT_BYTES ? GUARDED_HEAP_BYTES : heapBytes;
}

function getWorkersCost({ option, maxBytes }: ProcessLimit, workerCount: number): number {
  if (option === "-d") return workerCount * WORKER_DATA_BYTES;
  const sharesArenas = maxBytes <= MAX_ARENA_SHARING_LIMIT_BYTES && limitMallocArenas();
  const arenaCount = sharesArenas ? 0 : workerCount + LATE_THREAD_COUNT;
  return workerCount * (WORKER_DATA_BYTES + WORKER_TABLE_BYTES) + arenaCount * ARENA_BYTES;
}

/**
 * Returns the tightest limit if `workerCount` more workers and a heap of `heapBytes` were created now, or undefined if
 * there is no limit.
 */
export function getMemoryBudget(workerCount: number, heapBytes = 0): MemoryBudget | undefined {
  const budgets = getProcessLimits().map((limit) => {
    const requiredBytes = HEADROOM_BYTES + getWorkersCost(limit, workerCount) + getHeapCost(limit, heapBytes);
    return { limit, spareBytes: limit.maxBytes - limit.usedBytes - requiredBytes };
  });
  return budgets.sort((a, b) => a.spareBytes - b.spareBytes)[0];
}

export function formatLimit({ option, maxBytes }: ProcessLimit): string {
  return `\`ulimit ${option}\` of ${Math.floor(maxBytes / MIB)} MiB`;
}

/** Returns the error for `subject`, whose budget is negative. */
export function createLimitError(subject: string, { limit, spareBytes }: MemoryBudget): MpiError {
  const missingMiB = Math.ceil(-spareBytes / MIB);
  return createMpiError("ERR_NO_MEM", `cannot start ${subject}: ${formatLimit(limit)} is ${missingMiB} MiB too low`);
}

/** Throws ERR_NO_MEM unless `workerCount` new workers and `heapBytes` fit in the limits. `ranks` is for the message. */
export function checkJobFits(ranks: number, workerCount: number, heapBytes: number): void {
  const budget = getMemoryBudget(workerCount, heapBytes);
  if (budget && budget.spareBytes < 0) throw createLimitError(`a job of ${formatCount(ranks, "rank")}`, budget);
}

/**
 * Returns the size for a new heap: at most `maxBytes`, and half of what `workerCount` new workers leave. Throws
 * ERR_NO_MEM if the minimum for `ranks` ranks does not fit.
 */
export function computeHeapBytes(ranks: number, workerCount: number, maxBytes: number): number {
  const minBytes = MIN_HEAP_BYTES + ranks * MIN_HEAP_BYTES_PER_RANK;
  checkJobFits(ranks, workerCount, minBytes);
  const spareBytes = getMemoryBudget(workerCount)?.spareBytes ?? Infinity;
  return Math.min(maxBytes, Math.max(minBytes, spareBytes / 2));
}
