// Formats the table of a deadlock report: which call each thread is in, and what it waits for.

import { fileURLToPath } from "node:url";
import { formatUnmatchedMessage, formatWaitReason, type WaitReason } from "../../core/wait-reason.ts";
import type { ThreadStatus, WaitReport } from "../../runtime/protocol.ts";
import { shortenPath } from "../instrument/sites.ts";
import { foldRows, listRanks, type Row } from "./fold.ts";

type CollectiveWait = Extract<WaitReason, { type: "collective" }>;

/** The calls that wait for a request, and so do not themselves say which collective that is. */
const REQUEST_WAITS = new Set(["await", "wait", "waitAll", "waitAny", "waitSome", "run"]);

/** Returns, for example, "in recv at ring.ts:7:9, ". */
function formatCall({ call, isFinishing }: WaitReport): string {
  if (call === undefined) return isFinishing ? "at its end, " : "";
  const path = shortenPath(call.file.startsWith("file:") ? fileURLToPath(call.file) : call.file);
  return `in ${call.name} at ${path}:${call.line}:${call.column}, `;
}

/**
 * Returns the ranks that have not entered the collective of `wait`. A peer that is in the same collective is itself
 * waiting, so the search continues through the ranks that it waits for. `collectiveWaits` is by rank.
 */
function findMissingRanks(wait: CollectiveWait, collectiveWaits: Map<number, CollectiveWait>): readonly number[] {
  const hasEntered = (rank: number): boolean => collectiveWaits.get(rank)?.collective === wait.collective;
  const reached = new Set(wait.peers);
  for (const rank of reached) {
    if (hasEntered(rank)) for (const peer of collectiveWaits.get(rank)?.peers ?? []) reached.add(peer);
  }
  const missing = [...reached].filter((rank) => !hasEntered(rank));
  return missing.length === 0 ? wait.peers : missing;
}

function formatReason({ reason, call, isFinishing }: WaitReport, collectiveWaits: Map<number, CollectiveWait>): string {
  if (reason.type !== "collective" || reason.peers.length === 0) return formatWaitReason(reason);
  const suffix = isFinishing || (call && REQUEST_WAITS.has(call.name)) ? ` its ${reason.collective}` : "";
  return `${listRanks(findMissingRanks(reason, collectiveWaits))} to join${suffix}`;
}

/** Threads in the same state share a row. The messages that blocked ranks have not received follow the table. */
export function formatWaitTable(threads: readonly ThreadStatus[]): string {
  const collectiveWaits = new Map<number, CollectiveWait>();
  for (const { rank, state } of threads) {
    if (typeof state !== "string" && state.reason.type === "collective") collectiveWaits.set(rank, state.reason);
  }
  const rows: Row[] = [];
  const unmatchedRows: Row[] = [];
  for (const { rank, isRankMain, state } of threads.toSorted((a, b) => a.rank - b.rank)) {
    const label = isRankMain ? "" : ", in a thread";
    if (state === "running") {
      rows.push({ rank, text: `${label}: is running` });
    } else if (state === "awaitingPromise") {
      rows.push({ rank, text: `${label}: awaits a promise` });
    } else if (state === "finished") {
      if (isRankMain) rows.push({ rank, text: ": has finished" });
    } else {
      rows.push({ rank, text: `${label}: ${formatCall(state)}waits for ${formatReason(state, collectiveWaits)}` });
      for (const message of state.unmatched)
        unmatchedRows.push({ rank, text: `: has ${formatUnmatchedMessage(message)}` });
    }
  }
  const size = threads.filter(({ isRankMain }) => isRankMain).length;
  const unmatched = unmatchedRows.length === 0 ? [] : ["not received:", ...foldRows(unmatchedRows, size)];
  return [...foldRows(rows, size), ...unmatched].join("\n");
}
