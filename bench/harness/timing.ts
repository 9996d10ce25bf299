// The timing method of the benchmark cases. ../baselines/measure.h and ../baselines/cases.py implement the same method.
import { getMedian } from "./statistics.ts";

export const DEFAULT_BATCH_MS = 20;
const BATCH_COUNT = 5;
/** A batch that is shorter than this fraction of the target duration restarts the calibration. */
const MIN_BATCH_FRACTION = 0.75;

/**
 * Doubles the iteration count until a batch lasts `batchMs`, then returns the median time per iteration of five more
 * batches. Preemption or unoptimized code can end the doubling early, so it resumes if one of the five is too short.
 * `timeBatch` returns seconds.
 */
export function measureSecondsPerIteration(
  timeBatch: (iterations: number) => number,
  batchMs: number = DEFAULT_BATCH_MS,
): number {
  const targetSeconds = batchMs / 1000;
  const minSeconds = MIN_BATCH_FRACTION * targetSeconds;
  for (let iterations = 1; ; iterations *= 2) {
    if (timeBatch(iterations) < targetSeconds) continue;
    const batchSeconds: number[] = [];
    for (let seconds = timeBatch(iterations); seconds >= minSeconds; seconds = timeBatch(iterations)) {
      batchSeconds.push(seconds);
      if (batchSeconds.length === BATCH_COUNT) return getMedian(batchSeconds) / iterations;
    }
  }
}
