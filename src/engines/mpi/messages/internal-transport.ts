// Transports for the messages of collective schedules and partitioned transfers, which the program's receives must
// never match. Each of the four categories has its own tag space: the MPI tag is `tag * TAG_SPACE_COUNT + tagSpace`.

import type { ElementType } from "../../../core/element-types.ts";
import { type Data, isRegion } from "../../../core/layout.ts";
import type { Operation } from "../../../core/operation.ts";
import type { CollectiveTransport, ReceiveOperation } from "../../../core/transport.ts";
import { createReceiveReason, type WaitReason } from "../../../core/wait-reason.ts";
import { copyElements } from "../../../shm/element-copy.ts";
import { internalRequests } from "../blocking.ts";
import type { Communicator } from "../communicator.ts";
import { binding, DATATYPES, MPI, mpi, processInfo } from "../native.ts";
import { enableBackgroundProgress, getNextRequestAddress, getNextRequestHandle } from "../requests.ts";
import { getMessageBytes } from "../status.ts";
import { MessageRequest } from "./message-requests.ts";

export const COLLECTIVE_TAG_SPACE = 0;
export const PERSISTENT_TAG_SPACE = 1;
export const PARTITION_SETUP_TAG_SPACE = 2;
export const PARTITION_DATA_TAG_SPACE = 3;
const TAG_SPACE_COUNT = 4;

/** One less than a power of two, because internal tags wrap around. */
export const maxTag = 2 ** Math.floor(Math.log2((processInfo.tagUpperBound + 1) / TAG_SPACE_COUNT)) - 1;

/** Open MPI 5 has the partitioned calls, but they start with a collective over all ranks, so they are not used. */
export const hasNativePartitioned = mpi.Psend_init !== undefined && processInfo.library.abi !== "openmpi";

/** A derived datatype describes only a complete region, so a part of one must be packed. */
function isPartOfRegion(data: Data, count: number): boolean {
  return isRegion(data) && count !== data.layout.length;
}

/** A send or receive whose peer, tag and count are known in advance, so that it needs no envelope. */
export class InternalRequest extends MessageRequest {
  /** The MPI persistent request to free on completion, for a native partitioned transfer. */
  persistentHandle: number | undefined = undefined;
  unpack: (() => void) | undefined = undefined;
  /** True for a send that the peer is certain to receive. A partitioned setup message may never be received. */
  mustComplete = false;
  /** True for the receive of a partition, whose message is empty if the send buffer was detached. */
  mayBeEmpty = false;

  override track(code: number): this {
    internalRequests.count++;
    super.track(code);
    enableBackgroundProgress();
    return this;
  }

  override completeWithStatus(code: number, statuses: Int32Array, statusOffset: number): void {
    internalRequests.count--;
    if (this.persistentHandle !== undefined) binding.callWithHandlePointer("Request_free", this.persistentHandle);
    if (code === 0) this.unpack?.();
    // A native partitioned receive reports an empty message as a size mismatch, but still sets the status.
    const hasStatus = code === 0 || this.persistentHandle !== undefined;
    if (this.mayBeEmpty && hasStatus && getMessageBytes(statuses, statusOffset) === 0) this.count = 0;
    super.completeWithStatus(code, statuses, statusOffset);
  }

  override getWaitReason(): WaitReason {
    return createReceiveReason(this.members, this.source, this.tag);
  }
}

/** Sends and receives on a context's internal communicator. */
export class InternalTransport implements CollectiveTransport {
  protected readonly comm: Communicator;
  private readonly tagSpace: number;
  /** Only partitions are staged here. A collective stages its buffers as a whole. */
  private readonly carriesPartitions: boolean;

  constructor(comm: Communicator, tagSpace: number) {
    this.comm = comm;
    this.tagSpace = tagSpace;
    this.carriesPartitions = tagSpace === PARTITION_DATA_TAG_SPACE;
  }

  isend(type: ElementType, data: Data, offset: number, count: number, dest: number, tag: number): Operation {
    if (isPartOfRegion(data, count)) {
      const packed = new type.Array(count);
      copyElements(type, packed, 0, data, offset, count);
      return this.isend(type, packed, 0, count, dest, tag);
    }
    const request = new InternalRequest(this.comm.members, type, data, count, dest, tag);
    request.mustComplete = this.tagSpace !== PARTITION_SETUP_TAG_SPACE;
    if (this.carriesPartitions) request.stageBuffer(true, offset);
    return this.startRequest(request, true, offset, tag * TAG_SPACE_COUNT + this.tagSpace);
  }

  irecv(type: ElementType, data: Data, offset: number, count: number, source: number, tag: number): ReceiveOperation {
    const packed = isPartOfRegion(data, count) ? new type.Array(count) : undefined;
    const request = new InternalRequest(this.comm.members, type, packed ?? data, count, source, tag);
    if (packed) request.unpack = () => copyElements(type, data, offset, packed, 0, count);
    if (this.carriesPartitions) request.stageBuffer(false, offset).mayBeEmpty = true;
    return this.startRequest(request, false, packed ? 0 : offset, tag * TAG_SPACE_COUNT + this.tagSpace);
  }

  /** The library's messages carry no call signature. */
  findCallMismatch(): undefined {
    return undefined;
  }

  /** The library has no cheaper way to receive than `irecv`. */
  tryRecv(): boolean {
    return false;
  }

  protected startRequest(request: InternalRequest, isSend: boolean, offset: number, tag: number): InternalRequest {
    return request.startRequest(isSend ? mpi.Isend : mpi.Irecv, offset, request.source, tag, this.comm.handle);
  }
}

/**
 * Sends each message on the user communicator as an MPI partitioned transfer with one partition. Those match only each
 * other, so no internal communicator is needed.
 */
export class NativePartitionedTransport extends InternalTransport {
  protected override startRequest(
    request: InternalRequest,
    isSend: boolean,
    offset: number,
    tag: number,
  ): InternalRequest {
    const { type, count, source } = request;
    const comm = this.comm.handle;
    const requestAddress = getNextRequestAddress();
    const init = isSend ? mpi.Psend_init : mpi.Precv_init;
    let code = init(
      request.getPointer(offset),
      1,
      count,
      DATATYPES[type.id],
      source,
      tag,
      comm,
      MPI.INFO_NULL,
      requestAddress,
    );
    if (code === 0) request.persistentHandle = getNextRequestHandle();
    code ||= mpi.Start(requestAddress);
    if (isSend) code ||= mpi.Pready(0, request.persistentHandle as number);
    return request.track(code);
  }
}
