// Validates the arguments of a collective call, and converts them to a `CollectiveSpec` and a list of buffers.

import {
  COLLECTIVE_NAMES,
  type CollectiveForm,
  type CollectiveName,
  type CollectiveSpec,
  createEqualSlices,
  type Slice,
} from "../../core/collective.ts";
import { PROC_NULL } from "../../core/constants.ts";
import { type ElementType, type Numbers, UINT8 } from "../../core/element-types.ts";
import { checkCounts, formatCount, throwMpiError } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import { resolveReduction } from "../../core/ops.ts";
import { checkTypedArray, getDataType, getElementCount } from "../buffers.ts";
import type { CommBase } from "../comm/comm-base.ts";
import { getMemoryRange, isSameRange, type MemoryRange, rangesOverlap } from "../overlap.ts";

/**
 * An array divided into one block per peer, of any lengths: the arguments of `MPI_Gatherv` and the other v variants.
 */
export interface Blocks<A extends Numbers> {
  /** The array that contains the blocks. */
  readonly data: A;
  /** The number of elements in each block. */
  readonly counts: ArrayLike<number>;
  /** The index in `data` of each block. By default, the blocks are consecutive from index 0. */
  readonly offsets?: ArrayLike<number>;
}
/**
 * One block per peer: an array of equal blocks (`MPI_Alltoall`), `Blocks` (`MPI_Alltoallv`), or a list with an array or
 * region for each peer (`MPI_Alltoallw`, with one element type).
 */
export type Spread<A extends Numbers> = A | Blocks<A> | readonly Data<A>[];

/** What a buffer argument holds: nothing, one block, an array with a block per peer, or any form of `Spread`. */
type BufferShape = "none" | "one" | "blocks" | "spread";

/** The parameters that one collective takes. */
export interface CollectiveSignature {
  readonly name: CollectiveName;
  readonly index: number;
  readonly send: BufferShape;
  readonly recv: BufferShape;
  readonly isReduction: boolean;
  /** Whether the peers are the neighbors of a topology, rather than all ranks. */
  readonly usesNeighbors: boolean;
  readonly hasRoot: boolean;
  /** The buffer argument that is ignored on ranks other than the root. */
  readonly onlyAtRoot: "send" | "recv" | undefined;
}

type SignatureOptions = Partial<Pick<CollectiveSignature, "isReduction" | "usesNeighbors" | "hasRoot" | "onlyAtRoot">>;

function defineSignature(
  name: CollectiveName,
  send: BufferShape,
  recv: BufferShape,
  options: SignatureOptions = {},
): CollectiveSignature {
  const { isReduction = false, usesNeighbors = false, onlyAtRoot, hasRoot = onlyAtRoot !== undefined } = options;
  return { name, index: COLLECTIVE_NAMES.indexOf(name), send, recv, isReduction, usesNeighbors, hasRoot, onlyAtRoot };
}

export const BARRIER = defineSignature("barrier", "none", "none");
export const BCAST = defineSignature("bcast", "none", "one", { hasRoot: true });
export const REDUCE = defineSignature("reduce", "one", "one", { isReduction: true, onlyAtRoot: "recv" });
export const ALLREDUCE = defineSignature("allreduce", "one", "one", { isReduction: true });
export const REDUCE_SCATTER = defineSignature("reduceScatter", "blocks", "one", { isReduction: true });
export const SCAN = defineSignature("scan", "one", "one", { isReduction: true });
export const EXSCAN = defineSignature("exscan", "one", "one", { isReduction: true });
export const GATHER = defineSignature("gather", "one", "blocks", { onlyAtRoot: "recv" });
export const SCATTER = defineSignature("scatter", "blocks", "one", { onlyAtRoot: "send" });
export const ALLGATHER = defineSignature("allgather", "one", "blocks");
export const ALLTOALL = defineSignature("alltoall", "spread", "spread");
export const NEIGHBOR_ALLGATHER = defineSignature("neighborAllgather", "one", "blocks", { usesNeighbors: true });
export const NEIGHBOR_ALLTOALL = defineSignature("neighborAlltoall", "spread", "spread", { usesNeighbors: true });

export interface CheckedArguments {
  readonly spec: CollectiveSpec;
  readonly buffers: readonly Data[];
  /** The number of elements in each of `buffers` when it was validated. */
  readonly counts: readonly number[];
}

/** Collects the buffers of one call, and checks that they have the same element type. */
class BufferCollector {
  type: ElementType | undefined = undefined;
  readonly buffers: Data[] = [];
  readonly counts: number[] = [];
  private readonly ranges: MemoryRange[] = [];
  private readonly call: string;

  constructor(call: string) {
    this.call = call;
  }

  private addBuffer(data: Data): Slice {
    const type = getDataType(this.call, data);
    this.type ??= type;
    if (type !== this.type)
      throwMpiError(
        "ERR_TYPE",
        `${this.call}: the buffers must have one element type, but are ${this.type.name} and ${type.name}`,
      );
    const count = getElementCount(this.call, type, data);
    this.counts.push(count);
    return { bufferIndex: this.buffers.push(data) - 1, offset: 0, count };
  }

  /** Returns the slices of the buffer argument `parameterName`. */
  read(parameterName: "send" | "recv", shape: BufferShape, argument: unknown, peerCount: number): Slice[] {
    const { call } = this;
    if (shape === "none") return [];
    if (shape === "one") return [this.addBuffer(argument as Data)];
    const throwBlockCountError = (actual: string): never =>
      throwMpiError(
        "ERR_COUNT",
        `${call}: ${parameterName} must have one block for each of ${formatCount(peerCount, "peer")}, but has ${actual}`,
      );
    if (shape === "spread" && Array.isArray(argument)) {
      const slices = Array.from(argument, (data) => this.addBuffer(data));
      return slices.length === peerCount ? slices : throwBlockCountError(formatCount(slices.length, "buffer"));
    }
    const hasCounts = typeof argument === "object" && argument !== null && "counts" in argument;
    const blocks = hasCounts ? (argument as Blocks<Numbers>) : undefined;
    const array = (blocks ? blocks.data : argument) as Numbers;
    checkTypedArray(call, array);
    const { bufferIndex, count: length } = this.addBuffer(array);
    if (!blocks) {
      if (peerCount !== 0 && length % peerCount !== 0)
        throwBlockCountError(`${formatCount(length, "element")}, which is not a multiple of ${peerCount}`);
      return createEqualSlices(bufferIndex, peerCount, length / peerCount);
    }
    const counts = checkCounts(call, "counts", blocks.counts, "ERR_COUNT");
    const offsets =
      blocks.offsets === undefined ? undefined : checkCounts(call, "offsets", blocks.offsets, "ERR_COUNT");
    if (counts.length !== peerCount) throwBlockCountError(formatCount(counts.length, "count"));
    if (offsets && offsets.length !== peerCount) throwBlockCountError(formatCount(offsets.length, "offset"));
    let end = 0;
    return counts.map((count, peer) => {
      const offset = offsets?.[peer] ?? end;
      end = offset + count;
      if (end > length)
        throwMpiError(
          "ERR_COUNT",
          `${call}: block ${peer} of ${parameterName}: offset ${offset} + count ${count} exceeds the array length ${length}`,
        );
      return { bufferIndex, offset, count };
    });
  }

  getRange({ bufferIndex, offset, count }: Slice): MemoryRange {
    this.ranges[bufferIndex] ??= getMemoryRange(this.buffers[bufferIndex], 0, this.counts[bufferIndex]);
    const bufferRange = this.ranges[bufferIndex];
    if (count === this.counts[bufferIndex]) return bufferRange;
    const start = bufferRange.start + offset * bufferRange.elementSize;
    return {
      buffer: bufferRange.buffer,
      start,
      end: start + count * bufferRange.elementSize,
      elementSize: bufferRange.elementSize,
      layout: undefined,
    };
  }
}

/** Throws ERR_BUFFER if a range in `written` overlaps any other range. */
function checkNoOverlap(call: string, read: readonly MemoryRange[], written: readonly MemoryRange[]): void {
  const blocks = [...read, ...written].map((range, index) => ({ range, isWritten: index >= read.length }));
  let activeBlocks: typeof blocks = [];
  for (const block of blocks.sort((a, b) => a.range.start - b.range.start)) {
    activeBlocks = activeBlocks.filter(({ range }) => range.end > block.range.start);
    for (const other of activeBlocks) {
      if (!(block.isWritten || other.isWritten) || !rangesOverlap(block.range, other.range)) continue;
      const problem =
        block.isWritten && other.isWritten
          ? "two blocks of recv overlap"
          : "send and recv overlap but are not in place";
      throwMpiError("ERR_BUFFER", `${call}: ${problem}`);
    }
    if (block.range.end > block.range.start) activeBlocks.push(block);
  }
}

export function checkArguments(
  comm: CommBase,
  call: string,
  signature: CollectiveSignature,
  form: CollectiveForm,
  sendArgument: unknown,
  recvArgument: unknown,
  opArgument: unknown,
  root: number,
): CheckedArguments {
  const { name, isReduction, usesNeighbors, hasRoot, onlyAtRoot } = signature;
  const { rank, size } = comm;
  if (hasRoot && !comm.hasRank(root)) comm.throwInvalidRank(call, "root", root, "ERR_ROOT");
  const neighbors = usesNeighbors ? comm.attributes.neighbors : undefined;
  if (usesNeighbors && !neighbors)
    throwMpiError("ERR_TOPOLOGY", `${call}: the communicator has no topology; create it with cartesian or graph`);

  const collector = new BufferCollector(call);
  const getShape = (parameterName: "send" | "recv"): BufferShape =>
    onlyAtRoot === parameterName && rank !== root ? "none" : signature[parameterName];
  const send = collector.read("send", getShape("send"), sendArgument, neighbors?.destinations.length ?? size);
  const recv = collector.read("recv", getShape("recv"), recvArgument, neighbors?.sources.length ?? size);
  const type = collector.type ?? UINT8;

  const op = isReduction ? resolveReduction(call, opArgument, type) : undefined;
  const misalignedSlice = op && send.find(({ count }) => count % op.width !== 0);
  if (misalignedSlice)
    throwMpiError(
      "ERR_COUNT",
      `${call}: the count ${misalignedSlice.count} must be a multiple of op's record width ${op.width}`,
    );

  // The block that this rank sends to itself, which decides whether the call is in place.
  const selfSend = usesNeighbors ? undefined : send[signature.send === "one" ? 0 : rank];
  const selfRecv = usesNeighbors ? undefined : recv[signature.recv === "one" ? 0 : rank];
  if (selfSend && selfRecv && selfSend.count !== selfRecv.count) {
    throwMpiError(
      "ERR_COUNT",
      `${call}: this rank's block has ${formatCount(selfSend.count, "element")} in send but ${selfRecv.count} in recv; the counts must be equal`,
    );
  }
  const isSameSlice = (a: Slice, b: Slice): boolean => isSameRange(collector.getRange(a), collector.getRange(b));
  const inPlace =
    signature.send === "spread"
      ? send.length === recv.length && send.every((block, peer) => isSameSlice(block, recv[peer]))
      : selfSend !== undefined && selfRecv !== undefined && isSameSlice(selfSend, selfRecv);
  const getAccessedRanges = (slices: Slice[], peers?: readonly number[]): MemoryRange[] =>
    slices
      .filter((_, edge) => slices.length === 1 || peers?.[edge] !== PROC_NULL)
      .map((slice) => collector.getRange(slice));
  if (send.length + recv.length > 1) {
    checkNoOverlap(
      call,
      inPlace ? [] : getAccessedRanges(send, neighbors?.destinations),
      getAccessedRanges(recv, neighbors?.sources),
    );
  }

  const spec = { name, form, type, op, root: hasRoot ? root : 0, send, recv, inPlace, neighbors };
  return { spec, buffers: collector.buffers, counts: collector.counts };
}
