// Converts the send slices or the receive slices of a collective to MPI's buffer, counts and displacements arguments,
// through a staging buffer if MPI cannot address them directly.

import { computeDisplacements } from "../../../collectives/data-movement.ts";
import type { Slice } from "../../../core/collective.ts";
import type { ElementType, Numbers } from "../../../core/element-types.ts";
import { throwMpiError } from "../../../core/errors.ts";
import { type Data, isRegion } from "../../../core/layout.ts";
import { copyElements } from "../../../shm/element-copy.ts";
import type { NativeArgument } from "../binding.ts";
import { getBufferPointer, getLargeCountDatatype } from "../datatypes.ts";
import { DATATYPES, MAX_COUNT } from "../native.ts";

function getGreatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : getGreatestCommonDivisor(b, a % b);
}

export class BufferArguments {
  /** The offset of each slice when the slices are packed contiguously, followed by the total element count. */
  private readonly packedOffsets: readonly number[];
  /** Whether a staging buffer is needed for any caller's buffer. A region always needs one. */
  private readonly isAlwaysStaged: boolean;
  /**
   * The element offset of the pointer passed to MPI. It points at the first element in use, because Open MPI treats a
   * call with equal send and receive pointers as in place.
   */
  private readonly baseOffset: number;
  private readonly type: ElementType;
  private readonly slices: readonly Slice[];

  /** `isContiguous`: the MPI call takes no displacements. `forceStaging`: it must not be given the caller's memory. */
  constructor(type: ElementType, slices: readonly Slice[], isContiguous: boolean, forceStaging: boolean) {
    this.type = type;
    this.slices = slices;
    this.packedOffsets = computeDisplacements(slices);
    const lowestOffset = slices.reduce(
      (minimum, { offset, count }) => (count === 0 ? minimum : Math.min(minimum, offset)),
      Infinity,
    );
    this.baseOffset = isContiguous ? (slices[0]?.offset ?? 0) : lowestOffset;
    const isAddressable = ({ bufferIndex, offset }: Slice, index: number): boolean =>
      bufferIndex === slices[0].bufferIndex &&
      (!isContiguous || offset === this.baseOffset + this.packedOffsets[index]);
    this.isAlwaysStaged = forceStaging || !slices.every(isAddressable);
  }

  /**
   * Returns the arguments of a "v" collective. If a value exceeds MAX_COUNT, all are expressed in units of their
   * greatest common divisor.
   */
  getVectorArguments(call: string): [counts: Int32Array, displacements: Int32Array, datatype: number] {
    const counts = this.slices.map(({ count }) => count);
    const displacements = this.slices.map(({ offset, count }, index) =>
      this.isAlwaysStaged ? this.packedOffsets[index] : count === 0 ? 0 : offset - this.baseOffset,
    );
    const countsAndDisplacements = [...counts, ...displacements];
    const unit = countsAndDisplacements.some((value) => value > MAX_COUNT)
      ? countsAndDisplacements.reduce(getGreatestCommonDivisor)
      : 1;
    if (countsAndDisplacements.some((value) => value / unit > MAX_COUNT)) {
      throwMpiError(
        "ERR_COUNT",
        `${call}: a count or offset exceeds 2^31 - 1, even when divided by their greatest common divisor ${unit}`,
      );
    }
    const convertToUnits = (values: number[]): Int32Array => Int32Array.from(values, (value) => value / unit);
    return [
      convertToUnits(counts),
      convertToUnits(displacements),
      unit === 1 ? DATATYPES[this.type.id] : getLargeCountDatatype(this.type, unit),
    ];
  }

  /** Returns undefined if the library can use the caller's memory directly. */
  createStagingBuffer(buffers: readonly Data[]): Numbers | undefined {
    const { slices } = this;
    if (slices.length === 0 || !(this.isAlwaysStaged || isRegion(buffers[slices[0].bufferIndex]))) return undefined;
    return new this.type.Array(this.packedOffsets[slices.length]);
  }

  getPointer(buffers: readonly Data[], emptyAddress: number): NativeArgument {
    const { slices } = this;
    return this.packedOffsets[slices.length] === 0
      ? emptyAddress
      : getBufferPointer(this.type, buffers[slices[0].bufferIndex], this.baseOffset);
  }

  pack(stagingBuffer: Numbers, buffers: readonly Data[]): Numbers {
    for (const [index, { bufferIndex, offset, count }] of this.slices.entries()) {
      copyElements(this.type, stagingBuffer, this.packedOffsets[index], buffers[bufferIndex], offset, count);
    }
    return stagingBuffer;
  }

  unpack(stagingBuffer: Numbers, buffers: readonly Data[]): void {
    for (const [index, { bufferIndex, offset, count }] of this.slices.entries()) {
      copyElements(this.type, buffers[bufferIndex], offset, stagingBuffer, this.packedOffsets[index], count);
    }
  }
}
