// Collectives on JavaScript values. Each exchanges the lengths of the serialized values first, and then their bytes.

import { createEqualSlices, createInternalSpec } from "../../core/collective.ts";
import { UINT8 } from "../../core/element-types.ts";
import { type Failure, formatValue, throwMpiError } from "../../core/errors.ts";
import { type CompletionListener, Operation, scheduleTask, type Task } from "../../core/operation.ts";
import type { WaitReason } from "../../core/wait-reason.ts";
import { PERSISTENT_TAG_COUNTER } from "../comm/comm-base.ts";
import { decodeObject, encodeObject } from "../object-codec.ts";
import { RequestImpl } from "../requests/request.ts";
import type { Request } from "../requests/types.ts";
import type { Blocks } from "./arguments.ts";
import { Reductions } from "./reductions.ts";

/** A broadcast or allgather first exchanges a header of this size: the length, followed by the value if it fits. */
const HEADER_BYTES = 256;
const LENGTH_BYTES = 8;

function concatenateBlocks(blocks: readonly Uint8Array[]): Blocks<Uint8Array> & { counts: Float64Array } {
  return { data: Buffer.concat(blocks), counts: Float64Array.from(blocks, (block) => block.length) };
}

function allocateBlocks(counts: Float64Array): Blocks<Uint8Array> {
  return { data: Buffer.allocUnsafeSlow(counts.reduce((sum, count) => sum + count)), counts };
}

function decodeBlocks<T>({ data, counts }: Blocks<Uint8Array>): T[] {
  let end = 0;
  return Array.from(counts, (count) => {
    end += count;
    return decodeObject<T>(data, end - count, end);
  });
}

function fitsInHeader(length: number): boolean {
  return length <= HEADER_BYTES - LENGTH_BYTES;
}

function writeHeader(bytes: Uint8Array | undefined, header = Buffer.alloc(HEADER_BYTES)): Buffer {
  if (bytes) header.writeDoubleLE(bytes.length);
  if (bytes && fitsInHeader(bytes.length)) header.set(bytes, LENGTH_BYTES);
  return header;
}

/**
 * Returns the buffer for the second broadcast, or undefined if the value fits in `header`. Only the root has `bytes`.
 */
function getPayloadBuffer(header: Buffer, bytes: Uint8Array | undefined): Uint8Array | undefined {
  const length = header.readDoubleLE();
  return fitsInHeader(length) ? undefined : (bytes ?? Buffer.allocUnsafeSlow(length));
}

function decodeValue<T>(header: Buffer, payload: Uint8Array | undefined, offset = 0): T {
  return payload
    ? decodeObject(payload, 0, payload.length)
    : decodeObject(header, offset + LENGTH_BYTES, offset + LENGTH_BYTES + header.readDoubleLE(offset));
}

/** Completes after a first operation and the operation, if any, that `startNext` then starts. */
class ChainedOperation extends Operation implements CompletionListener, Task {
  private current: Operation;
  private startNext: (() => Operation | undefined) | undefined;

  constructor(current: Operation, startNext: (() => Operation | undefined) | undefined) {
    super();
    this.current = current;
    this.startNext = startNext;
    this.advance();
  }

  onComplete(): void {
    scheduleTask(this);
  }

  advance(): boolean {
    let failure: Failure | undefined;
    while (this.current.done) {
      ({ failure } = this.current);
      const nextOperation = failure ? undefined : this.startNext?.();
      this.startNext = undefined;
      if (nextOperation === undefined) {
        this.complete(failure);
        return true;
      }
      this.current = nextOperation;
    }
    this.current.listener = this;
    return true;
  }

  override getWaitReason(): WaitReason {
    return this.current.getWaitReason();
  }
}

const reusedHeader = Buffer.alloc(HEADER_BYTES);

/** The object collectives. Values are serialized as by `sendObject`, and every rank gets copies, including the root. */
export class ObjectCollectives extends Reductions {
  private gatheredHeaders: Buffer | undefined = undefined;

  private isRoot(call: string, root: number): boolean {
    this.checkAlive(call);
    return (this.hasRank(root) ? root : this.throwInvalidRank(call, "root", root, "ERR_ROOT")) === this.rank;
  }

  private encodeEach(call: string, values: readonly unknown[] | undefined): ReturnType<typeof concatenateBlocks> {
    if (!Array.isArray(values))
      throwMpiError(
        "ERR_ARG",
        `${call}: values must be an array with one value per rank, but is ${formatValue(values)}`,
      );
    if (values.length !== this.size)
      throwMpiError(
        "ERR_COUNT",
        `${call}: values has length ${values.length}, but must have one value for each of ${this.size} ranks`,
      );
    return concatenateBlocks(Array.from(values, (value, index) => encodeObject(call, value, index)));
  }

  /**
   * Broadcasts a JavaScript value (`MPI_Bcast` of its serialization; MPI has no object collectives). Collective;
   * blocks.
   * @param value The value, serialized as by `sendObject`. Ignored except on the root.
   * @param root The root rank, the same on all ranks.
   * @returns A copy of the root's value, on the root too.
   */
  bcastObject<T>(value: T | undefined, root: number): T {
    const bytes = this.isRoot("bcastObject", root) ? encodeObject("bcastObject", value) : undefined;
    const header = writeHeader(bytes, reusedHeader);
    this.bcast(header, root);
    const payload = getPayloadBuffer(header, bytes);
    if (payload) this.bcast(payload, root);
    return decodeValue(header, payload);
  }

  /**
   * Starts broadcasting a JavaScript value (`MPI_Ibcast` of its serialization; MPI has no object collectives).
   * Collective; never blocks.
   * @param value The value, serialized as by `sendObject`. Ignored except on the root.
   * @param root The root rank, the same on all ranks.
   * @returns A request for a copy of the root's value, on the root too.
   */
  ibcastObject<T>(value: T | undefined, root: number): Request<T> {
    const bytes = this.isRoot("ibcastObject", root) ? encodeObject("ibcastObject", value) : undefined;
    const header = writeHeader(bytes);
    // Ranks start the second broadcast in different orders relative to other collectives, so both match by tag alone.
    const tag = this.allocateTags(PERSISTENT_TAG_COUNTER);
    const startBcast = (data: Uint8Array): Operation => {
      const spec = createInternalSpec("bcast", UINT8, [], createEqualSlices(0, 1, data.length));
      return this.context.createCollective({ ...spec, form: "persistent", root }).start([data], tag);
    };
    let payload: Uint8Array | undefined;
    const operation = new ChainedOperation(startBcast(header), () => {
      payload = getPayloadBuffer(header, bytes);
      return payload && startBcast(payload);
    });
    return new RequestImpl("ibcastObject", operation, () => decodeValue<T>(header, payload));
  }

  /**
   * Gathers one JavaScript value per rank on the root (`MPI_Gatherv` of their serializations; MPI has no object
   * collectives). Collective; blocks.
   * @param value This rank's value, serialized as by `sendObject`.
   * @param root The root rank, the same on all ranks.
   * @returns Copies of all values in rank order on the root, and `undefined` on other ranks.
   */
  gatherObject<T>(value: T, root: number): T[] | undefined {
    const counts = this.isRoot("gatherObject", root) ? new Float64Array(this.size) : null;
    const bytes = encodeObject("gatherObject", value);
    this.gather(Float64Array.of(bytes.length), counts, root);
    const blocks = counts && allocateBlocks(counts);
    this.gather(bytes, blocks, root);
    return blocks ? decodeBlocks(blocks) : undefined;
  }

  /**
   * Sends one JavaScript value from the root to each rank (`MPI_Scatterv` of their serializations; MPI has no object
   * collectives). Collective; blocks.
   * @param values One value per rank, serialized as by `sendObject`. Ignored except on the root.
   * @param root The root rank, the same on all ranks.
   * @returns A copy of the root's `values[rank]`.
   */
  scatterObject<T>(values: readonly T[] | undefined, root: number): T {
    const blocks = this.isRoot("scatterObject", root) ? this.encodeEach("scatterObject", values) : null;
    const count = new Float64Array(1);
    this.scatter(blocks?.counts ?? null, count, root);
    const received = allocateBlocks(count);
    this.scatter(blocks, received.data, root);
    return decodeBlocks<T>(received)[0];
  }

  /**
   * Gathers one JavaScript value per rank on every rank (`MPI_Allgatherv` of their serializations; MPI has no object
   * collectives). Collective; blocks.
   * @param value This rank's value, serialized as by `sendObject`.
   * @returns Copies of all values, in rank order.
   */
  allgatherObject<T>(value: T): T[] {
    this.checkAlive("allgatherObject");
    const bytes = encodeObject("allgatherObject", value);
    this.gatheredHeaders ??= Buffer.alloc(this.size * HEADER_BYTES);
    const { gatheredHeaders } = this;
    this.allgather(writeHeader(bytes, reusedHeader), gatheredHeaders);
    const counts: number[] = [];
    for (let offset = 0; offset < gatheredHeaders.length; offset += HEADER_BYTES)
      counts.push(gatheredHeaders.readDoubleLE(offset));
    if (counts.every(fitsInHeader))
      return counts.map((_, rank) => decodeValue<T>(gatheredHeaders, undefined, rank * HEADER_BYTES));
    const blocks = allocateBlocks(Float64Array.from(counts));
    this.allgather(bytes, blocks);
    return decodeBlocks(blocks);
  }

  /**
   * Sends a separate JavaScript value to each rank (`MPI_Alltoallv` of their serializations; MPI has no object
   * collectives). Collective; blocks.
   * @param values `values[j]` is sent to rank `j`, serialized as by `sendObject`.
   * @returns The value received from each rank, in rank order.
   */
  alltoallObject<T>(values: readonly T[]): T[] {
    this.checkAlive("alltoallObject");
    const sendBlocks = this.encodeEach("alltoallObject", values);
    const counts = new Float64Array(this.size);
    this.alltoall(sendBlocks.counts, counts);
    const blocks = allocateBlocks(counts);
    this.alltoall(sendBlocks, blocks);
    return decodeBlocks(blocks);
  }
}
