// Converts between a thread's clock and the host's clock, so that the records of different threads can be aligned.

import { performance } from "node:perf_hooks";

/** Returns the milliseconds to add to this thread's `performance.now()` to get the host's monotonic time. */
export function measureClockOffset(): number {
  // A delay between the two readings can only reduce the difference, so the largest sample is the most accurate.
  const differences = Array.from({ length: 8 }, () => Number(process.hrtime.bigint()) / 1e6 - performance.now());
  return Math.max(...differences);
}
