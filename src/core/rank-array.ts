// Arrays indexed by rank that take memory in proportion to the ranks in use, if there are many ranks.

/** Above this size, one element per rank in every window of every rank would add up to gigabytes. */
const MAX_DENSE_SIZE = 256;
/** V8 stores an array of this length as a hash table. */
const SPARSE_LENGTH = 2 ** 26;

/**
 * Returns an array to index with the ranks below `size`. An element that has not been assigned is either `initial` or
 * undefined, and callers must treat the two alike. Iterate only with `Object.keys`, `values` or `entries`.
 */
export function createRankArray<T>(size: number, initial: T): T[] {
  return size <= MAX_DENSE_SIZE ? Array.from({ length: size }, () => initial) : new Array<T>(SPARSE_LENGTH);
}
