// Drives the MPI library's progress engine, and estimates from the duration of each call whether it is moving data.

import type { Binding } from "./binding.ts";

/** With warm caches, a poll that finds no work takes less than this. */
const IDLE_POLL_MS = 0.008;
/** One operation may need several round trips, so polling continues this long after the last poll that did work. */
const ROUND_TRIP_MS = 0.15;
const MAX_POLLING_MS = 1;
/**
 * A poll that serves a request quickly can look idle. Polling at least this often gives the peer's next request about
 * one round trip to arrive, so that it need not wait for the next timer tick.
 */
const MIN_POLL_COUNT = 16;

/** A moving average of the duration of the first poll after a sleep. */
let coldPollMs = IDLE_POLL_MS;

/** Returns a function that makes the library progress all pending operations, by querying `idleRequest`. */
export function createLibraryPoller({ functions, constants, resultAddress }: Binding, idleRequest: number): () => void {
  return () => functions.Request_get_status(idleRequest, resultAddress, constants.STATUS_IGNORE);
}

/**
 * Calls `pollLibrary` while the library appears to be moving data, for at most MAX_POLLING_MS, and returns whether it
 * appeared to. MPI has no query for that, but a poll that does work takes longer than an idle one.
 */
export function pollWhileActive(pollLibrary: () => void): boolean {
  const start = performance.now();
  pollLibrary();
  let now = performance.now();
  let lastWorkTime = now - start > 2 * coldPollMs + IDLE_POLL_MS ? now : -Infinity;
  coldPollMs += (Math.min(now - start, 2 * coldPollMs) - coldPollMs) / 64;
  for (
    let remainingPolls = MIN_POLL_COUNT;
    now - start < MAX_POLLING_MS && (remainingPolls > 0 || now - lastWorkTime < ROUND_TRIP_MS);
    remainingPolls--
  ) {
    const pollStart = now;
    pollLibrary();
    now = performance.now();
    if (now - pollStart > IDLE_POLL_MS) lastWorkTime = now;
  }
  return lastWorkTime >= start;
}
