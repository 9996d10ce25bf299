// The tree over the ranks that all algorithms use. It depends only on the rank count, and fixes how every reduction
// groups its operands. A range of ranks splits recursively into at most RADIX nearly equal parts, down to single ranks.
// A high-radix tree has few levels and so few synchronization steps, which dominate the cost when ranks outnumber cores.

export const RADIX = 8;

/** The ranks from `first` up to but not including `end`. */
export interface RankRange {
  readonly first: number;
  readonly end: number;
}

/** Returns the maximum number of levels above any rank in the tree of `size` ranks; at least 1. */
export function getTreeDepth(size: number): number {
  let depth = 1;
  while (RADIX ** depth < size) depth++;
  return depth;
}

/** Splits a range of two or more ranks into the smallest number of parts that keeps the depth minimal. */
export function splitRange({ first, end }: RankRange): RankRange[] {
  const size = end - first;
  const depth = getTreeDepth(size);
  let partCount = 2;
  while (partCount ** depth < size) partCount++;
  const getBoundary = (part: number): number => first + Math.floor((part * size) / partCount);
  return Array.from({ length: partCount }, (_, part) => ({ first: getBoundary(part), end: getBoundary(part + 1) }));
}

/** One split on the path from a rank to the top of the tree. */
export interface Level {
  /** 0 at the top. */
  readonly depth: number;
  readonly range: RankRange;
  readonly parts: readonly RankRange[];
  /** The index in `parts` of the part that contains the rank. */
  readonly localPart: number;
}

/** Returns the levels that contain `rank`, from the bottom of the tree to the top. */
export function getLevels(rank: number, size: number): Level[] {
  const levels: Level[] = [];
  for (let range: RankRange = { first: 0, end: size }; range.end - range.first > 1;) {
    const parts = splitRange(range);
    const localPart = parts.findIndex((part) => rank < part.end);
    levels.unshift({ depth: levels.length, range, parts, localPart });
    range = parts[localPart];
  }
  return levels;
}

/**
 * Returns the rank that sends and receives for a range in a rooted collective: `root` if in the range, or else `first`.
 */
export function getLeader({ first, end }: RankRange, root: number): number {
  return root >= first && root < end ? root : first;
}
