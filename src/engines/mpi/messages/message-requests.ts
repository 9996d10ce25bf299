// Pending sends and receives. Each references its buffer, to prevent garbage collection while the library uses it.

import { DETACHED_BUFFER_FAILURE } from "../../../core/buffer-failures.ts";
import { ANY_SOURCE, ANY_TAG, PROC_NULL } from "../../../core/constants.ts";
import { type ElementType, OBJECT } from "../../../core/element-types.ts";
import { type Failure, formatCount } from "../../../core/errors.ts";
import type { Data, Layout } from "../../../core/layout.ts";
import type { ReceiveOperation } from "../../../core/transport.ts";
import { createReceiveReason, formatWaitReason, type WaitReason } from "../../../core/wait-reason.ts";
import { needsStaging, StagingBuffer } from "../../../shm/staging.ts";
import type { NativeArgument, NativeFunction } from "../binding.ts";
import { getBufferPointer, getDatatype, getLayout, getNativeCount } from "../datatypes.ts";
import { binding, MPI, mpi } from "../native.ts";
import { getNextRequestAddress, Request } from "../requests.ts";
import { flag, flagAddress, getMessageBytes, STATUS_SOURCE, STATUS_TAG, status, statusAddress } from "../status.ts";

export const toNativeSource = (source: number): number => (source === ANY_SOURCE ? MPI.ANY_SOURCE : source);
export const toNativeTag = (tag: number): number => (tag === ANY_TAG ? MPI.ANY_TAG : tag);

export class MessageRequest extends Request implements ReceiveOperation {
  /** The world ranks of the communicator. */
  readonly members: readonly number[];
  readonly type: ElementType;
  data: Data;
  count: number;
  source: number;
  tag: number;
  /** The buffer that the library accesses instead of `data`, if any. */
  private staging: StagingBuffer | undefined = undefined;
  /** The offset in `data` to which a staged message is copied on completion, or -1 for a send. */
  private resultOffset = -1;

  /** For a send, `source` is the destination rank. */
  constructor(members: readonly number[], type: ElementType, data: Data, count: number, source: number, tag: number) {
    super();
    this.members = members;
    this.type = type;
    this.data = data;
    this.count = count;
    this.source = source;
    this.tag = tag;
  }

  /** Must precede the start if the program may run while the request is pending, and so may detach `data`. */
  stageBuffer(isSend: boolean, offset: number): this {
    const { type, data, count } = this;
    // The bytes of a serialized object are not accessible to the program.
    if (type === OBJECT || !needsStaging(type, data, count)) return this;
    this.staging = StagingBuffer.acquire(type, count);
    if (isSend) this.staging.copyFrom(data, offset, count);
    else this.resultOffset = offset;
    return this;
  }

  /** The layout of the memory at `getPointer`. */
  protected get layout(): Layout | undefined {
    return this.staging === undefined ? getLayout(this.data) : undefined;
  }

  /** Returns the buffer argument of the MPI call. */
  getPointer(offset: number): NativeArgument {
    return this.staging?.array ?? getBufferPointer(this.type, this.data, offset);
  }

  override complete(failure?: Failure): void {
    const { staging, resultOffset } = this;
    const hasResult = staging !== undefined && resultOffset >= 0 && failure === undefined;
    const isResultLost = hasResult && !staging.copyTo(this.data, resultOffset, this.count);
    staging?.release();
    this.staging = undefined;
    super.complete(isResultLost ? DETACHED_BUFFER_FAILURE : failure);
  }

  /** Starts the request with `call`, which is MPI_Isend or a function with the same signature. */
  startRequest(call: NativeFunction, offset: number, peer: number, tag: number, comm: number): this {
    const { type, count, layout } = this;
    const pointer = this.getPointer(offset);
    return this.track(
      call(
        pointer,
        getNativeCount(count, layout),
        getDatatype(type, count, layout),
        peer,
        tag,
        comm,
        getNextRequestAddress(),
      ),
    );
  }
}

export class SendRequest extends MessageRequest {
  override getWaitReason(): WaitReason {
    return { type: "send", dest: this.members[this.source], tag: this.tag };
  }
}

export class ReceiveRequest extends MessageRequest {
  override completeWithStatus(code: number, statuses: Int32Array, statusOffset: number): void {
    if (code !== 0) {
      this.complete(this.describeTruncation(binding.createFailure(code)));
      return;
    }
    const bytes = getMessageBytes(statuses, statusOffset);
    this.source = statuses[statusOffset + STATUS_SOURCE];
    this.tag = statuses[statusOffset + STATUS_TAG];
    this.count = bytes / this.type.size;
    this.complete(Number.isInteger(this.count) ? undefined : this.createPartialElementFailure(bytes));
  }

  private describeTruncation(failure: Failure): Failure {
    if (!("code" in failure) || failure.code !== "ERR_TRUNCATE") return failure;
    const problem = `failed: the message is longer than the receive buffer of ${formatCount(this.count, "element")}`;
    return { code: failure.code, description: `of ${formatWaitReason(this.getWaitReason())} ${problem}` };
  }

  private createPartialElementFailure(bytes: number): Failure {
    const { name, size } = this.type;
    const problem = `into a ${name} matched ${bytes} bytes from rank ${this.source}`;
    return { code: "ERR_TYPE", description: `${problem}, which is not a multiple of the element size ${size}` };
  }

  override cancel(): boolean {
    if (this.tableIndex < 0) return false;
    // If the receive has already matched, MPI_Wait depends only on the sender's library, not on the sender's program.
    mpi.Cancel(this.address);
    const code = mpi.Wait(this.address, statusAddress);
    this.untrack();
    mpi.Test_cancelled(statusAddress, flagAddress);
    if (code === 0 && flag[0] !== 0) return this.completeAsCanceled();
    this.completeWithStatus(code, status, 0);
    return false;
  }

  protected completeAsCanceled(): true {
    this.source = PROC_NULL;
    this.tag = ANY_TAG;
    this.count = 0;
    this.complete();
    return true;
  }

  override getWaitReason(): WaitReason {
    return createReceiveReason(this.members, this.source, this.tag);
  }
}
