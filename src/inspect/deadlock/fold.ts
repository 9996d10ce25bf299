// Shortens the per-rank table of a deadlock report by merging the rows of ranks that are in the same state.

export interface Row {
  readonly rank: number;
  /** The text after "rank N". */
  readonly text: string;
}

const PEER_RANK_PATTERN = /(?<=\brank )\d+/g;
/** Fewer rows than this are easier to read separately than merged with relative peer ranks. */
const MIN_RELATIVE_ROWS = 3;

/** Returns, for example, "rank 3" or "ranks 0-2, 5". */
export function listRanks(unsortedRanks: readonly number[]): string {
  const ranks = [...new Set(unsortedRanks)].sort((a, b) => a - b);
  const starts = ranks.filter((rank, index) => ranks[index - 1] !== rank - 1);
  const ends = ranks.filter((rank, index) => ranks[index + 1] !== rank + 1);
  const ranges = starts.map((start, index) => (start === ends[index] ? `${start}` : `${start}-${ends[index]}`));
  return `rank${ranks.length === 1 ? "" : "s"} ${ranges.join(", ")}`;
}

/** Replaces each peer rank in the row's text with its offset from the row's rank r, the smallest modulo `worldSize`. */
function formatWithRelativePeers({ rank, text }: Row, worldSize: number): string {
  return text.replace(PEER_RANK_PATTERN, (peer) => {
    const offset = (Number(peer) - rank + worldSize) % worldSize;
    return offset === 0 ? "r" : 2 * offset <= worldSize ? `r+${offset}` : `r-${worldSize - offset}`;
  });
}

/** Returns the table's lines. Rows are merged if their texts are equal, or equal after `formatWithRelativePeers`. */
export function foldRows(rows: readonly Row[], worldSize: number): string[] {
  const getRanks = (group: readonly Row[]): number[] => [...new Set(group.map(({ rank }) => rank))];
  const equalGroups = [...Map.groupBy(rows, ({ text }) => text)];
  const singleRankRows = equalGroups.flatMap(([, group]) => (getRanks(group).length === 1 ? [group[0]] : []));
  const relativeGroups = [...Map.groupBy(singleRankRows, (row) => formatWithRelativePeers(row, worldSize))].filter(
    ([, group]) => group.length >= MIN_RELATIVE_ROWS,
  );
  const relativeRows = new Set(relativeGroups.flatMap(([, group]) => group));
  return [
    ...equalGroups.flatMap(([text, group]) =>
      relativeRows.has(group[0]) ? [] : [{ group, text: listRanks(getRanks(group)) + text }],
    ),
    ...relativeGroups.map(([text, group]) => ({
      group,
      text: listRanks(getRanks(group)).replace(" ", " r = ") + text,
    })),
  ]
    .sort((a, b) => a.group[0].rank - b.group[0].rank)
    .map(({ text }) => `  ${text}`);
}
