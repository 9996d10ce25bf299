// Call signatures. Every message of a collective carries two words that identify the call, so that a receiver detects
// ranks whose calls do not match.

import { COLLECTIVE_FORMS, COLLECTIVE_NAMES, type CollectiveSpec, type Slice } from "../../../core/collective.ts";
import { ELEMENT_TYPES } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import { OP_NAMES } from "../../../core/ops.ts";
import { PACKET_CALL, PACKET_CALL_LENGTH } from "../../../shm/heap-layout.ts";
import { heapInt32 } from "../../../shm/thread-heap.ts";

export interface Signature {
  /** Bit fields for the collective's name, form, element type, op, root and op width. 0 for point-to-point messages. */
  readonly call: number;
  /**
   * The block length, or a negative hash if the blocks' lengths differ, or 0 if only each message's count must match.
   */
  readonly length: number;
}

export const NO_SIGNATURE: Signature = { call: 0, length: 0 };

function encodeLength(slices: readonly Slice[]): number {
  if (slices.every(({ count }) => count === slices[0].count)) return slices[0].count % 2 ** 31;
  return slices.reduce((hash, { count }) => Math.imul(hash, 0x2545_f491) + count, 1) | (1 << 31);
}

export function createSignature({ name, form, type, op, root, send, recv }: CollectiveSpec): Signature {
  const call =
    (COLLECTIVE_NAMES.indexOf(name) + 1) |
    (COLLECTIVE_FORMS.indexOf(form) << 4) |
    (type.id << 6) |
    ((op ? op.code + 1 : 0) << 10) |
    (root << 15) |
    (((op?.width ?? 0) & 31) << 25);
  return { call, length: op ? encodeLength(send) : name === "bcast" || name === "allgather" ? encodeLength(recv) : 0 };
}

/** Formats a signature for an error message. `count`, the message's element count, is shown if `length` is 0. */
export function formatCall({ call, length }: Signature, count: number): string {
  const name = COLLECTIVE_NAMES[(call & 15) - 1];
  const form = COLLECTIVE_FORMS[(call >> 4) & 3];
  const callName = form === "nonblocking" ? `i${name}` : form === "persistent" ? `${name}Init` : name;
  if (name === "barrier") return `${callName}()`;
  const op = OP_NAMES[((call >> 10) & 31) - 1];
  const elements = length < 0 ? "unequal blocks" : length || count || "";
  const parts = [`${ELEMENT_TYPES[(call >> 6) & 15].name}[${elements}]`];
  if (op) parts.push(op);
  if (["bcast", "reduce", "gather", "scatter"].includes(name)) parts.push(`root ${(call >> 15) & 1023}`);
  return `${callName}(${parts.join(", ")})`;
}

export function readSignature(packet: number): Signature {
  return { call: heapInt32[packet + PACKET_CALL], length: heapInt32[packet + PACKET_CALL_LENGTH] };
}

export function createMismatchFailure(
  local: Signature,
  localCount: number,
  remote: Signature,
  remoteCount: number,
  peerWorldRank: number,
): Failure {
  const localCall = formatCall(local, localCount);
  const remoteCall = formatCall(remote, remoteCount);
  const remoteText = localCall === remoteCall ? "made a different call of the same form" : `called ${remoteCall}`;
  return {
    code: "ERR_MISMATCH",
    description: `does not match across ranks: this rank called ${localCall}, but rank ${peerWorldRank} ${remoteText}`,
  };
}
