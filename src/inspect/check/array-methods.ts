// The elements that each typed array method reads and writes. Methods that may stop early, such as `find`, are omitted.

type IndexRange = readonly [start: number, end: number];

/** Returns the ranges that a call with `args` accesses in an array of `length` elements. */
type AccessedRanges = (length: number, args: readonly unknown[]) => { read?: IndexRange; written?: IndexRange };

/** Interprets `start` and `end` as `slice` does. */
function resolveRange(length: number, start: unknown = 0, end: unknown = length): IndexRange {
  const clampIndex = (value: unknown): number => {
    const index = Math.trunc(Number(value)) || 0;
    return index < 0 ? Math.max(0, length + index) : Math.min(length, index);
  };
  return [clampIndex(start), clampIndex(end)];
}

const readsAll: AccessedRanges = (length) => ({ read: [0, length] });
const writesAll: AccessedRanges = (length) => ({ written: [0, length] });

export const ARRAY_METHODS: Record<string, AccessedRanges> = {
  at: (length, [index]) => ({ read: resolveRange(length, index, Number(index) + 1 || length) }),
  slice: (length, [start, end]) => ({ read: resolveRange(length, start, end) }),
  fill: (length, [, start, end]) => ({ written: resolveRange(length, start, end) }),
  set: (length, [source, offset = 0]) => ({
    written: resolveRange(length, offset, Number(offset) + (source as ArrayLike<unknown>).length),
  }),
  copyWithin(length, [target, start, end]) {
    const [sourceStart, sourceEnd] = resolveRange(length, start, end);
    const [targetStart] = resolveRange(length, target);
    const count = Math.min(sourceEnd - sourceStart, length - targetStart);
    return { read: [sourceStart, sourceStart + count], written: [targetStart, targetStart + count] };
  },
  reverse: writesAll,
  sort: writesAll,
  filter: readsAll,
  forEach: readsAll,
  join: readsAll,
  map: readsAll,
  reduce: readsAll,
  reduceRight: readsAll,
  toReversed: readsAll,
  toSorted: readsAll,
  with: readsAll,
};
