// The persistent requests of partitioned communication, as MPI_Psend_init and MPI_Precv_init create.

import {
  NOT_READY,
  type PartitionedEndpoint,
  PartitionedReceiveOperation,
  PartitionedSendOperation,
  READY,
  SETUP_MESSAGE_LENGTH,
  sendSetupMessage,
  TRANSFERRED,
} from "../../collectives/partitioned.ts";
import { ANY_SOURCE, ANY_TAG, PROC_NULL } from "../../core/constants.ts";
import type { Context } from "../../core/context.ts";
import { FLOAT64, type Numbers } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { formatValue, isCount, throwMpiError } from "../../core/errors.ts";
import { COMPLETED_OPERATION, type Operation, PolledOperation } from "../../core/operation.ts";
import type { WaitReason } from "../../core/wait-reason.ts";
import { checkTypedArray } from "../buffers.ts";
import { ACTIVE } from "../requests/persistent.ts";
import { NO_RESULT, NULL_STATUS, type ResultReader } from "../requests/request.ts";
import type { PartitionedRecv, PartitionedSend, Status } from "../requests/types.ts";
import { SharedState } from "../shared-state.ts";
import { PARTITION_TAG_COUNTER } from "./comm-base.ts";
import { type Direction, type MessageInitArguments, PersistentMessage } from "./persistent-messages.ts";

const MAX_PARTITIONS = 1 << 20;

// Indices of the request's shared words, after ACTIVE.
/** Sender: the number of `ready` calls made by other threads. Receiver: 1 once the setup message has arrived. */
const SIGNAL = ACTIVE + 1;
/** Sender: the tag of partition 0. Receiver: the setup message, as float64 values. */
const SETUP_DATA = 4;
/** One word per partition: NOT_READY, READY or TRANSFERRED. */
const PARTITION_STATES = SETUP_DATA + 2 * SETUP_MESSAGE_LENGTH;

/** Pending receives of setup messages for requests that were passed to other threads. This thread must complete them. */
export const pendingSetupReceives: Operation[] = [];

export interface PartitionedInitArguments extends MessageInitArguments {
  readonly data: Numbers;
  readonly partitions: number;
}

/** A partitioned request, as a `PartitionedObserver` sees it. */
export interface PartitionedTransfer {
  /** Identifies the request on every thread of the rank. */
  readonly id: number;
  readonly direction: Direction;
  readonly context: Context;
  readonly peer: number;
  readonly tag: number;
  readonly data: Numbers;
  readonly partitionCount: number;
}

/** The events of partitioned requests that `--check` records. */
export interface PartitionedObserver {
  /** Called before the operation starts. */
  onStart(transfer: PartitionedTransfer): void;
  /** Called before the partition can be sent. */
  onReady(transfer: PartitionedTransfer, partition: number): void;
  /** Called when `arrived` is about to return true. */
  onArrived(transfer: PartitionedTransfer, partition: number): void;
}

export const partitionedHooks: { observer: PartitionedObserver | undefined } = { observer: undefined };

abstract class PartitionedRequest<T> extends PersistentMessage<T, PartitionedInitArguments> {
  protected readonly words: Int32Array;
  protected readonly endpoint: PartitionedEndpoint;

  constructor(
    call: string,
    direction: Direction,
    initArguments: PartitionedInitArguments,
    readResult: ResultReader<T>,
    state: SharedState | undefined,
  ) {
    super(call, direction, initArguments, readResult, state);
    const { comm, data, partitions, peer, tag } = initArguments;
    checkTypedArray(call, data);
    if (!isCount(partitions) || partitions === 0 || partitions > MAX_PARTITIONS || data.length % partitions !== 0) {
      const condition = `an integer from 1 to ${MAX_PARTITIONS} that divides the ${data.length} elements of data`;
      throwMpiError("ERR_COUNT", `${call}: partitions is ${formatValue(partitions)}; it must be ${condition}`);
    }
    if (peer === ANY_SOURCE) throwMpiError("ERR_RANK", `${call}: source is ANY_SOURCE; it must be a rank or PROC_NULL`);
    if (tag === ANY_TAG) throwMpiError("ERR_TAG", `${call}: tag is ANY_TAG; it must be a specific tag`);
    this.state ??= SharedState.create(PARTITION_STATES + partitions);
    this.words = this.state.words;
    this.endpoint = {
      transport: comm.context.getPartitionTransports()[1],
      type: this.type,
      data,
      peer,
      peerWorldRank: comm.context.members[peer],
      partitionStates: this.words.subarray(PARTITION_STATES),
    };
  }

  protected describeTransfer(direction: Direction): PartitionedTransfer {
    const { comm, peer, tag, data, partitions } = this.initArguments;
    return { id: this.words.byteOffset, direction, context: comm.context, peer, tag, data, partitionCount: partitions };
  }

  protected checkPartition(call: string, partition: number): void {
    if (this.state?.isAlive === false)
      throwMpiError("ERR_REQUEST", `${call}: the request from ${this.call} has been freed`);
    if (isCount(partition) && partition < this.initArguments.partitions) return;
    throwMpiError(
      "ERR_ARG",
      `${call}: partition is ${formatValue(partition)}; it must be an integer from 0 to ${this.initArguments.partitions - 1}`,
    );
  }
}

export class PartitionedSendRequest extends PartitionedRequest<void> implements PartitionedSend {
  private readonly sendOperation: PartitionedSendOperation;

  constructor(initArguments: PartitionedInitArguments, state?: SharedState) {
    super("psendInit", "send", initArguments, NO_RESULT, state);
    const { comm, partitions, tag } = initArguments;
    if (state === undefined && this.hasPeer) {
      this.words[SETUP_DATA] = comm.allocateTags(PARTITION_TAG_COUNTER, partitions);
      sendSetupMessage(comm.context.getPartitionTransports()[0], this.endpoint, this.words[SETUP_DATA], tag);
    }
    this.sendOperation = new PartitionedSendOperation(
      this.endpoint,
      this.words[SETUP_DATA],
      this.words.subarray(SIGNAL),
    );
  }

  protected startOperation(): Operation {
    partitionedHooks.observer?.onStart(this.describeTransfer("send"));
    this.endpoint.partitionStates.fill(NOT_READY);
    return this.hasPeer ? this.sendOperation.restart() : COMPLETED_OPERATION;
  }

  /** Only the thread that called `start` sends. Any other thread marks the partition and wakes that thread. */
  ready(partition: number): void {
    this.checkPartition("ready", partition);
    partitionedHooks.observer?.onReady(this.describeTransfer("send"), partition);
    if (!this.hasPeer) return;
    if (!this.isActiveOnAnyThread)
      throwMpiError("ERR_REQUEST", `ready: partition ${partition} belongs to a request that has not been started`);
    try {
      this.checkBuffers();
    } catch (error) {
      // No partition can be sent any more, so both ranks would wait forever.
      if (this.activation.operation !== undefined) this.sendOperation.abort();
      throw error;
    }
    if (Atomics.compareExchange(this.endpoint.partitionStates, partition, NOT_READY, READY) !== NOT_READY) {
      throwMpiError("ERR_REQUEST", `ready: partition ${partition} was already marked ready since the last start`);
    }
    if (this.activation.operation !== undefined) {
      this.sendOperation.send(partition);
    } else {
      Atomics.add(this.words, SIGNAL, 1);
    }
    // This thread's event loop may also be waiting for a wakeup, if it awaits a bundle that contains this request.
    engine.wakeThreads();
  }
}

export class PartitionedRecvRequest extends PartitionedRequest<Status> implements PartitionedRecv {
  private receiveOperation: PartitionedReceiveOperation | undefined = undefined;
  private readonly setupMessage: Float64Array;
  /** Defined only on the thread that called `precvInit`. */
  private readonly setupReceive: Operation | undefined;

  constructor(initArguments: PartitionedInitArguments, state?: SharedState) {
    const { comm, data, peer, tag } = initArguments;
    super(
      "precvInit",
      "receive",
      initArguments,
      () => (peer === PROC_NULL ? NULL_STATUS : { source: peer, tag, count: data.length }),
      state,
    );
    const { words } = this;
    this.setupMessage = new Float64Array(words.buffer, words.byteOffset + 4 * SETUP_DATA, SETUP_MESSAGE_LENGTH);
    if (state !== undefined || !this.hasPeer) return;
    // The receive does not target the shared words, because the request may be freed before the message arrives.
    const receiveBuffer = new Float64Array(SETUP_MESSAGE_LENGTH);
    const publishSetupMessage = (): void => {
      if (!this.state?.isAlive) return;
      this.setupMessage.set(receiveBuffer);
      Atomics.store(words, SIGNAL, 1);
      engine.wakeThreads();
    };
    this.setupReceive = comm.context
      .getPartitionTransports()[0]
      .irecv(FLOAT64, receiveBuffer, 0, SETUP_MESSAGE_LENGTH, peer, tag);
    if (this.setupReceive.done) publishSetupMessage();
    else this.setupReceive.listener = { onComplete: publishSetupMessage };
  }

  protected startOperation(): Operation {
    partitionedHooks.observer?.onStart(this.describeTransfer("receive"));
    if (!this.hasPeer) return COMPLETED_OPERATION;
    this.endpoint.partitionStates.fill(NOT_READY);
    this.receiveOperation ??= new PartitionedReceiveOperation(
      this.endpoint,
      this.setupMessage,
      this.setupReceive ?? new PolledOperation(() => Atomics.load(this.words, SIGNAL) !== 0, this.getSetupReason()),
    );
    return this.receiveOperation.restart();
  }

  private getSetupReason(): WaitReason {
    return { type: "peerCall", ranks: [this.endpoint.peerWorldRank], call: "psendInit" };
  }

  protected override getHandleArguments(): { handleType: string; factoryArgument: unknown } {
    if (this.setupReceive?.done === false) pendingSetupReceives.push(this.setupReceive);
    return super.getHandleArguments();
  }

  arrived(partition: number): boolean {
    this.checkPartition("arrived", partition);
    engine.progress();
    if (this.activation.operation?.failure) this.activation.wait();
    if (
      Atomics.load(this.endpoint.partitionStates, partition) === TRANSFERRED ||
      this.activation.operation?.done ||
      !this.isActiveOnAnyThread
    ) {
      partitionedHooks.observer?.onArrived(this.describeTransfer("receive"), partition);
      return true;
    }
    engine.yieldIfOversubscribed();
    return false;
  }
}
