// Predicates for known bugs and performance problems of particular MPI libraries.

import { CLAMPED, type ElementType, UINT8, UINT16, UINT32, UINT64 } from "../../core/element-types.ts";
import { OP_NAMES } from "../../core/ops.ts";
import { isOpenMpi4 } from "./binding.ts";
import { MPI, mpi, processInfo } from "./native.ts";

const UNSIGNED_TYPES: readonly ElementType[] = [UINT8, UINT16, UINT32, UINT64, CLAMPED];

let comparesUnsignedAsSigned: boolean | undefined;

function probeUnsignedMax(): boolean {
  const result = Uint8Array.of(1);
  mpi.Reduce_local(Uint8Array.of(255), result, 1, MPI.UINT8_T, MPI.MAX);
  return result[0] === 1;
}

/**
 * Whether `op` gives wrong results on `type`: MPICH 4.0 compares unsigned integers as signed in MPI_MIN and MPI_MAX.
 */
export function hasUnsignedMinMaxBug(type: ElementType, op: number): boolean {
  if (!UNSIGNED_TYPES.includes(type) || (OP_NAMES[op] !== "min" && OP_NAMES[op] !== "max")) return false;
  comparesUnsignedAsSigned ??= probeUnsignedMax();
  return comparesUnsignedAsSigned;
}

/** Open MPI 4's MPI_Get_accumulate returns corrupt data with a derived datatype, or for more bytes than this. */
export const MAX_GET_ACCUMULATE_BYTES = 2048;
export const hasGetAccumulateBug = isOpenMpi4(processInfo.library);

/** Whether RMA on a window from MPI_Win_allocate completes without progress at the target. */
export const hasDirectWindowAccess = processInfo.isSingleHost && processInfo.library.abi === "openmpi";

/** Open MPI's accumulate blocks for at least one round trip per contiguous block of a derived datatype. */
export const accumulatesBlockByBlock = processInfo.library.abi === "openmpi";

/** Over UCX, Open MPI 4's MPI_Fetch_and_op treats every element as a 32-bit or 64-bit integer. */
export function hasFetchAndOpBug({ family, size }: ElementType): boolean {
  return isOpenMpi4(processInfo.library) && (family === "float" || size < 4);
}

/** Open MPI's MPI_Comm_idup hangs if another non-blocking collective starts on its parent before it is complete. */
export const hasConcurrentIdupBug = processInfo.library.abi === "openmpi";

/**
 * While Open MPI's MPI_Comm_dup waits for a late rank, no thread of the process can create a communicator from a newer
 * parent, which can deadlock. MPI_Comm_split blocks other creations only after all ranks have entered it. So use
 * MPI_Comm_split, or call MPI_Comm_dup only directly after a collective that synchronizes the same ranks.
 */
export const dupBlocksCommCreation = processInfo.library.abi === "openmpi";

/**
 * Open MPI 4's MPI_Compare_and_swap crashes on a 64-bit element of the calling rank in memory that the library did not
 * allocate. Over UCX it does not support elements of fewer than 32 bits.
 */
export function hasCompareAndSwapBug({ family, size }: ElementType, isLibraryAllocated: boolean): boolean {
  return (
    isOpenMpi4(processInfo.library) &&
    (processInfo.isSingleHost ? family === "bigint" && !isLibraryAllocated : size < 4)
  );
}
