// Point-to-point communication over channels: eager packets for small messages, and a rendezvous for large ones.

import { ANY_SOURCE, ANY_TAG } from "../../../core/constants.ts";
import { type ElementType, type Numbers, UINT8 } from "../../../core/element-types.ts";
import { createErrorFromFailure, type Failure } from "../../../core/errors.ts";
import { type Data, getArray } from "../../../core/layout.ts";
import { advanceTasks, COMPLETED_OPERATION, hasTasks, type Operation } from "../../../core/operation.ts";
import type { CollectiveTransport, Envelope, PointToPoint, ReceiveOperation } from "../../../core/transport.ts";
import { createReceiveReason } from "../../../core/wait-reason.ts";
import { recordProgress, threadState } from "../../../shm/doorbell.ts";
import {
  CHANNEL_READ_INDEX,
  PACKET_ALIGNMENT_WORDS,
  PACKET_CALL,
  PACKET_CALL_LENGTH,
  PACKET_COUNT,
  PACKET_EAGER,
  PACKET_HEADER,
  PACKET_RENDEZVOUS,
  PACKET_RTS,
  PACKET_TAG,
  PACKET_TRANSPORT_ID,
  RANK_SEND_LOCK,
} from "../../../shm/heap-layout.ts";
import { findSegment, NO_SEGMENT } from "../../../shm/segments.ts";
import {
  acquireSpinlock,
  heapFloat64,
  heapInt32,
  loadWord,
  localRankBlock,
  releaseSpinlock,
  worldSize,
} from "../../../shm/thread-heap.ts";
import { progress, spinBriefly, wait } from "../progress.ts";
import { spinForReply } from "./adaptive-poll-delay.ts";
import {
  encodeHeader,
  getEagerPacketWords,
  getOrCreateChannel,
  hasCredit,
  publishPacket,
  readPayload,
  reservePacket,
  returnCredit,
  writePayload,
} from "./channel.ts";
import { immediateReceive, Receive, type TransportIdentity } from "./receive.ts";
import { getFastPathChannel, peekMessage, postReceive } from "./receive-progress.ts";
import { RendezvousSend } from "./rendezvous-send.ts";
import { createMismatchFailure, type Signature } from "./signature.ts";

/** Up to this size a message is copied into the channel, and the send can complete before it is matched. */
const MAX_EAGER_BYTES = 8 << 10;
/**
 * The eager limit for non-shared arrays, which a rendezvous may copy twice as well. It is disabled in large jobs, where
 * blocks of this size for every pair of ranks would take too much memory.
 */
const MAX_NON_SHARED_EAGER_BYTES = worldSize <= 32 ? 16 << 10 : 0;
const SEND_LOCK = localRankBlock + RANK_SEND_LOCK;

/** The world rank to which this thread last sent a one-cache-line packet; -1 after a longer packet or a `tryRecv`. */
let lastDestination = -1;

function isNonSharedEager(data: Data, bytes: number): boolean {
  return bytes <= MAX_NON_SHARED_EAGER_BYTES && findSegment(getArray(data)) === NO_SEGMENT;
}

export class ThreadTransport implements PointToPoint, CollectiveTransport, TransportIdentity {
  /** The tag of the last message that `tryRecv` received. */
  private lastTag = 0;
  readonly id: number;
  private readonly rank: number;
  readonly members: readonly number[];
  readonly signature: Signature;

  constructor(id: number, rank: number, members: readonly number[], signature: Signature) {
    this.id = id;
    this.rank = rank;
    this.members = members;
    this.signature = signature;
  }

  isend(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    dest: number,
    tag: number,
    _isBlocking = false,
    synchronous = false,
  ): Operation {
    if (!threadState.isMultithreaded) return this.writePacket(type, data, offset, count, dest, tag, synchronous);
    acquireSpinlock(SEND_LOCK);
    try {
      return this.writePacket(type, data, offset, count, dest, tag, synchronous);
    } finally {
      releaseSpinlock(SEND_LOCK);
    }
  }

  private writePacket(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    dest: number,
    tag: number,
    synchronous: boolean,
  ): Operation {
    const receiver = this.members[dest];
    const channel = getOrCreateChannel(receiver);
    const bytes = count * type.size;
    const isEager = bytes <= MAX_EAGER_BYTES || isNonSharedEager(data, bytes);
    const packetWords = isEager ? getEagerPacketWords(bytes) : PACKET_ALIGNMENT_WORDS;
    const packet = reservePacket(channel, packetWords);
    const { call, length } = this.signature;
    const needsRendezvous = synchronous || !isEager || !hasCredit(channel, packetWords);
    const rendezvousSend = needsRendezvous ? RendezvousSend.begin(receiver, tag) : undefined;
    if (!isEager) {
      rendezvousSend?.writeRequestToSend(packet, type, data, offset, count);
    } else if (count !== 0) {
      writePayload(packet, type, data, offset, count);
    }
    heapInt32[packet + PACKET_TAG] = tag;
    heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1] = this.id;
    heapInt32[packet + PACKET_COUNT] = count;
    heapInt32[packet + PACKET_RENDEZVOUS] = rendezvousSend === undefined ? 0 : rendezvousSend.rendezvous;
    heapInt32[packet + PACKET_CALL] = call;
    heapInt32[packet + PACKET_CALL_LENGTH] = length;
    publishPacket(
      channel,
      receiver,
      packet,
      packetWords,
      encodeHeader(isEager ? PACKET_EAGER : PACKET_RTS, type.id, this.rank),
    );
    lastDestination = packetWords === PACKET_ALIGNMENT_WORDS ? receiver : -1;
    return rendezvousSend ?? COMPLETED_OPERATION;
  }

  issend(type: ElementType, data: Data, count: number, dest: number, tag: number): Operation {
    return this.isend(type, data, 0, count, dest, tag, false, true);
  }

  send(type: ElementType, data: Data, count: number, dest: number, tag: number): void {
    const operation = this.isend(type, data, 0, count, dest, tag);
    if (operation === COMPLETED_OPERATION) return;
    wait(operation);
    if (operation.failure !== undefined) throw createErrorFromFailure("send", operation.failure);
    operation.release();
  }

  irecv(type: ElementType, data: Data, offset: number, count: number, source: number, tag: number): ReceiveOperation {
    return this.startReceive(Receive.create(this, type, data, offset, count, source, tag));
  }

  irecvAnyLength(type: ElementType, initialBuffer: Numbers, source: number, tag: number): ReceiveOperation {
    const receive = Receive.create(this, type, initialBuffer, 0, type.getLength(initialBuffer), source, tag);
    receive.resizesBuffer = true;
    return this.startReceive(receive);
  }

  private startReceive(receive: Receive): Receive {
    postReceive(receive);
    // If the receive matched an RTS packet from the unexpected queue, respond now so that the sender can proceed.
    if (receive.sequence === 0 && !receive.done && hasTasks()) advanceTasks();
    return receive;
  }

  recv(type: ElementType, data: Data, count: number, source: number, tag: number): ReceiveOperation {
    if (source !== ANY_SOURCE && this.tryRecv(type, data, 0, count, source, tag, true)) {
      immediateReceive.source = source;
      immediateReceive.tag = this.lastTag;
      immediateReceive.count = count;
      return immediateReceive;
    }
    const receive = this.irecv(type, data, 0, count, source, tag);
    if (!receive.done) wait(receive);
    return receive;
  }

  /**
   * Succeeds only if the channel's next packet is eager, needs no acknowledgment, and has exactly this type and
   * `count`.
   */
  tryRecv(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    source: number,
    tag: number,
    maySpin: boolean,
  ): boolean {
    const sender = this.members[source];
    const expectsReply = sender === lastDestination;
    lastDestination = -1;
    const channel = getFastPathChannel(sender);
    if (channel === 0) return false;
    const packet = heapInt32[channel + CHANNEL_READ_INDEX];
    const header = !maySpin
      ? loadWord(packet + PACKET_HEADER)
      : expectsReply
        ? spinForReply(packet + PACKET_HEADER)
        : spinBriefly(packet + PACKET_HEADER, 0);
    const { call, length } = this.signature;
    const isExactMatch =
      header === encodeHeader(PACKET_EAGER, type.id, source) &&
      heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1] === this.id &&
      (heapInt32[packet + PACKET_TAG] === tag || tag === ANY_TAG) &&
      heapInt32[packet + PACKET_COUNT] === count &&
      heapInt32[packet + PACKET_RENDEZVOUS] === 0 &&
      heapInt32[packet + PACKET_CALL] === call &&
      heapInt32[packet + PACKET_CALL_LENGTH] === length;
    if (!isExactMatch) return false;
    if (count !== 0) readPayload(packet, type, data, offset, count);
    this.lastTag = heapInt32[packet + PACKET_TAG];
    const packetWords = getEagerPacketWords(count * type.size);
    heapInt32[channel + CHANNEL_READ_INDEX] = packet + packetWords;
    returnCredit(channel, packetWords);
    recordProgress();
    return true;
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    const message = peekMessage({ transportId: this.id, source, tag });
    progress();
    return message && { source: message.source, tag: message.tag, count: message.count };
  }

  /**
   * On a mismatch, also sends an empty message back, so that the other rank detects the mismatch if it waits for this
   * one.
   */
  findCallMismatch(tag: number): Failure | undefined {
    const { signature } = this;
    const unmatched = peekMessage({ transportId: this.id, source: ANY_SOURCE, tag });
    if (unmatched === undefined || (unmatched.call === signature.call && unmatched.length === signature.length))
      return undefined;
    this.isend(UINT8, new Uint8Array(0), 0, 0, unmatched.source, tag);
    return createMismatchFailure(signature, 0, unmatched, unmatched.count, this.members[unmatched.source]);
  }

  probe(source: number, tag: number): Envelope {
    let envelope = this.iprobe(source, tag);
    if (envelope) return envelope;
    wait({
      isReady: () => {
        envelope = this.iprobe(source, tag);
        return envelope !== undefined;
      },
      getWaitReason: () => createReceiveReason(this.members, source, tag),
    });
    return envelope as unknown as Envelope;
  }
}
