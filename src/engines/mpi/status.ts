// Field offsets of MPI_Status, and this thread's scratch space for status and flag output arguments.

import { getAddress, readUint64 } from "./binding.ts";
import { abi, binding, MPI, mpi } from "./native.ts";

export const { words: STATUS_WORDS, source: STATUS_SOURCE, tag: STATUS_TAG, error: STATUS_ERROR } = abi.status;
// The offset is undefined if the ABI keeps the count field private.
const { count: STATUS_BYTE_COUNT_OFFSET, countShift: BYTE_COUNT_HIGH_SHIFT } = abi.status;

/** Overwritten by the next call that returns a status. */
export const status = new Int32Array(new ArrayBuffer(4 * STATUS_WORDS));
export const statusAddress = getAddress(status);
export const flag = new Int32Array(new ArrayBuffer(4));
export const flagAddress = getAddress(flag);

/** Returns the message length in bytes from the MPI_Status that starts at `statuses[statusOffset]`. */
export function getMessageBytes(statuses: Int32Array, statusOffset: number): number {
  if (STATUS_BYTE_COUNT_OFFSET !== undefined) {
    return (
      (statuses[statusOffset + STATUS_BYTE_COUNT_OFFSET] >>> 0) +
      (statuses[statusOffset + STATUS_BYTE_COUNT_OFFSET + 1] >>> BYTE_COUNT_HIGH_SHIFT) * 2 ** 32
    );
  }
  mpi.Get_elements_x(
    statuses === status ? statusAddress : getAddress(statuses) + 4 * statusOffset,
    MPI.BYTE,
    binding.resultAddress,
  );
  return readUint64(binding.result, 0);
}
