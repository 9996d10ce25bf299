// Detects memory leaks from samples of the resident set size.
import assert from "node:assert/strict";

/** Well above the variation that garbage collection causes, and below 2 ranks leaking 50 bytes a million times. */
export const MAX_GROWTH_MIB = 64;

export const getResidentMiB = () => Math.round(process.memoryUsage.rss() / 2 ** 20);

/** `samples` are in MiB. The first two are ignored, because heaps and compiled code grow during warm-up. */
export function assertNoMemoryGrowth(samples, log) {
  log(`resident MiB: ${samples.join(" ")}`);
  const growth = Math.max(...samples.slice(2)) - samples[2];
  assert.ok(growth < MAX_GROWTH_MIB, `memory grew by ${growth} MiB`);
}
