// Reduce, allreduce and reduce-scatter of large vectors, in memory that all ranks share. For each chunk of the vector:
// 1. The ranks allgather the addresses of their input and output: 16 bytes per rank.
// 2. Each of the P ranks reduces 1/P of the chunk, reading all inputs directly, and writes the result to every output.
// 3. A barrier ensures that all outputs are written and no input is still being read.
//
// That is two exchanges per tree level and chunk. Each input element is read once and each output element is written
// once. A buffer outside the shared memory is copied through a staging block. Operands are grouped as in
// reduce-tree.ts, so both algorithms give bitwise identical results.

import type { CollectiveSpec, Slice } from "../core/collective.ts";
import { FLOAT64, type Numbers } from "../core/element-types.ts";
import { isRegion } from "../core/layout.ts";
import type { Workspace } from "../core/workspace.ts";
import type { Combiner } from "./combiner.ts";
import { addBarrier, addTreeAllgather } from "./data-movement.ts";
import { createSubslice, type RunState, type Schedule } from "./schedule.ts";
import { getTreeDepth, type RankRange, splitRange } from "./tree.ts";
import { type IndexRange, ReductionVector } from "./vector.ts";

const CHUNK_BYTES = 256 << 10;
/** A rank reduces its range in tiles of this size, so that partial results stay in the L1 cache. */
const TILE_BYTES = 8 << 10;
/** The ranks' ranges are multiples of this size, to limit false sharing. */
const LINE_BYTES = 128;

/** A leaf, which is a rank, or the subtrees of a range of ranks. */
type Tree = number | readonly Tree[];

function buildTree(range: RankRange): Tree {
  return range.end - range.first === 1 ? range.first : splitRange(range).map(buildTree);
}

interface Chunk extends IndexRange {
  readonly inputs: [Slice, number][];
  readonly outputs: [Slice, number][];
  /** The elements of the chunk that this rank reduces. */
  readonly localRange: IndexRange;
}

class SharedMemoryReduction {
  private readonly vector: ReductionVector;
  private readonly view: Numbers;
  /** For each rank, the indices in `view` at which element 0 of its input and of its output would lie. */
  private readonly addressTable: Slice;
  private readonly float64View: Float64Array;
  private readonly tileLength: number;
  private readonly tiles: Slice;
  private readonly tree: readonly Tree[];
  /** The ranks that receive results, each with its range of the vector. This rank is first if it is one of them. */
  private readonly receivers: (IndexRange & { readonly rank: number })[];
  private readonly stagingBytes: number;
  /** The byte offset of the current chunk's staging block, or -1 if the chunk needs none. */
  private stagingOffset = 0;
  private isOutputStaged = false;
  /** The index of `addressTable` in `float64View` during the current run. */
  private tableIndex = 0;
  private readonly schedule: Schedule;
  private readonly spec: CollectiveSpec;
  private readonly workspace: Workspace;
  private readonly combiner: Combiner;

  constructor(schedule: Schedule, spec: CollectiveSpec, workspace: Workspace, combiner: Combiner) {
    this.schedule = schedule;
    this.spec = spec;
    this.workspace = workspace;
    this.combiner = combiner;
    const { rank, size } = schedule;
    this.vector = new ReductionVector(spec);
    this.view = workspace.getView(spec.type);
    this.float64View = workspace.getView(FLOAT64) as Float64Array;
    this.tree = buildTree({ first: 0, end: size }) as Tree[];
    this.receivers = [rank, ...schedule.getOtherIndices()]
      .map((peer) => ({ ...this.vector.getResultRange(peer), rank: peer }))
      .filter((resultRange) => resultRange.start < resultRange.end);
    this.stagingBytes = Math.min(this.vector.length, this.vector.getAlignedLength(CHUNK_BYTES)) * spec.type.size;
    this.tileLength = this.vector.getAlignedLength(TILE_BYTES);
    this.tiles = schedule.allocateScratch(this.tileLength * (getTreeDepth(size) + 1));
    schedule.type = FLOAT64;
    this.addressTable = schedule.allocateScratch(2 * size);
  }

  addEntries(): void {
    const { schedule, vector } = this;
    const displacements = Array.from({ length: schedule.size + 1 }, (_, rank) => 2 * rank);
    const lineLength = vector.getAlignedLength(LINE_BYTES);
    for (const range of vector.splitIntoChunks(CHUNK_BYTES)) {
      const lineCount = Math.ceil((range.end - range.start) / lineLength);
      const getBoundary = (rank: number): number =>
        Math.min(range.end, range.start + Math.floor((rank * lineCount) / schedule.size) * lineLength);
      const chunk: Chunk = {
        start: range.start,
        end: range.end,
        inputs: vector.getInputSlices(range),
        outputs: vector.getOutputSlices(schedule.rank, range),
        localRange: { start: getBoundary(schedule.rank), end: getBoundary(schedule.rank + 1) },
      };
      schedule.addCallback((run) => this.publishAddresses(run, chunk));
      addTreeAllgather(schedule, createSubslice(this.addressTable, 0, 2 * schedule.size), displacements);
      schedule.addCallback((run) => this.reduceRange(run, chunk.localRange));
      addBarrier(schedule);
      schedule.addCallback((run) => this.finishChunk(run, chunk));
    }
  }

  /**
   * Returns the index in `view` of the chunk's first element, or undefined unless `slices` are contiguous in `view`.
   */
  private findChunkIndex({ buffers }: RunState, slices: readonly [Slice, number][]): number | undefined {
    if (slices.length === 0) return 0;
    const data = buffers[slices[0][0].bufferIndex];
    const displacement = slices[0][0].offset - slices[0][1];
    for (let index = 1; index < slices.length; index++)
      if (slices[index][0].offset - slices[index][1] !== displacement) return;
    const first = isRegion(data) ? -1 : this.workspace.findArrayIndex(this.spec.type, data);
    return first < 0 ? undefined : first + displacement;
  }

  /** Stages the input if necessary, and writes this rank's two entries of `addressTable` for the allgather. */
  private publishAddresses(run: RunState, chunk: Chunk): void {
    const { workspace, view } = this;
    const { type } = this.spec;
    const input = this.findChunkIndex(run, chunk.inputs);
    const output = this.findChunkIndex(run, chunk.outputs);
    this.isOutputStaged = output === undefined;
    this.stagingOffset = input === undefined || output === undefined ? workspace.allocate(this.stagingBytes) : -1;
    const stagingIndex = this.stagingOffset / type.size;
    for (let index = 0; input === undefined && index < chunk.inputs.length; index++) {
      const from = chunk.inputs[index][0];
      workspace.copyElements(
        type,
        view,
        stagingIndex + chunk.inputs[index][1],
        run.buffers[from.bufferIndex],
        from.offset,
        from.count,
      );
    }
    this.tableIndex = run.scratchOffset / FLOAT64.size + this.addressTable.offset;
    this.float64View[this.tableIndex + 2 * this.schedule.rank] = (input ?? stagingIndex) - chunk.start;
    this.float64View[this.tableIndex + 2 * this.schedule.rank + 1] = (output ?? stagingIndex) - chunk.start;
  }

  private reduceRange(run: RunState, localRange: IndexRange): void {
    const { receivers, float64View, tableIndex, view } = this;
    const { type } = this.spec;
    const freeTile = run.scratchOffset / type.size + this.tiles.offset;
    const first = receivers[0];
    for (let start = localRange.start; start < localRange.end; start += this.tileLength) {
      const end = Math.min(localRange.end, start + this.tileLength);
      const isCovered = first.start <= start && end <= first.end;
      const result = isCovered ? float64View[tableIndex + 2 * first.rank + 1] + start : freeTile;
      this.foldParts(this.tree, result, freeTile, start, end - start);
      for (let index = isCovered ? 1 : 0; index < receivers.length; index++) {
        const receiver = receivers[index];
        const from = Math.max(start, receiver.start);
        const count = Math.min(end, receiver.end) - from;
        const to = float64View[tableIndex + 2 * receiver.rank + 1] + from;
        if (count > 0) this.workspace.copyElements(type, view, to, view, result + from - start, count);
      }
    }
  }

  /**
   * Combines `count` elements from `start` of each of `parts`, left to right. Only the last combination writes to
   * `out`, so `out` may alias an input. The tiles from index `freeTile` on are available for partial results.
   */
  private foldParts(parts: readonly Tree[], out: number, freeTile: number, start: number, count: number): void {
    let left = this.reduceSubtree(parts[0], freeTile, start, count);
    for (let part = 1; part < parts.length; part++) {
      const right = this.reduceSubtree(parts[part], freeTile + this.tileLength, start, count);
      this.combiner.combine(part === parts.length - 1 ? out : freeTile, left, right, count);
      left = freeTile;
    }
  }

  /** Returns the index in `view` of the partial result of `tree`: a rank's input, or `freeTile`. */
  private reduceSubtree(tree: Tree, freeTile: number, start: number, count: number): number {
    if (typeof tree === "number") return this.float64View[this.tableIndex + 2 * tree] + start;
    this.foldParts(tree, freeTile, freeTile, start, count);
    return freeTile;
  }

  /** Copies a staged result to the receive buffer, and frees the staging block. */
  private finishChunk(run: RunState, chunk: Chunk): void {
    const { type } = this.spec;
    if (this.isOutputStaged) {
      const to = chunk.outputs[0][0];
      const from = this.stagingOffset / type.size + chunk.outputs[0][1];
      this.workspace.copyElements(type, run.buffers[to.bufferIndex], to.offset, this.view, from, to.count);
    }
    if (this.stagingOffset >= 0) this.workspace.free(this.stagingOffset, this.stagingBytes);
  }
}

export function addSharedMemoryReduction(
  schedule: Schedule,
  spec: CollectiveSpec,
  workspace: Workspace,
  combiner: Combiner,
): void {
  new SharedMemoryReduction(schedule, spec, workspace, combiner).addEntries();
}
