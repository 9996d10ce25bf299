// Injects random delays into the threads engine. Only the jitter build includes this file; see patches.js.
import { sleepMs, yieldCore } from "../../src/platform/node.ts";
import { ENTRY_LOCAL, ENTRY_RECEIVED, ENTRY_WORDS, LEVEL_ENTRIES } from "../../src/shm/heap-layout.ts";

/** The initial value of every counter that may wrap. It must be even, because an odd doorbell means armed. */
export const INITIAL_COUNT = Number(process.env.INITIAL_COUNT ?? 0) | 0;

/** Sets both counts of every entry in the counter-table level from the word index `level` to `end`. */
export function initializeTableLevel(heapInt32: Int32Array, level: number, end: number): void {
  for (let entry = level + LEVEL_ENTRIES; entry + ENTRY_WORDS <= end; entry += ENTRY_WORDS) {
    heapInt32[entry + ENTRY_RECEIVED] = INITIAL_COUNT;
    heapInt32[entry + ENTRY_LOCAL] = INITIAL_COUNT;
  }
}

/** A thread keeps one probability for many calls, so it is alternately much faster and much slower than its peers. */
const DELAY_PROBABILITIES = [0, 0, 0.002, 0.02, 0.2];
let delayProbability = 0;
let skipsSpinning = false;
let remainingCalls = 0;

export function injectDelay(): void {
  if (--remainingCalls < 0) {
    delayProbability = DELAY_PROBABILITIES[Math.floor(Math.random() * DELAY_PROBABILITIES.length)];
    skipsSpinning = Math.random() < 0.5;
    remainingCalls = Math.random() * (delayProbability > 0.1 ? 200 : 2000);
  }
  if (Math.random() >= delayProbability) return;
  if (Math.random() < 0.1) sleepMs(Math.random() * 0.3);
  else yieldCore();
}

/** Whether a waiting thread skips spinning. Only a thread that sleeps can lose a wakeup. */
export const sleepsImmediately = (): boolean => skipsSpinning;

export function wrapKernels(kernels) {
  const wrapKernel = (kernel) => (a, b, c, d, e, f, g, h) => {
    injectDelay();
    const result = kernel(a, b, c, d, e, f, g, h);
    injectDelay();
    return result;
  };
  const wrapped = Object.fromEntries(Object.entries(kernels).map(([name, kernel]) => [name, wrapKernel(kernel)]));
  // This kernel makes two atomic accesses, so a delay must also be possible between them.
  const storeThenLoad = (storeIndex, value, loadIndex) => {
    wrapped.storeWord(storeIndex, value);
    return wrapped.loadWord(loadIndex);
  };
  return { ...wrapped, storeThenLoad };
}
