// Time limits on the preference that a waiting locker has over new ones. The wait is divided into periods that double
// in length, and the preference is suspended for the last eighth of each. Short early periods soon admit a new locker
// on which a current holder depends. Long later periods let all holders finish between two suspensions.

import { now } from "#platform";

const FIRST_PERIOD_MS = 8;
const MAX_PERIOD_MS = 8192;

/** Returns the time in milliseconds as a 32-bit integer, which wraps around. */
export function getTimestampMs(): number {
  return (now() * 1000) | 0;
}

/** Returns how much longer a wait that began at the timestamp `sinceMs` blocks new lockers; 0 during a suspension. */
export function getRemainingPreferenceMs(sinceMs: number): number {
  let elapsedMs = Math.max(0, (getTimestampMs() - sinceMs) | 0);
  let periodMs = FIRST_PERIOD_MS;
  for (; elapsedMs >= periodMs && periodMs < MAX_PERIOD_MS; periodMs *= 2) elapsedMs -= periodMs;
  // A suspension lasts at least 2 ms, so that a sleeping thread whose timer fires late does not miss it.
  return Math.max(0, periodMs - Math.max(2, periodMs / 8) - (elapsedMs % periodMs));
}
