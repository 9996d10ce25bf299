// A receive operation: validates the packet that it matches, and copies the payload or starts the rendezvous protocol.

import { DETACHED_BUFFER_FAILURE } from "../../../core/buffer-failures.ts";
import type { MatchCallback } from "../../../core/checker-support.ts";
import { ANY_TAG, PROC_NULL } from "../../../core/constants.ts";
import { ELEMENT_TYPES, type ElementType, OBJECT, UINT8 } from "../../../core/element-types.ts";
import { type Failure, formatCount } from "../../../core/errors.ts";
import type { Data } from "../../../core/layout.ts";
import { Operation } from "../../../core/operation.ts";
import type { ReceiveOperation } from "../../../core/transport.ts";
import { createReceiveReason, type WaitReason } from "../../../core/wait-reason.ts";
import {
  PACKET_CALL,
  PACKET_CALL_LENGTH,
  PACKET_COUNT,
  PACKET_HEADER,
  PACKET_RENDEZVOUS,
  PACKET_RTS,
  PACKET_TAG,
  RTS_COUNT,
  STATE_DONE,
} from "../../../shm/heap-layout.ts";
import { isIntact } from "../../../shm/staging.ts";
import { heapFloat64, heapInt32 } from "../../../shm/thread-heap.ts";
import { getElementTypeId, getPacketType, getSourceRank, readPayload } from "./channel.ts";
import { type PostedEntry, PostedQueue } from "./posted-queue.ts";
import { RendezvousReceive, setRendezvousState } from "./rendezvous-receive.ts";
import { createMismatchFailure, NO_SIGNATURE, readSignature, type Signature } from "./signature.ts";

/** The properties of a transport that a receive reads. */
export interface TransportIdentity {
  readonly id: number;
  readonly members: readonly number[];
  readonly signature: Signature;
}

const NO_DATA = new Uint8Array(0);
const NO_TRANSPORT: TransportIdentity = { id: 0, members: [], signature: NO_SIGNATURE };
const MAX_FREE_LIST_LENGTH = 256;

export const postedQueue = new PostedQueue<Receive>();
const freeList: Receive[] = [];

export function getElementCount(packet: number, header: number): number {
  return getPacketType(header) === PACKET_RTS
    ? heapFloat64[(packet + RTS_COUNT) >> 1]
    : heapInt32[packet + PACKET_COUNT];
}

/** `onMatch` is set by `--check`; see checker-support.ts. */
export const matchObserver: { onMatch: MatchCallback | undefined } = { onMatch: undefined };

/** `source`, `tag` and `count` hold the requested values until the match, and the message's values afterwards. */
export class Receive extends Operation implements ReceiveOperation, PostedEntry<Receive> {
  transport = NO_TRANSPORT;
  transportId = 0;
  source = 0;
  tag = 0;
  count = 0;
  type: ElementType = UINT8;
  data: Data = NO_DATA;
  offset = 0;
  /** Whether a message longer than `count` is received into a new array instead of failing with ERR_TRUNCATE. */
  resizesBuffer = false;
  sequence = 0;
  previous: Receive | undefined = undefined;
  next: Receive | undefined = undefined;

  static create(
    transport: TransportIdentity,
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    source: number,
    tag: number,
  ): Receive {
    const receive = freeList.pop() ?? new Receive();
    receive.done = false;
    receive.transport = transport;
    receive.transportId = transport.id;
    receive.type = type;
    receive.data = data;
    receive.offset = offset;
    receive.count = count;
    receive.source = source;
    receive.tag = tag;
    receive.resizesBuffer = false;
    return receive;
  }

  /**
   * Consumes a matching packet. If its type, count or signature is wrong, the receive fails and `data` is not written.
   */
  acceptPacket(packet: number): void {
    const header = heapInt32[packet + PACKET_HEADER];
    const rendezvous = heapInt32[packet + PACKET_RENDEZVOUS];
    const count = getElementCount(packet, header);
    const { type } = this;
    const { call, length } = this.transport.signature;
    this.source = getSourceRank(header);
    this.tag = heapInt32[packet + PACKET_TAG];
    matchObserver.onMatch?.(this, this.transport, this.source, this.tag);
    const fits =
      call === 0
        ? count <= this.count && getElementTypeId(header) === type.id
        : count === this.count &&
          call === heapInt32[packet + PACKET_CALL] &&
          length === heapInt32[packet + PACKET_CALL_LENGTH];
    let failure = fits ? undefined : this.resizeOrReject(packet, ELEMENT_TYPES[getElementTypeId(header)], count);
    this.count = count;
    if (failure === undefined && count !== 0) {
      // A collective continues without a detached receive buffer, since other ranks depend on it, and fails at its end.
      const checksBuffer = call === 0;
      if (getPacketType(header) === PACKET_RTS) {
        RendezvousReceive.begin(this, packet, type, this.data, this.offset, count, checksBuffer);
        return;
      }
      if (checksBuffer && !isIntact(type, this.data, this.offset, count)) failure = DETACHED_BUFFER_FAILURE;
      else readPayload(packet, type, this.data, this.offset, count);
    }
    if (rendezvous !== 0) setRendezvousState(rendezvous, STATE_DONE);
    this.complete(failure);
  }

  /**
   * Handles a packet that does not fit: returns the failure, or undefined if it is acceptable, resizing `data` if
   * needed.
   */
  private resizeOrReject(packet: number, sentType: ElementType, count: number): Failure | undefined {
    const { type, transport } = this;
    if (transport.signature.call !== 0) {
      return createMismatchFailure(
        transport.signature,
        this.count,
        readSignature(packet),
        count,
        transport.members[this.source],
      );
    }
    const origin = `from rank ${this.source} with tag ${this.tag}`;
    if (sentType !== type && (count !== 0 || type === OBJECT)) {
      const [expected, actual] = [type, sentType].map((elementType) =>
        elementType === OBJECT ? "an object" : `${elementType.name} data`,
      );
      return {
        code: "ERR_TYPE",
        description: `expected ${expected} but matched ${actual} ${origin}; the types must be equal`,
      };
    }
    if (count <= this.count) return undefined;
    const message = `a message of ${formatCount(count, "element")} ${origin}`;
    if (!this.resizesBuffer)
      return {
        code: "ERR_TRUNCATE",
        description: `matched ${message}, which exceeds the receive buffer's length ${this.count}`,
      };
    try {
      this.data = new type.Array(count);
      return undefined;
    } catch {
      return { code: "ERR_NO_MEM", description: `failed to allocate an array for ${message}` };
    }
  }

  override cancel(): boolean {
    if (this.sequence === 0) return false;
    postedQueue.remove(this);
    this.source = PROC_NULL;
    this.tag = ANY_TAG;
    this.count = 0;
    this.complete();
    return true;
  }

  override release(): void {
    this.data = NO_DATA;
    if (freeList.length < MAX_FREE_LIST_LENGTH && this !== immediateReceive) freeList.push(this);
  }

  override getWaitReason(): WaitReason {
    return createReceiveReason(this.transport.members, this.source, this.tag);
  }
}

/** The reused result of every blocking receive that completes on the fast path. */
export const immediateReceive = new Receive();
immediateReceive.done = true;
