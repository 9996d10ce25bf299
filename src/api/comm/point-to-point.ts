// The point-to-point methods of a communicator.

import { resolveArrayType } from "../../core/allocation.ts";
import { ANY_SOURCE, ANY_TAG, PROC_NULL } from "../../core/constants.ts";
import { type ArrayType, type Numbers, OBJECT } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { throwMpiError } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import { COMPLETED_OPERATION, type Operation } from "../../core/operation.ts";
import type { ReceiveOperation } from "../../core/transport.ts";
import { copyIfOverlapping, getDataType, getElementCount } from "../buffers.ts";
import { decodeObject, encodeObject } from "../object-codec.ts";
import { NO_RESULT, NULL_STATUS, RequestImpl, type ResultReader, readStatus, takeResult } from "../requests/request.ts";
import type { PartitionedRecv, PartitionedSend, Persistent, Received, Request, Status } from "../requests/types.ts";
import { CommBase } from "./comm-base.ts";
import { PartitionedRecvRequest, PartitionedSendRequest } from "./partitioned.ts";
import { PersistentRecv, PersistentSend } from "./persistent-messages.ts";

const EMPTY_BYTES = new Uint8Array(0);
/** The initial buffer of `recvObject`, reused so that receiving a small object allocates no buffer. */
const objectReceiveBuffer = Buffer.allocUnsafeSlow(4096);

/** The mpi engine's messages carry no element type, so an array sent to an object receive is detected only here. */
function decodeMessage(source: number, bytes: Uint8Array, count: number): unknown {
  try {
    return decodeObject(bytes, 0, count);
  } catch {
    throwMpiError(
      "ERR_TYPE",
      `the message from rank ${source} matched an object receive, but is not a serialized object`,
    );
  }
}

const readReceivedObject: ResultReader<Received<never>> = (operation) => {
  const { source = PROC_NULL, tag = ANY_TAG, count, data } = operation as ReceiveOperation;
  return {
    value: (source === PROC_NULL ? undefined : decodeMessage(source, data as Uint8Array, count)) as never,
    source,
    tag,
  };
};

function waitForOperation(operation: Operation): Operation {
  if (!operation.done) engine.wait(operation);
  return operation;
}

/** Point-to-point communication. Messages from one rank to another on one communicator are non-overtaking. */
export class PointToPointComm extends CommBase {
  /**
   * Sends a message in standard mode (`MPI_Send`). Not collective; blocks until `data` may be modified, which for a
   * large message is when it has been received.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   */
  send(data: Data, dest: number, tag = 0): void {
    const type = getDataType("send", data);
    const count = getElementCount("send", type, data);
    if (this.checkDest("send", dest, tag)) this.transport.send(type, data, count, dest, tag);
  }

  /**
   * Sends a message in synchronous mode (`MPI_Ssend`). Not collective; blocks until the matching receive has started.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   */
  ssend(data: Data, dest: number, tag = 0): void {
    takeResult("ssend", waitForOperation(this.startSend("ssend", data, dest, tag, true)), NO_RESULT);
  }

  /**
   * Receives a message (`MPI_Recv`). Not collective; blocks until the message is in `into`.
   * @param into The array or region to receive into. A longer message throws ERR_TRUNCATE.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns The message's source, tag and element count.
   */
  recv(into: Data, source: number = ANY_SOURCE, tag: number = ANY_TAG): Status {
    const type = getDataType("recv", into);
    const count = getElementCount("recv", type, into);
    if (!this.checkSource("recv", source, tag)) return NULL_STATUS;
    return takeResult("recv", this.transport.recv(type, into, count, source, tag), readStatus);
  }

  private startSend(call: string, data: Data, dest: number, tag: number, synchronous: boolean): Operation {
    const type = getDataType(call, data);
    const count = getElementCount(call, type, data);
    if (!this.checkDest(call, dest, tag)) return COMPLETED_OPERATION;
    return synchronous
      ? this.transport.issend(type, data, count, dest, tag, call === "ssend")
      : this.transport.isend(type, data, 0, count, dest, tag);
  }

  private createSendRequest(call: string, data: Data, dest: number, tag: number, synchronous: boolean): Request {
    const operation = this.startSend(call, data, dest, tag, synchronous);
    if (operation === COMPLETED_OPERATION) return new RequestImpl(call, operation, NO_RESULT);
    const type = getDataType(call, data);
    return new RequestImpl(call, operation, NO_RESULT, type, data, getElementCount(call, type, data));
  }

  /**
   * Starts a standard-mode send (`MPI_Isend`). Local; never blocks.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   * @returns A request. Do not modify `data` until it is complete.
   */
  isend(data: Data, dest: number, tag = 0): Request {
    return this.createSendRequest("isend", data, dest, tag, false);
  }

  /**
   * Starts a synchronous-mode send (`MPI_Issend`). Local; never blocks.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   * @returns A request that completes only after the matching receive has started. Do not modify `data` until then.
   */
  issend(data: Data, dest: number, tag = 0): Request {
    return this.createSendRequest("issend", data, dest, tag, true);
  }

  /**
   * Starts a receive (`MPI_Irecv`). Local; never blocks.
   * @param into The array or region to receive into. A longer message throws ERR_TRUNCATE.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns A request for the message's status. Do not access `into` until it is complete.
   */
  irecv(into: Data, source: number = ANY_SOURCE, tag: number = ANY_TAG): Request<Status> {
    const type = getDataType("irecv", into);
    const count = getElementCount("irecv", type, into);
    const hasPeer = this.checkSource("irecv", source, tag);
    const operation = hasPeer ? this.transport.irecv(type, into, 0, count, source, tag) : COMPLETED_OPERATION;
    return new RequestImpl("irecv", operation, readStatus, type, into, count);
  }

  /**
   * Sends and receives concurrently, so that a cyclic exchange cannot deadlock (`MPI_Sendrecv`, or
   * `MPI_Sendrecv_replace` if `data` and `into` are the same array). Not collective; blocks until both are complete.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param into The array or region to receive into. A longer message throws ERR_TRUNCATE.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE`.
   * @param tag The tag of both messages. By default, the send uses 0 and the receive `ANY_TAG`.
   * @returns The source, tag and element count of the received message.
   */
  sendrecv(data: Data, dest: number, into: Data, source: number, tag?: number): Status {
    const call = "sendrecv";
    const sendType = getDataType(call, data);
    const sendCount = getElementCount(call, sendType, data);
    const type = getDataType(call, into);
    const count = getElementCount(call, type, into);
    const hasSource = this.checkSource(call, source, tag ?? ANY_TAG);
    let send = COMPLETED_OPERATION;
    if (this.checkDest(call, dest, tag ?? 0)) {
      const sendData = hasSource ? copyIfOverlapping(sendType, data, sendCount, into, count) : data;
      send = this.transport.isend(sendType, sendData, 0, sendCount, dest, tag ?? 0, true);
    }
    const receive = hasSource ? this.transport.recv(type, into, count, source, tag ?? ANY_TAG) : COMPLETED_OPERATION;
    takeResult(call, waitForOperation(send), NO_RESULT);
    return takeResult(call, receive, readStatus);
  }

  /**
   * Inspects a message without receiving it (`MPI_Probe`). Not collective; blocks until a matching message has arrived.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @param type The typed array class of the message. On the mpi engine, whose messages carry no element type,
   *   reading the status's `count` throws ERR_TYPE unless `type` is given.
   * @returns The message's source, tag and element count.
   */
  probe(source: number = ANY_SOURCE, tag: number = ANY_TAG, type?: ArrayType<Numbers>): Status {
    const elementType = type && resolveArrayType("probe", type);
    return this.checkSource("probe", source, tag) ? this.transport.probe(source, tag, elementType) : NULL_STATUS;
  }

  /**
   * Tests for a message without receiving it (`MPI_Iprobe`). Local; never blocks.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @param type The typed array class of the message. On the mpi engine, whose messages carry no element type,
   *   reading the status's `count` throws ERR_TYPE unless `type` is given.
   * @returns The message's source, tag and element count, or `undefined` if no matching message has arrived.
   */
  iprobe(source: number = ANY_SOURCE, tag: number = ANY_TAG, type?: ArrayType<Numbers>): Status | undefined {
    const elementType = type && resolveArrayType("iprobe", type);
    const status = this.checkSource("iprobe", source, tag)
      ? this.transport.iprobe(source, tag, elementType)
      : NULL_STATUS;
    if (status === undefined) engine.yieldIfOversubscribed();
    return status;
  }

  /**
   * Receives a message of unknown length into a new array (`MPI_Mprobe` and `MPI_Mrecv`). Unlike `probe` followed by
   * `recv`, it cannot race with other threads. Not collective; blocks until the message has been received.
   * @param type The typed array class of the message, such as `Float64Array`.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns The new array, with the message's source and tag.
   */
  recvArray<A extends Numbers>(type: ArrayType<A>, source: number = ANY_SOURCE, tag: number = ANY_TAG): Received<A> {
    const elementType = resolveArrayType("recvArray", type);
    const empty = new elementType.Array(0) as A;
    if (!this.checkSource("recvArray", source, tag)) return { value: empty, source: PROC_NULL, tag: ANY_TAG };
    return takeResult(
      "recvArray",
      waitForOperation(this.transport.irecvAnyLength(elementType, empty, source, tag)),
      (operation) => {
        const receive = operation as ReceiveOperation;
        return { value: receive.data as A, source: receive.source, tag: receive.tag };
      },
    );
  }

  /**
   * Creates a persistent standard-mode send (`MPI_Send_init`). Local; never blocks.
   * @param data The array or region to send.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   * @returns An inactive persistent request.
   */
  sendInit(data: Data, dest: number, tag = 0): Persistent {
    return new PersistentSend({ comm: this, data, peer: dest, tag });
  }

  /**
   * Creates a persistent receive (`MPI_Recv_init`). Local; never blocks.
   * @param into The array or region to receive into. A longer message throws ERR_TRUNCATE.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns An inactive persistent request, whose result is the message's status.
   */
  recvInit(into: Data, source: number = ANY_SOURCE, tag: number = ANY_TAG): Persistent<Status> {
    return new PersistentRecv({ comm: this, data: into, peer: source, tag });
  }

  /**
   * Creates a partitioned send (`MPI_Psend_init`). Partitioned sends and receives match in the order of their creation.
   * Local; never blocks.
   * @param data The array to send.
   * @param partitions The number of equal partitions, from 1 to 2^20. It must divide the length of `data`.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   * @returns An inactive partitioned request. Free it when it is no longer needed.
   */
  psendInit(data: Numbers, partitions: number, dest: number, tag = 0): PartitionedSend {
    return new PartitionedSendRequest({ comm: this, data, partitions, peer: dest, tag });
  }

  /**
   * Creates the receive for a `psendInit` (`MPI_Precv_init`). Local; never blocks.
   * @param into The array to receive into, of the same length as the sender's.
   * @param partitions The number of equal partitions, from 1 to 2^20. It must divide the length of `into`, and may
   *   differ from the sender's.
   * @param source The source rank, or `PROC_NULL`. `ANY_SOURCE` is not allowed.
   * @param tag The tag to match. Default: 0. `ANY_TAG` is not allowed.
   * @returns An inactive partitioned request. Free it when it is no longer needed.
   */
  precvInit(into: Numbers, partitions: number, source: number, tag = 0): PartitionedRecv {
    return new PartitionedRecvRequest({ comm: this, data: into, partitions, peer: source, tag });
  }

  private startObjectSend(call: string, value: unknown, dest: number, tag: number): Operation {
    const hasDest = this.checkDest(call, dest, tag);
    // The value is checked for PROC_NULL too, so whether it is accepted does not depend on the rank.
    const bytes = encodeObject(call, value);
    return hasDest ? this.transport.isend(OBJECT, bytes, 0, bytes.length, dest, tag) : COMPLETED_OPERATION;
  }

  /**
   * Sends a JavaScript value of any size (`MPI_Send` of its serialization; MPI has no object messages). Not collective;
   * may block until the message has been received.
   * @param value The value to send. It is copied as by `structuredClone`, except that a typed array is always copied,
   *   without the rest of its ArrayBuffer. A value that cannot arrive whole throws ERR_ARG.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   */
  sendObject(value: unknown, dest: number, tag = 0): void {
    takeResult("sendObject", waitForOperation(this.startObjectSend("sendObject", value, dest, tag)), NO_RESULT);
  }

  /**
   * Starts sending a JavaScript value (`MPI_Isend` of its serialization; MPI has no object messages). Local; never
   * blocks.
   * @param value The value to send. It is copied as by `structuredClone`, except that a typed array is always copied,
   *   without the rest of its ArrayBuffer. A value that cannot arrive whole throws ERR_ARG.
   * @param dest The destination rank, or `PROC_NULL`.
   * @param tag The message's tag. Default: 0.
   * @returns A request for the send. `value` may be modified as soon as the call returns.
   */
  isendObject(value: unknown, dest: number, tag = 0): Request {
    return new RequestImpl("isendObject", this.startObjectSend("isendObject", value, dest, tag), NO_RESULT);
  }

  private startObjectReceive(call: string, initialBuffer: Uint8Array, source: number, tag: number): Operation {
    return this.checkSource(call, source, tag)
      ? this.transport.irecvAnyLength(OBJECT, initialBuffer, source, tag)
      : COMPLETED_OPERATION;
  }

  /**
   * Receives a value from `sendObject` or `isendObject` (`MPI_Recv` of its serialization; MPI has no object messages).
   * Not collective; blocks until the value has been received.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns The value, with the message's source and tag.
   */
  recvObject<T>(source: number = ANY_SOURCE, tag: number = ANY_TAG): Received<T> {
    return takeResult(
      "recvObject",
      waitForOperation(this.startObjectReceive("recvObject", objectReceiveBuffer, source, tag)),
      readReceivedObject,
    );
  }

  /**
   * Starts receiving a value from `sendObject` or `isendObject` (`MPI_Irecv` of its serialization; MPI has no object
   * messages). Local; never blocks.
   * @param source The source rank, `PROC_NULL` or `ANY_SOURCE` (the default).
   * @param tag The tag to match, or `ANY_TAG` (the default).
   * @returns A request for the value, with the message's source and tag.
   */
  irecvObject<T>(source: number = ANY_SOURCE, tag: number = ANY_TAG): Request<Received<T>> {
    return new RequestImpl<Received<T>>(
      "irecvObject",
      this.startObjectReceive("irecvObject", EMPTY_BYTES, source, tag),
      readReceivedObject,
    );
  }
}
