// Partitioned communication (MPI_Psend_init and MPI_Precv_init) over point-to-point messages:
// 1. Once per request, the sender sends a setup message under the user's tag, which matches the two requests. It holds
//    the first of a range of tags, the partition count, and the buffer's length and type.
// 2. After each `start`, the receiver posts one receive per sender partition.
// 3. The sender sends each partition, when it is ready, as one message with a tag of its own, so any order works.
//
// If the send buffer is detached, the remaining partitions are sent as empty messages, which fail the receive.
//
// Each element moves once. One shared word per partition gives the partition's state to the rank's other threads.

import { createSenderFailure, DETACHED_BUFFER_FAILURE } from "../core/buffer-failures.ts";
import { ELEMENT_TYPES, type ElementType, FLOAT64, type Numbers } from "../core/element-types.ts";
import { engine } from "../core/engine.ts";
import type { Failure } from "../core/errors.ts";
import { type CompletionListener, Operation, scheduleTask, type Task } from "../core/operation.ts";
import type { ReceiveOperation, Transport } from "../core/transport.ts";
import { createOtherReason, type WaitReason } from "../core/wait-reason.ts";

// Partition states.
export const NOT_READY = 0;
export const READY = 1;
export const TRANSFERRED = 2;

// The fields of a setup message.
const SETUP_FIRST_TAG = 0;
const SETUP_PARTITION_COUNT = 1;
const SETUP_LENGTH = 2;
const SETUP_TYPE = 3;
export const SETUP_MESSAGE_LENGTH = 4;

export interface PartitionedEndpoint {
  readonly transport: Transport;
  readonly type: ElementType;
  readonly data: Numbers;
  readonly peer: number;
  readonly peerWorldRank: number;
  /** NOT_READY, READY or TRANSFERRED for each partition. Shared by the rank's threads. */
  readonly partitionStates: Int32Array;
}

export function sendSetupMessage(
  transport: Transport,
  { type, data, peer, partitionStates }: PartitionedEndpoint,
  firstTag: number,
  tag: number,
): void {
  const setupMessage = Float64Array.of(firstTag, partitionStates.length, data.length, type.id);
  transport.isend(FLOAT64, setupMessage, 0, SETUP_MESSAGE_LENGTH, peer, tag);
}

/** One activation of a partitioned send or receive. It completes when all of its messages have completed. */
abstract class PartitionedOperation extends Operation implements Task, CompletionListener {
  protected pendingCount = 0;
  /** An activation can complete inside `ready`, so the task may still be on the task list at the next `restart`. */
  private isScheduled = false;
  protected firstFailure: Failure | undefined = undefined;
  protected readonly endpoint: PartitionedEndpoint;
  /** The length of `endpoint.data` when it was validated. The program may detach or resize it later. */
  protected readonly length: number;

  constructor(endpoint: PartitionedEndpoint) {
    super();
    this.endpoint = endpoint;
    this.length = endpoint.data.length;
  }

  /** Posts the messages that can be posted now. Returns true once all have been posted. */
  protected abstract postMessages(): boolean;

  advance(): boolean {
    this.isScheduled = !this.postMessages();
    return !this.isScheduled;
  }

  restart(): Operation {
    this.done = false;
    this.firstFailure = undefined;
    if (this.postMessages() || this.isScheduled) return this;
    this.isScheduled = true;
    scheduleTask(this);
    return this;
  }

  protected trackMessage(message: Operation): void {
    if (message.done) this.onComplete(message);
    else message.listener = this;
  }

  onComplete(message: Operation): void {
    this.firstFailure ??= message.failure;
    message.release();
    if (--this.pendingCount === 0) this.complete(this.firstFailure);
  }
}

export class PartitionedSendOperation extends PartitionedOperation {
  private unsentCount = 0;
  private lastReadyCount = 0;
  private readonly firstTag: number;
  /** A shared counter that another thread increments after it has set a partition to READY. */
  private readonly readyCounter: Int32Array;

  constructor(endpoint: PartitionedEndpoint, firstTag: number, readyCount: Int32Array) {
    super(endpoint);
    this.firstTag = firstTag;
    this.readyCounter = readyCount;
  }

  override restart(): Operation {
    this.unsentCount = this.endpoint.partitionStates.length;
    this.pendingCount = this.unsentCount;
    return super.restart();
  }

  /** Fails the activation on both ranks, unless every partition has already been sent. */
  abort(): void {
    const { partitionStates } = this.endpoint;
    for (let partition = 0; partition < partitionStates.length; partition++) {
      if (Atomics.load(partitionStates, partition) === TRANSFERRED) continue;
      this.firstFailure ??= DETACHED_BUFFER_FAILURE;
      this.send(partition, 0);
    }
  }

  send(partition: number, count = this.length / this.endpoint.partitionStates.length): void {
    const { transport, type, data, peer, partitionStates } = this.endpoint;
    Atomics.store(partitionStates, partition, TRANSFERRED);
    this.unsentCount--;
    this.trackMessage(
      transport.isend(type, data, partition * count, count, peer, (this.firstTag + partition) & engine.maxTag),
    );
  }

  /**
   * Sends the partitions that other threads have set to READY. The counter is loaded before the states, so a partition
   * that this scan misses changes the counter afterwards and causes another scan.
   */
  protected postMessages(): boolean {
    const { partitionStates } = this.endpoint;
    const readyCount = this.unsentCount === 0 ? this.lastReadyCount : Atomics.load(this.readyCounter, 0);
    if (readyCount !== this.lastReadyCount) {
      this.lastReadyCount = readyCount;
      for (let partition = 0; partition < partitionStates.length; partition++) {
        if (Atomics.load(partitionStates, partition) === READY) this.send(partition);
      }
    }
    return this.unsentCount === 0;
  }

  override getWaitReason(): WaitReason {
    const { partitionStates, peerWorldRank } = this.endpoint;
    if (this.unsentCount !== 0) return createOtherReason(`ready(${partitionStates.indexOf(NOT_READY)})`);
    return { type: "peerCall", ranks: [peerWorldRank], call: "start on its precvInit" };
  }
}

export class PartitionedReceiveOperation extends PartitionedOperation {
  /** The number of elements received in each local partition. The sender may partition the buffer differently. */
  private readonly receivedCounts: Float64Array;
  private readonly setupMessage: Float64Array;
  private readonly setupReceive: Operation;

  constructor(endpoint: PartitionedEndpoint, setupMessage: Float64Array, setupReceive: Operation) {
    super(endpoint);
    this.setupMessage = setupMessage;
    this.setupReceive = setupReceive;
    this.receivedCounts = new Float64Array(endpoint.partitionStates.length);
  }

  /** Posts all receives, once the setup message has supplied their tags. */
  protected postMessages(): boolean {
    if (!this.setupReceive.done) return false;
    const { transport, type, data, peer } = this.endpoint;
    const {
      [SETUP_FIRST_TAG]: firstTag,
      [SETUP_PARTITION_COUNT]: senderPartitionCount,
      [SETUP_LENGTH]: length,
      [SETUP_TYPE]: sentType,
    } = this.setupMessage;
    if (length !== this.length || sentType !== type.id) {
      const code = sentType !== type.id ? "ERR_TYPE" : length > this.length ? "ERR_TRUNCATE" : "ERR_COUNT";
      const sent = `${ELEMENT_TYPES[sentType].name}[${length}]`;
      const received = `${type.name}[${this.length}]`;
      this.complete({
        code,
        description: `of ${received} matched a psendInit of ${sent} on rank ${peer}; the types and lengths must be equal`,
      });
      return true;
    }
    this.receivedCounts.fill(0);
    this.pendingCount = senderPartitionCount;
    for (let partition = 0, count = length / senderPartitionCount; partition < senderPartitionCount; partition++) {
      this.trackMessage(
        transport.irecv(type, data, partition * count, count, peer, (firstTag + partition) & engine.maxTag),
      );
    }
    return true;
  }

  override onComplete(message: Operation): void {
    const { tag, count } = message as ReceiveOperation;
    if (count === 0 && this.length !== 0) this.firstFailure ??= createSenderFailure(this.endpoint.peer);
    if (message.failure === undefined) this.recordArrival(tag, count);
    super.onComplete(message);
  }

  private recordArrival(tag: number, count: number): void {
    const { partitionStates } = this.endpoint;
    const partitionLength = this.length / partitionStates.length;
    const start = ((tag - this.setupMessage[SETUP_FIRST_TAG]) & engine.maxTag) * count;
    for (
      let partition = Math.floor(start / partitionLength);
      partition * partitionLength < start + count;
      partition++
    ) {
      this.receivedCounts[partition] +=
        Math.min(start + count, (partition + 1) * partitionLength) - Math.max(start, partition * partitionLength);
      // The atomic store follows the data, so a thread that loads TRANSFERRED also sees the partition's elements.
      if (this.receivedCounts[partition] === partitionLength) Atomics.store(partitionStates, partition, TRANSFERRED);
    }
  }

  override getWaitReason(): WaitReason {
    return {
      type: "peerCall",
      ranks: [this.endpoint.peerWorldRank],
      call: this.setupReceive.done ? "ready" : "psendInit",
    };
  }
}
