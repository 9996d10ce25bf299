// What a blocked thread waits for, as data for deadlock reports and `--check`, and its one rendering as text.
// Every rank here is a world rank.

import { getThreadSingleton } from "#platform";
import { ANY_SOURCE, ANY_TAG } from "./constants.ts";

export type WaitReason =
  /** `source` may be ANY_SOURCE, and `tag` ANY_TAG. */
  | { readonly type: "receive"; readonly source: number; readonly tag: number }
  | { readonly type: "send"; readonly dest: number; readonly tag: number }
  /** `peers` are the ranks that the current step needs; empty inside an MPI library, which does not say. */
  | { readonly type: "collective"; readonly collective: string; readonly peers: readonly number[] }
  | { readonly type: "lock"; readonly mode: LockMode; readonly target: number; readonly holders: readonly number[] }
  /** `ranks` have yet to make the API call `call`. */
  | { readonly type: "peerCall"; readonly ranks: readonly number[]; readonly call: string }
  /** Any one of `reasons` ends the wait. `hasMore` says that the list is incomplete. */
  | { readonly type: "any"; readonly reasons: readonly WaitReason[]; readonly hasMore: boolean }
  /** Something that involves no particular rank. `description` is for people, and nothing parses it. */
  | { readonly type: "other"; readonly description: string };

export type LockMode = "shared" | "exclusive";

/** A message that has arrived at a blocked rank and that no receive has matched. */
export type UnmatchedMessage =
  | { readonly type: "message"; readonly source: number; readonly tag: number; readonly isOnOtherComm: boolean }
  /** `call` is the sender's collective call with its arguments. */
  | { readonly type: "collective"; readonly source: number; readonly call: string };

export function createOtherReason(description: string): WaitReason {
  return { type: "other", description };
}

/** `source` is ANY_SOURCE, or a rank of the communicator whose world ranks are `members`. */
export function createReceiveReason(members: readonly number[], source: number, tag: number): WaitReason {
  return { type: "receive", source: source === ANY_SOURCE ? source : members[source], tag };
}

function formatRanks(ranks: readonly number[]): string {
  return ranks.map((rank) => `rank ${rank}`).join(", ");
}

/** Returns the text that follows "waits for". */
export function formatWaitReason(reason: WaitReason): string {
  switch (reason.type) {
    case "receive": {
      const source = reason.source === ANY_SOURCE ? "any rank" : `rank ${reason.source}`;
      return `a message from ${source}${reason.tag === ANY_TAG ? "" : ` with tag ${reason.tag}`}`;
    }
    case "send":
      return `rank ${reason.dest} to receive its message with tag ${reason.tag}`;
    case "collective":
      return `${formatRanks(reason.peers) || "the other ranks"} in ${reason.collective}`;
    case "lock": {
      const holders = reason.holders.length === 0 ? "" : `, held by ${formatRanks(reason.holders)}`;
      return `${reason.mode === "shared" ? "a shared" : "an exclusive"} lock on rank ${reason.target}${holders}`;
    }
    case "peerCall":
      return `${formatRanks(reason.ranks)} to call ${reason.call}`;
    case "any": {
      const alternatives = [...new Set(reason.reasons.map(formatWaitReason))];
      return [...alternatives, ...(reason.hasMore ? ["another of its requests"] : [])].join(", or ");
    }
    case "other":
      return reason.description;
  }
}

export function formatUnmatchedMessage(message: UnmatchedMessage): string {
  if (message.type === "collective") return `the data of rank ${message.source}'s ${message.call}`;
  const envelope = formatWaitReason({ type: "receive", source: message.source, tag: message.tag });
  return message.isOnOtherComm ? `${envelope} on another communicator` : envelope;
}

/** Returns the ranks that a send, a receive or a collective waits for. */
export function getAwaitedPeers(reason: WaitReason): readonly number[] {
  if (reason.type === "receive") return [reason.source];
  if (reason.type === "send") return [reason.dest];
  return reason.type === "collective" ? reason.peers : [];
}

interface ThreadWaitState {
  /** The condition that the thread blocks on because its event loop has nothing left but awaited requests. */
  eventLoopCondition: object | undefined;
  /** Ends that wait, and calls `report` from a microtask that has the program's `await` on its stack. */
  reportFromAwait(report: (reason: WaitReason) => void): void;
  /** True while the thread completes the operations that its finished program left pending. */
  isFinishing: boolean;
  /** The doorbell value that the threads engine's pending `Atomics.waitAsync` waits on, or 0 if none is pending. */
  awaitedDoorbellValue: number;
}

/** What the API knows about this thread's current wait, and an engine or the runtime needs to report it. */
export const threadWaitState = getThreadSingleton<ThreadWaitState>("waitState", () => ({
  eventLoopCondition: undefined,
  reportFromAwait() {},
  isFinishing: false,
  awaitedDoorbellValue: 0,
}));
