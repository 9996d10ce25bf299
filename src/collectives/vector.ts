// Maps chunks of a reduction's vector to slices of the call's send and receive buffers.

import type { CollectiveSpec, Slice } from "../core/collective.ts";
import { computeDisplacements } from "./data-movement.ts";
import { createSubslice } from "./schedule.ts";

/** The elements from `start` up to but not including `end`. */
export interface IndexRange {
  readonly start: number;
  readonly end: number;
}

const EMPTY_RANGE: IndexRange = { start: 0, end: 0 };

/** The vector that a reduction combines: the concatenation of a rank's send slices. */
export class ReductionVector {
  readonly length: number;
  private readonly displacements: readonly number[];
  private readonly spec: CollectiveSpec;

  constructor(spec: CollectiveSpec) {
    this.spec = spec;
    this.displacements = computeDisplacements(spec.send);
    this.length = this.displacements[spec.send.length];
  }

  /** Returns the range of the result that `rank` receives. */
  getResultRange(rank: number): IndexRange {
    const { name, root } = this.spec;
    if (name === "reduceScatter") return { start: this.displacements[rank], end: this.displacements[rank + 1] };
    const isEmpty = name === "reduce" ? rank !== root : name === "exscan" && rank === 0;
    return isEmpty ? EMPTY_RANGE : { start: 0, end: this.length };
  }

  /**
   * Splits the vector into chunks of about `bytes`, which bounds the scratch size. An empty vector has one empty chunk.
   */
  splitIntoChunks(bytes: number): IndexRange[] {
    const chunkLength = this.getAlignedLength(bytes);
    return Array.from({ length: Math.max(1, Math.ceil(this.length / chunkLength)) }, (_, index) => ({
      start: index * chunkLength,
      end: Math.min(this.length, (index + 1) * chunkLength),
    }));
  }

  /** Returns the largest element count that fits in `bytes` and is a multiple of the op's `width`; at least `width`. */
  getAlignedLength(bytes: number): number {
    const width = this.spec.op?.width ?? 1;
    return width * Math.max(1, Math.floor(bytes / (width * this.spec.type.size)));
  }

  /** Returns the parts of the send slices that `chunk` covers, each with its offset in the chunk. */
  getInputSlices(chunk: IndexRange): [from: Slice, offset: number][] {
    return this.spec.send.flatMap((slice, index) =>
      clipSlice(slice, { start: this.displacements[index], end: this.displacements[index + 1] }, chunk),
    );
  }

  /** Returns the part of the receive slice of `rank` that `chunk` covers, if any, with its offset in the chunk. */
  getOutputSlices(rank: number, chunk: IndexRange): [to: Slice, offset: number][] {
    return clipSlice(this.spec.recv[0], this.getResultRange(rank), chunk);
  }
}

function clipSlice(slice: Slice, sliceRange: IndexRange, chunk: IndexRange): [Slice, number][] {
  const start = Math.max(sliceRange.start, chunk.start);
  const end = Math.min(sliceRange.end, chunk.end);
  return start < end ? [[createSubslice(slice, start - sliceRange.start, end - start), start - chunk.start]] : [];
}
