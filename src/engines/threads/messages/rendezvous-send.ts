// The sender's side of a message that completes only after it is matched: a large message, a synchronous send, or a
// send without credit. rendezvous-receive.ts selects how the data moves.

import { DETACHED_BUFFER_FAILURE } from "../../../core/buffer-failures.ts";
import { type ElementType, UINT8 } from "../../../core/element-types.ts";
import { type Data, getArray, isRegion } from "../../../core/layout.ts";
import { Operation, scheduleTask, type Task } from "../../../core/operation.ts";
import type { WaitReason } from "../../../core/wait-reason.ts";
import { recordProgress, wakeRank } from "../../../shm/doorbell.ts";
import { copiers, copyElements } from "../../../shm/element-copy.ts";
import {
  RENDEZVOUS_BYTES,
  RENDEZVOUS_CHUNK_LENGTH,
  RENDEZVOUS_CLAIMED,
  RENDEZVOUS_MATCH_STACK,
  RENDEZVOUS_OFFSET,
  RENDEZVOUS_READ,
  RENDEZVOUS_SEGMENT,
  RENDEZVOUS_SENDER,
  RENDEZVOUS_STATE,
  RENDEZVOUS_WRITTEN,
  RTS_COUNT,
  RTS_OFFSET,
  RTS_SEGMENT,
  RTS_TYPEMAP,
  RTS_TYPEMAP_LENGTH,
  STACK_LINK,
  STATE_DONE,
  STATE_PIPELINED,
  STATE_PUSH,
  STATE_UNMATCHED,
  THREAD_MATCHED_SENDS,
} from "../../../shm/heap-layout.ts";
import { findSegment, NO_SEGMENT } from "../../../shm/segments.ts";
import { isIntact, isResizable, needsStaging, StagingBuffer } from "../../../shm/staging.ts";
import {
  allocateBlock,
  exchangeWord,
  freeBlock,
  heapFloat64,
  heapInt32,
  loadWord,
  storeWord,
  threadBlock,
  worldRank,
} from "../../../shm/thread-heap.ts";
import {
  getSegmentOffset,
  getSegmentView,
  getSplitIndex,
  getViewIndex,
  PIPELINE_CHUNK_COUNT,
  WRITE_FAILED,
} from "./rendezvous-addresses.ts";

/**
 * Sends beyond this number are not polled, and cost nothing until their receivers push them on THREAD_MATCHED_SENDS.
 */
const MAX_POLLED_SENDS = 32;
const NO_DATA = new Uint8Array(0);

const freeList: RendezvousSend[] = [];
/** By rendezvous descriptor. */
const unpolledSends = new Map<number, RendezvousSend>();
/** The pending sends whose data is not in shared memory, so that only this thread can copy it. */
export const sendsRequiringProgress = new Set<RendezvousSend>();
let polledCount = 0;
let unpolledCount = 0;

export class RendezvousSend extends Operation implements Task {
  /** The word index of the rendezvous descriptor, which the sender allocates and frees. */
  rendezvous = 0;
  private type: ElementType = UINT8;
  private data: Data = NO_DATA;
  private dataOffset = 0;
  private count = 0;
  private receiver = 0;
  private tag = 0;
  private chunksWritten = 0;
  private staging: StagingBuffer | undefined = undefined;
  private typemapBlock = 0;
  private typemapBytes = 0;

  static begin(receiver: number, tag: number): RendezvousSend {
    const rendezvous = allocateBlock(RENDEZVOUS_BYTES);
    const send = freeList.pop() ?? new RendezvousSend();
    send.rendezvous = rendezvous;
    send.receiver = receiver;
    send.tag = tag;
    send.done = false;
    send.chunksWritten = 0;
    heapInt32[rendezvous + RENDEZVOUS_STATE] = STATE_UNMATCHED;
    heapInt32[rendezvous + RENDEZVOUS_SENDER] = worldRank;
    heapInt32[rendezvous + RENDEZVOUS_CLAIMED] = 0;
    heapInt32[rendezvous + RENDEZVOUS_WRITTEN] = 0;
    heapInt32[rendezvous + RENDEZVOUS_READ] = 0;
    heapInt32[rendezvous + RENDEZVOUS_MATCH_STACK] =
      polledCount < MAX_POLLED_SENDS ? 0 : threadBlock + THREAD_MATCHED_SENDS;
    if (polledCount < MAX_POLLED_SENDS) send.startPolling();
    else unpolledCount = unpolledSends.set(rendezvous, send).size;
    return send;
  }

  startPolling(): void {
    polledCount++;
    scheduleTask(this);
  }

  /**
   * Writes the message's length into the RTS `packet`, and the data's address if the receiver can read the data
   * directly.
   */
  writeRequestToSend(packet: number, type: ElementType, data: Data, dataOffset: number, count: number): void {
    if (needsStaging(type, data, count) && isResizable(data)) {
      this.staging = StagingBuffer.acquire(type, count).copyFrom(data, dataOffset, count);
      this.writeRequestToSend(packet, type, this.staging.array, 0, count);
      return;
    }
    this.type = type;
    this.data = data;
    this.dataOffset = dataOffset;
    this.count = count;
    const array = getArray(data);
    const region = isRegion(data) ? data : undefined;
    // Sharing a typemap that is larger than the data would cost more than packing the data.
    const isShareable = !region || (dataOffset === 0 && region.layout.typemap.byteLength <= count * type.size);
    const segment = isShareable ? findSegment(array) : NO_SEGMENT;
    heapFloat64[(packet + RTS_COUNT) >> 1] = count;
    heapInt32[packet + RTS_SEGMENT] = segment;
    if (segment === NO_SEGMENT) {
      sendsRequiringProgress.add(this);
      return;
    }
    heapFloat64[(packet + RTS_OFFSET) >> 1] = getSegmentOffset(type, array, segment, region?.offset ?? dataOffset);
    if (region) {
      const { typemap } = region.layout;
      this.typemapBytes = typemap.byteLength;
      this.typemapBlock = allocateBlock(this.typemapBytes);
      heapFloat64.set(typemap, this.typemapBlock >> 1);
      heapInt32[packet + RTS_TYPEMAP_LENGTH] = typemap.length;
    }
    heapInt32[packet + RTS_TYPEMAP] = this.typemapBlock;
  }

  advance(): boolean {
    const state = loadWord(this.rendezvous + RENDEZVOUS_STATE);
    if (state === STATE_UNMATCHED) return false;
    if (state === STATE_DONE) this.finishSend();
    else if (this.chunksWritten === WRITE_FAILED) return false;
    else if (state === STATE_PIPELINED) this.fillPipeline();
    else if (this.chunksWritten === 0) this.copyToReceiver(state);
    return state === STATE_DONE;
  }

  /**
   * Copies the whole message for STATE_PUSH. For STATE_SPLIT, copies the sender's half unless the receiver claimed it
   * first.
   */
  private copyToReceiver(state: number): void {
    const { rendezvous, type, count } = this;
    this.chunksWritten = 1;
    if (state !== STATE_PUSH && exchangeWord(rendezvous + RENDEZVOUS_CLAIMED, 1) !== 0) return;
    if (this.failIfDetached()) return;
    const splitIndex = getSplitIndex(type, count);
    const start = state === STATE_PUSH || worldRank < this.receiver ? 0 : splitIndex;
    const end = state === STATE_PUSH || start !== 0 ? count : splitIndex;
    const segment = heapInt32[rendezvous + RENDEZVOUS_SEGMENT];
    const byteOffset = heapFloat64[(rendezvous + RENDEZVOUS_OFFSET) >> 1];
    const to = getSegmentView(type, segment, byteOffset, count);
    copyElements(
      type,
      to,
      getViewIndex(type, segment, byteOffset) + start,
      this.data,
      this.dataOffset + start,
      end - start,
    );
    this.publishWrittenCount();
  }

  private fillPipeline(): void {
    const { rendezvous, type, count } = this;
    const { heapView, shift } = copiers[type.id];
    const chunkLength = heapInt32[rendezvous + RENDEZVOUS_CHUNK_LENGTH];
    const first = heapFloat64[(rendezvous + RENDEZVOUS_OFFSET) >> 1] >>> shift;
    while (
      this.chunksWritten * chunkLength < count &&
      this.chunksWritten - loadWord(rendezvous + RENDEZVOUS_READ) < PIPELINE_CHUNK_COUNT
    ) {
      if (this.failIfDetached()) return;
      const start = this.chunksWritten * chunkLength;
      const chunkIndex = first + (this.chunksWritten % PIPELINE_CHUNK_COUNT) * chunkLength;
      copyElements(
        type,
        heapView,
        chunkIndex,
        this.data,
        this.dataOffset + start,
        Math.min(chunkLength, count - start),
      );
      this.chunksWritten++;
      this.publishWrittenCount();
    }
  }

  /** Only this thread can detach the send buffer, so a check that passes holds for the copy that follows it. */
  private failIfDetached(): boolean {
    if (isIntact(this.type, this.data, this.dataOffset, this.count)) return false;
    this.chunksWritten = WRITE_FAILED;
    this.publishWrittenCount();
    return true;
  }

  /** The atomic store follows the copy, so a receiver that loads the count also sees the data. */
  private publishWrittenCount(): void {
    storeWord(this.rendezvous + RENDEZVOUS_WRITTEN, this.chunksWritten);
    wakeRank(this.receiver);
    recordProgress();
  }

  private finishSend(): void {
    freeBlock(this.rendezvous, RENDEZVOUS_BYTES);
    if (this.typemapBlock !== 0) freeBlock(this.typemapBlock, this.typemapBytes);
    if (sendsRequiringProgress.size !== 0) sendsRequiringProgress.delete(this);
    this.typemapBlock = 0;
    this.data = NO_DATA;
    this.staging?.release();
    this.staging = undefined;
    polledCount--;
    recordProgress();
    this.complete(this.chunksWritten === WRITE_FAILED ? DETACHED_BUFFER_FAILURE : undefined);
  }

  override release(): void {
    if (freeList.length < MAX_POLLED_SENDS) freeList.push(this);
  }

  override getWaitReason(): WaitReason {
    return { type: "send", dest: this.receiver, tag: this.tag };
  }
}

export function isSending(): boolean {
  return polledCount !== 0;
}

export function hasUnpolledSends(): boolean {
  return unpolledCount !== 0;
}

/** Starts polling the unpolled sends whose receivers have reported a match. */
export function resumeMatchedSends(): void {
  if (loadWord(threadBlock + THREAD_MATCHED_SENDS) === 0) return;
  for (
    let rendezvous = exchangeWord(threadBlock + THREAD_MATCHED_SENDS, 0);
    rendezvous !== 0;
    rendezvous = heapInt32[rendezvous + STACK_LINK]
  ) {
    unpolledSends.get(rendezvous)?.startPolling();
    unpolledSends.delete(rendezvous);
  }
  unpolledCount = unpolledSends.size;
}
