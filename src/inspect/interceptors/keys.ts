// Hash keys that identify communicators, windows and message channels. Every rank computes the same key for the same
// object, without communication.

const HALF_KEY_RANGE = 2 ** 26;

/** Returns a 26-bit hash of three integers. `multiplier` must be odd. */
function hashWords(first: number, second: number, third: number, multiplier: number): number {
  let hash = Math.imul(first, multiplier);
  hash = Math.imul(hash ^ (hash >>> 15) ^ second, 0x2c1b_3c6d);
  hash = Math.imul(hash ^ (hash >>> 13) ^ third, multiplier);
  return Math.imul(hash ^ (hash >>> 16), 0x297a_2d39) >>> 6;
}

/** Returns the 52-bit key of the child with `index` of the object that `parentKey` identifies. */
export function deriveKey(parentKey: number, index: number): number {
  const high = Math.floor(parentKey / HALF_KEY_RANGE);
  const low = parentKey - high * HALF_KEY_RANGE;
  return hashWords(low, high, index, 0x9e37_79b1) * HALF_KEY_RANGE + hashWords(index + 1, low, high, 0x85eb_ca6b);
}

/** Messages with equal channel keys are non-overtaking. `source` and `dest` are ranks of the communicator. */
export function getChannelKey(contextKey: number, source: number, dest: number, tag: number): number {
  return deriveKey(deriveKey(deriveKey(contextKey, source), dest), tag);
}
