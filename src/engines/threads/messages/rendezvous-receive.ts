// The receiver's side of the rendezvous protocol. After matching a request to send (RTS), the receiver selects how the
// data moves, according to which buffers are in shared memory:
// - Only the send buffer: the receiver copies the data.
// - Only the receive buffer: the sender copies the data (STATE_PUSH).
// - Both: each rank copies half, concurrently (STATE_SPLIT), unless the message is short or the sender is likely busy.
// - Neither: the data is copied twice, through a ring buffer of chunks in the heap (STATE_PIPELINED).

import { createSenderFailure, DETACHED_BUFFER_FAILURE } from "../../../core/buffer-failures.ts";
import { type ElementType, UINT8 } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import { type Data, getArray, isRegion } from "../../../core/layout.ts";
import { scheduleTask, type Task } from "../../../core/operation.ts";
import type { ReceiveOperation } from "../../../core/transport.ts";
import { getTypemapSpan, TypemapCursor } from "../../../core/typemap.ts";
import { HEAP_SEGMENT } from "../../../shm/arena.ts";
import { recordProgress, wakeRank } from "../../../shm/doorbell.ts";
import { copiers, copyBetweenCursors, copyElements, seekCursor } from "../../../shm/element-copy.ts";
import {
  PACKET_RENDEZVOUS,
  RENDEZVOUS_CHUNK_LENGTH,
  RENDEZVOUS_CLAIMED,
  RENDEZVOUS_MATCH_STACK,
  RENDEZVOUS_OFFSET,
  RENDEZVOUS_READ,
  RENDEZVOUS_SEGMENT,
  RENDEZVOUS_SENDER,
  RENDEZVOUS_STATE,
  RENDEZVOUS_WRITTEN,
  RTS_OFFSET,
  RTS_SEGMENT,
  RTS_TYPEMAP,
  RTS_TYPEMAP_LENGTH,
  STATE_DONE,
  STATE_PIPELINED,
  STATE_PUSH,
  STATE_SPLIT,
} from "../../../shm/heap-layout.ts";
import { findSegment, NO_SEGMENT } from "../../../shm/segments.ts";
import { isIntact } from "../../../shm/staging.ts";
import {
  allocateBlock,
  exchangeWord,
  freeBlock,
  heapFloat64,
  heapInt32,
  loadWord,
  pushToStack,
  storeWord,
  worldRank,
  worldSize,
} from "../../../shm/thread-heap.ts";
import {
  getSegmentOffset,
  getSegmentView,
  getSplitIndex,
  getViewIndex,
  PIPELINE_CHUNK_COUNT,
  WRITE_FAILED,
} from "./rendezvous-addresses.ts";
import { isSending } from "./rendezvous-send.ts";

const MIN_SPLIT_BYTES = 32 << 10;
const MIN_CHUNK_BYTES = 4 << 10;
const MAX_CHUNK_BYTES = 64 << 10;
/** Once a thread's pipeline buffers total this size, further ones use MIN_CHUNK_BYTES. */
const PIPELINE_SOFT_LIMIT_BYTES = 1 << 20;
/**
 * Once a thread's pipeline buffers total this size, a receive is deferred if its sender already has a pipeline buffer.
 * A sender that makes no progress therefore delays only its own messages.
 */
const PIPELINE_HARD_LIMIT_BYTES = 2 * PIPELINE_SOFT_LIMIT_BYTES;
const MAX_FREE_LIST_LENGTH = 32;
const NO_PROTOCOL = -1;
const NO_DATA = new Uint8Array(0);

const freeList: RendezvousReceive[] = [];
const destinationCursor = new TypemapCursor();
const sourceCursor = new TypemapCursor();
const pipelineCountBySender = new Int32Array(worldSize);
let pipelineBytesInUse = 0;

/**
 * Publishes `state` (clear to send, or finish) and wakes the sender. The atomic store follows the fields that the state
 * refers to. The sender may free the descriptor once it loads STATE_DONE, so the fields are read before the store. An
 * unpolled send loads its state only after the push on `matchStack`, so that push is safe.
 */
export function setRendezvousState(rendezvous: number, state: number): void {
  const sender = heapInt32[rendezvous + RENDEZVOUS_SENDER];
  const matchStack = heapInt32[rendezvous + RENDEZVOUS_MATCH_STACK];
  if (matchStack !== 0) heapInt32[rendezvous + RENDEZVOUS_MATCH_STACK] = 0;
  storeWord(rendezvous + RENDEZVOUS_STATE, state);
  if (matchStack !== 0) pushToStack(matchStack, rendezvous);
  wakeRank(sender);
  recordProgress();
}

/** The task that transfers the data of one matched RTS packet. */
export class RendezvousReceive implements Task {
  private receive: ReceiveOperation | undefined = undefined;
  private checksBuffer = false;
  private failure: Failure | undefined = undefined;
  private type: ElementType = UINT8;
  private data: Data = NO_DATA;
  private dataOffset = 0;
  private count = 0;
  private rendezvous = 0;
  private state = NO_PROTOCOL;
  private sourceSegment = 0;
  private sourceByteOffset = 0;
  private typemap: Float64Array | undefined = undefined;
  private pipelineBlock = 0;
  private pipelineBytes = 0;
  private chunksRead = 0;

  /**
   * Records the RTS packet's fields and schedules the task. Copies no data, since the caller may hold the receive lock.
   * `checksBuffer`: whether the receive fails if `data` is detached or has shrunk.
   */
  static begin(
    receive: ReceiveOperation,
    packet: number,
    type: ElementType,
    data: Data,
    dataOffset: number,
    count: number,
    checksBuffer: boolean,
  ): void {
    const task = freeList.pop() ?? new RendezvousReceive();
    task.receive = receive;
    task.checksBuffer = checksBuffer;
    task.failure = undefined;
    task.type = type;
    task.data = data;
    task.dataOffset = dataOffset;
    task.count = count;
    task.rendezvous = heapInt32[packet + PACKET_RENDEZVOUS];
    task.state = NO_PROTOCOL;
    task.chunksRead = 0;
    task.sourceSegment = heapInt32[packet + RTS_SEGMENT];
    if (task.sourceSegment !== NO_SEGMENT) {
      const typemapIndex = heapInt32[packet + RTS_TYPEMAP] >> 1;
      task.sourceByteOffset = heapFloat64[(packet + RTS_OFFSET) >> 1];
      task.typemap =
        typemapIndex === 0
          ? undefined
          : heapFloat64.subarray(typemapIndex, typemapIndex + heapInt32[packet + RTS_TYPEMAP_LENGTH]);
    }
    scheduleTask(task);
  }

  advance(): boolean {
    if (this.state === NO_PROTOCOL) this.selectProtocol();
    if (this.state === NO_PROTOCOL) return false;
    if (this.state === STATE_PIPELINED) {
      if (!this.drainPipeline()) return false;
    } else if (this.state !== STATE_DONE && this.loadWrittenCount() === 0) {
      return false;
    }
    setRendezvousState(this.rendezvous, STATE_DONE);
    const { receive } = this;
    this.data = NO_DATA;
    this.receive = undefined;
    if (freeList.length < MAX_FREE_LIST_LENGTH) freeList.push(this);
    receive?.complete(this.failure);
    return true;
  }

  /** Loads RENDEZVOUS_WRITTEN, and records the sender's failure if it is WRITE_FAILED. */
  private loadWrittenCount(): number {
    const writtenCount = loadWord(this.rendezvous + RENDEZVOUS_WRITTEN);
    if (writtenCount === WRITE_FAILED) this.failure ??= createSenderFailure((this.receive as ReceiveOperation).source);
    return writtenCount;
  }

  /** Must precede each copy to `data`. After a failure the protocol continues, so that the sender completes. */
  private checkBuffer(): void {
    if (this.checksBuffer && !isIntact(this.type, this.data, this.dataOffset, this.count))
      this.failure ??= DETACHED_BUFFER_FAILURE;
  }

  private selectProtocol(): void {
    const { rendezvous, type, data, count } = this;
    const sender = heapInt32[rendezvous + RENDEZVOUS_SENDER];
    const isSourceShared = this.sourceSegment !== NO_SEGMENT;
    // If this thread is sending too, the ranks are probably exchanging, and the sender has its own receive to copy.
    const copiesAlone = isSourceShared && (count * type.size < MIN_SPLIT_BYTES || sender === worldRank || isSending());
    const segment = copiesAlone || isRegion(data) ? NO_SEGMENT : findSegment(data);
    if (segment === NO_SEGMENT) {
      if (isSourceShared) this.copyFromSender(0, count);
      if (isSourceShared) this.state = STATE_DONE;
      else this.startPipeline();
      return;
    }
    heapInt32[rendezvous + RENDEZVOUS_SEGMENT] = segment;
    heapFloat64[(rendezvous + RENDEZVOUS_OFFSET) >> 1] = getSegmentOffset(
      type,
      getArray(data),
      segment,
      this.dataOffset,
    );
    this.state = isSourceShared ? STATE_SPLIT : STATE_PUSH;
    setRendezvousState(rendezvous, this.state);
    if (!isSourceShared) return;
    const splitIndex = getSplitIndex(type, count);
    const copiesFirstHalf = worldRank < sender;
    this.copyFromSender(copiesFirstHalf ? 0 : splitIndex, copiesFirstHalf ? splitIndex : count);
    // The first rank to set RENDEZVOUS_CLAIMED copies the other half, so a busy sender does not delay the receiver.
    if (exchangeWord(rendezvous + RENDEZVOUS_CLAIMED, 1) !== 0) return;
    this.copyFromSender(copiesFirstHalf ? splitIndex : 0, copiesFirstHalf ? count : splitIndex);
    this.state = STATE_DONE;
  }

  private copyFromSender(start: number, end: number): void {
    const { type, sourceSegment, sourceByteOffset, typemap, data } = this;
    this.checkBuffer();
    const from = getSegmentView(
      type,
      sourceSegment,
      sourceByteOffset,
      typemap && sourceSegment !== HEAP_SEGMENT ? getTypemapSpan(typemap) : this.count,
    );
    const first = getViewIndex(type, sourceSegment, sourceByteOffset);
    if (typemap === undefined) {
      copyElements(type, data, this.dataOffset + start, from, first + start, end - start);
      return;
    }
    seekCursor(destinationCursor, data, this.dataOffset + start);
    sourceCursor.seek(typemap, first, start);
    copyBetweenCursors(type, getArray(data), destinationCursor, from, sourceCursor, end - start);
  }

  private startPipeline(): void {
    const { rendezvous, type } = this;
    const sender = heapInt32[rendezvous + RENDEZVOUS_SENDER];
    if (pipelineBytesInUse >= PIPELINE_HARD_LIMIT_BYTES && pipelineCountBySender[sender] !== 0) return;
    pipelineCountBySender[sender]++;
    let chunkBytes = MIN_CHUNK_BYTES;
    const preferredChunkBytes =
      pipelineBytesInUse < PIPELINE_SOFT_LIMIT_BYTES ? (this.count * type.size) / PIPELINE_CHUNK_COUNT : 0;
    while (chunkBytes < MAX_CHUNK_BYTES && chunkBytes < preferredChunkBytes) chunkBytes *= 2;
    this.pipelineBytes = PIPELINE_CHUNK_COUNT * chunkBytes;
    this.pipelineBlock = allocateBlock(this.pipelineBytes);
    pipelineBytesInUse += this.pipelineBytes;
    heapInt32[rendezvous + RENDEZVOUS_CHUNK_LENGTH] = chunkBytes / type.size;
    heapFloat64[(rendezvous + RENDEZVOUS_OFFSET) >> 1] = 4 * this.pipelineBlock;
    this.state = STATE_PIPELINED;
    setRendezvousState(rendezvous, STATE_PIPELINED);
  }

  /** Copies out the chunks that the sender has published. Returns true once no more will follow. */
  private drainPipeline(): boolean {
    const { rendezvous, type, count } = this;
    const { heapView, shift } = copiers[type.id];
    const chunkLength = (this.pipelineBytes / PIPELINE_CHUNK_COUNT) >> shift;
    let writtenCount = this.loadWrittenCount();
    for (; this.chunksRead < writtenCount; writtenCount = this.loadWrittenCount()) {
      this.checkBuffer();
      const start = this.chunksRead * chunkLength;
      const chunkIndex = ((4 * this.pipelineBlock) >> shift) + (this.chunksRead % PIPELINE_CHUNK_COUNT) * chunkLength;
      copyElements(
        type,
        this.data,
        this.dataOffset + start,
        heapView,
        chunkIndex,
        Math.min(chunkLength, count - start),
      );
      recordProgress();
      // The sender needs the freed chunk only if it has more to write. The atomic store follows the copy, so the sender
      // cannot overwrite a chunk that is still being read.
      if ((this.chunksRead++ + PIPELINE_CHUNK_COUNT) * chunkLength >= count) continue;
      storeWord(rendezvous + RENDEZVOUS_READ, this.chunksRead);
      wakeRank(heapInt32[rendezvous + RENDEZVOUS_SENDER]);
    }
    if (writtenCount !== WRITE_FAILED && this.chunksRead * chunkLength < count) return false;
    freeBlock(this.pipelineBlock, this.pipelineBytes);
    pipelineBytesInUse -= this.pipelineBytes;
    pipelineCountBySender[heapInt32[rendezvous + RENDEZVOUS_SENDER]]--;
    return true;
  }
}
