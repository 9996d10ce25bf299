// The program's point-to-point messages. Each is one MPI message with no added header, so the peer can be written in
// any language.

import type { ElementType, Numbers } from "../../../core/element-types.ts";
import { createErrorFromFailure, throwMpiError } from "../../../core/errors.ts";
import { type Data, isRegion } from "../../../core/layout.ts";
import type { Operation } from "../../../core/operation.ts";
import type { Envelope, PointToPoint, ReceiveOperation } from "../../../core/transport.ts";
import { createReceiveReason } from "../../../core/wait-reason.ts";
import { hasPendingUserOp } from "../../../shm/staged-collective.ts";
import type { NativeFunction } from "../binding.ts";
import { needsJavaScriptProgress } from "../blocking.ts";
import type { Communicator, ContextCommunicators } from "../communicator.ts";
import { checkReturnCode, DATATYPES, mpi } from "../native.ts";
import { progress, wait, waitUntil } from "../progress.ts";
import { enableBackgroundProgress } from "../requests.ts";
import { getMessageBytes, STATUS_SOURCE, STATUS_TAG, status } from "../status.ts";
import { DeferredReceive, DeferredReceiveQueue } from "./deferred-receives.ts";
import { ReceiveRequest, SendRequest, toNativeSource, toNativeTag } from "./message-requests.ts";

const { Send, Isend, Issend, Irecv } = mpi;
/** Every supported library sends a message of this size eagerly, so MPI_Send does not wait for the receiver. */
const MAX_EAGER_BYTES = 256;

/** Without `type` the element count of a non-empty message is unknown, so reading `count` throws ERR_TYPE. */
function createEnvelope(source: number, tag: number, bytes: number, type: ElementType | undefined): Envelope {
  if (type !== undefined || bytes === 0) return { source, tag, count: Math.ceil(bytes / (type?.size ?? 1)) };
  const problem = `probe: count is unknown; the message of ${bytes} bytes from rank ${source} has no element type`;
  const get = (): never =>
    throwMpiError("ERR_TYPE", `${problem}. Pass the type, as in probe(source, tag, Float64Array)`);
  return Object.defineProperty({ source, tag }, "count", { get }) as Envelope;
}

/** Whether the program's code may run while a request is pending. */
function mayProgramRun(isBlocking: boolean): boolean {
  return !isBlocking || hasPendingUserOp();
}

export class MpiPointToPoint implements PointToPoint {
  private readonly comm: Communicator;
  private readonly deferredReceives: DeferredReceiveQueue;

  constructor(context: ContextCommunicators) {
    this.comm = context.userComm;
    this.deferredReceives = new DeferredReceiveQueue(context);
  }

  send(type: ElementType, data: Data, count: number, dest: number, tag: number): void {
    if (count * type.size <= MAX_EAGER_BYTES && !isRegion(data) && !needsJavaScriptProgress()) {
      checkReturnCode("send", Send(data, count, DATATYPES[type.id], dest, tag, this.comm.handle));
      return;
    }
    const send = this.postSend(Isend, type, data, 0, count, dest, tag, true);
    if (!send.done) wait(send);
    if (send.failure !== undefined) throw createErrorFromFailure("send", send.failure);
  }

  private postSend(
    call: NativeFunction,
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    dest: number,
    tag: number,
    isBlocking: boolean,
  ): SendRequest {
    const send = new SendRequest(this.comm.members, type, data, count, dest, tag);
    if (mayProgramRun(isBlocking)) send.stageBuffer(true, offset);
    return send.startRequest(call, offset, dest, tag, this.comm.handle);
  }

  isend(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    dest: number,
    tag: number,
    isBlocking = false,
  ): Operation {
    const send = this.postSend(Isend, type, data, offset, count, dest, tag, isBlocking);
    enableBackgroundProgress();
    return send;
  }

  issend(type: ElementType, data: Data, count: number, dest: number, tag: number, isBlocking = false): Operation {
    const send = this.postSend(Issend, type, data, 0, count, dest, tag, isBlocking);
    enableBackgroundProgress();
    return send;
  }

  private postReceive(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    source: number,
    tag: number,
    isBlocking: boolean,
  ): ReceiveRequest {
    const { deferredReceives } = this;
    if (deferredReceives.queue.length !== 0 && deferredReceives.findEarlierReceive(source, tag)) {
      const deferred = new DeferredReceive(this.comm.members, type, data, count, source, tag);
      return deferredReceives.add(mayProgramRun(isBlocking) ? deferred.stageBuffer(false, offset) : deferred);
    }
    const receive = new ReceiveRequest(this.comm.members, type, data, count, source, tag);
    if (mayProgramRun(isBlocking)) receive.stageBuffer(false, offset);
    return receive.startRequest(Irecv, offset, toNativeSource(source), toNativeTag(tag), this.comm.handle);
  }

  recv(type: ElementType, data: Data, count: number, source: number, tag: number): ReceiveOperation {
    const receive = this.postReceive(type, data, 0, count, source, tag, true);
    if (!receive.done) wait(receive);
    return receive;
  }

  irecv(type: ElementType, data: Data, offset: number, count: number, source: number, tag: number): ReceiveOperation {
    const receive = this.postReceive(type, data, offset, count, source, tag, false);
    enableBackgroundProgress();
    return receive;
  }

  irecvAnyLength(type: ElementType, initialBuffer: Numbers, source: number, tag: number): ReceiveOperation {
    const receive = new DeferredReceive(this.comm.members, type, initialBuffer, initialBuffer.length, source, tag);
    receive.resizesBuffer = true;
    return this.deferredReceives.add(receive);
  }

  /** Returns the envelope of a matching message that no deferred receive would match first. */
  private findMessage(source: number, tag: number, type: ElementType | undefined): Envelope | undefined {
    const { deferredReceives } = this;
    while (deferredReceives.probeMessage(source, tag)) {
      const envelope = createEnvelope(status[STATUS_SOURCE], status[STATUS_TAG], getMessageBytes(status, 0), type);
      if (!deferredReceives.findEarlierReceive(envelope.source, envelope.tag)) return envelope;
      deferredReceives.matchMessages();
    }
    return undefined;
  }

  iprobe(source: number, tag: number, type?: ElementType): Envelope | undefined {
    progress();
    return this.findMessage(source, tag, type);
  }

  probe(source: number, tag: number, type?: ElementType): Envelope {
    let envelope: Envelope | undefined;
    const hasArrived = (): boolean => {
      envelope = this.findMessage(source, tag, type);
      return envelope !== undefined;
    };
    waitUntil(hasArrived, createReceiveReason(this.comm.members, source, tag));
    return envelope as Envelope;
  }
}
