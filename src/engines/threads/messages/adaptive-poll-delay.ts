// Delays the first poll for a reply. Polling takes the cache line away from the rank that is about to write the reply,
// so the line is transferred twice instead of once. The delay adapts to the time at which replies usually arrive.

import { fenceWord, loadWord, spinWhileEqual } from "../../../shm/thread-heap.ts";
import { maySpin, spinBriefly } from "../progress.ts";

// Durations are counted in polls, which take under half a nanosecond each.
const MAX_DELAY_POLLS = 700;
const DELAY_INCREMENT_POLLS = 24;
/**
 * If the first poll succeeds, the delay decreases slightly. If one of this many further polls does, it increases.
 * Otherwise it is halved.
 */
const DELAY_INCREASE_THRESHOLD_POLLS = 400;

let delayPolls = 0;

/** Polls `word` briefly, after a send to the rank that writes it. Returns its last value, which is 0 without a reply. */
export function spinForReply(word: number): number {
  if (!maySpin()) return loadWord(word);
  // A delay loop: `fenceWord` is always 0 and private to this thread.
  spinWhileEqual(fenceWord, 0, delayPolls);
  const firstValue = loadWord(word);
  if (firstValue !== 0) {
    if (delayPolls > 0) delayPolls -= 1 + (delayPolls >> 7);
    return firstValue;
  }
  const laterValue = spinWhileEqual(word, 0, DELAY_INCREASE_THRESHOLD_POLLS);
  delayPolls = laterValue !== 0 ? Math.min(MAX_DELAY_POLLS, delayPolls + DELAY_INCREMENT_POLLS) : delayPolls >> 1;
  return laterValue || spinBriefly(word, 0);
}
