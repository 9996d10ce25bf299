// The send and receive buffers. As in the C baseline, every case uses a prefix of the same two arrays. The views are
// created outside the timed loops.
import { alloc } from "mpi4ts";
import { allocationMode } from "../harness/rank-options.ts";
import { getDoubleCount, MAX_BYTES } from "./payloads.ts";

function createBufferOfOnes(): Float64Array {
  const length = getDoubleCount(MAX_BYTES);
  const array: Float64Array = allocationMode === "alloc" ? alloc(Float64Array, length) : new Float64Array(length);
  return array.fill(1);
}

const source = createBufferOfOnes();
const destination = createBufferOfOnes();

export interface Buffers {
  readonly src: Float64Array;
  readonly dst: Float64Array;
}

export function getBuffers(srcBytes: number, dstBytes: number = srcBytes): Buffers {
  return { src: source.subarray(0, getDoubleCount(srcBytes)), dst: destination.subarray(0, getDoubleCount(dstBytes)) };
}
