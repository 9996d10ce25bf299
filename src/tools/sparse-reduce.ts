// `sparseReduce`: checks the arguments, and selects the one-sided or the dense algorithm.

import type { Comm, Like, Numbers } from "mpi4ts";
import { createArrayLike, getArrayTypeName } from "./arrays.ts";
import { BlockDistribution } from "./block-distribution.ts";
import { checkComm, checkSameOnAllRanks, formatValue, isCount, throwMpiError } from "./checks.ts";
import { reduceOneSided } from "./sparse-exchange.ts";

/** The density (entries per vector element, averaged over the ranks) from which `reduceScatter` is faster. */
const DENSE_THRESHOLD = 1 / 3;
/** Offsets within a block are transferred as 32-bit integers. */
const MAX_BLOCK_LENGTH = 2 ** 32;

function throwInvalidArgument(code: string, parameterName: string, requirement: string, value: unknown): never {
  throwMpiError(code, `sparseReduce: ${parameterName} must ${requirement}, not ${formatValue(value)}`);
}

function checkIndices(indices: ArrayLike<number>, length: number): void {
  for (let entry = 0; entry < indices.length; entry++) {
    const index = indices[entry];
    if (!(isCount(index) && index < length))
      throwInvalidArgument("ERR_ARG", `indices[${entry}]`, `be a non-negative integer below ${length}`, index);
  }
}

function createDenseVector<A extends Numbers>(indices: ArrayLike<number>, values: A, length: number): A {
  const vector = createArrayLike(values, length);
  for (let entry = 0; entry < indices.length; entry++) (vector[indices[entry]] as number) += values[entry] as number;
  return vector;
}

/** Collective. Sets `sums` to this rank's block of the sum, with the faster algorithm for the input's density. */
function sumEntries(
  comm: Comm,
  length: number,
  indices: ArrayLike<number>,
  values: Numbers,
  distribution: BlockDistribution,
  sums: Numbers,
): void {
  if (comm.allreduce(values.length, "sum") < DENSE_THRESHOLD * length * comm.size) {
    reduceOneSided(comm, indices, values, distribution, sums);
  } else {
    const counts = Array.from({ length: comm.size }, (_, rank) => distribution.getCount(rank));
    comm.reduceScatter({ data: createDenseVector(indices, values, length), counts }, sums, "sum");
  }
}

/**
 * Sums the sparse vectors of all ranks, and gives each rank one block of the sum. With b = ⌈length / comm.size⌉, rank
 * r's block is the indices from r·b up to, but excluding, min((r + 1)·b, length). The same entries on the same ranks
 * give a bitwise identical result in every run. A Float16Array is summed in single precision and rounded once.
 *
 * Collective; blocks. The sparse counterpart of `MPI_Reduce_scatter` with `MPI_SUM`. Built on `MPI_Alltoall`,
 * `MPI_Win_fence` and `MPI_Get`, or on `MPI_Reduce_scatter` if the input is dense.
 * @param comm The ranks that contribute entries and receive blocks.
 * @param length The length of the vector, the same on all ranks.
 * @param indices The vector index of each of this rank's entries, in any order. Indices may repeat.
 * @param values The value of each entry. The element type is the same on all ranks.
 * @param into The destination, with the type of `values` and the length of this rank's block. The default is a new
 *   array.
 * @returns The destination, which holds this rank's block of the sum.
 */
export function sparseReduce<A extends Numbers>(
  comm: Comm,
  length: number,
  indices: ArrayLike<number>,
  values: A,
  into?: Like<A>,
): A {
  checkComm("sparseReduce", comm);
  const typeName = getArrayTypeName(values) ?? throwInvalidArgument("ERR_BUFFER", "values", "be a typed array", values);
  if (typeName === "Uint8ClampedArray")
    throwInvalidArgument("ERR_OP", "values", 'have a type that supports "sum"', values);
  const maxLength = MAX_BLOCK_LENGTH * comm.size;
  if (!isCount(length) || length > maxLength)
    throwInvalidArgument("ERR_COUNT", "length", `be an integer from 0 to ${maxLength} (2^32 per rank)`, length);
  if (!Array.isArray(indices) && !getArrayTypeName(indices))
    throwInvalidArgument("ERR_ARG", "indices", "be an array or a typed array", indices);
  if (indices.length !== values.length)
    throwInvalidArgument("ERR_COUNT", "indices.length", `equal values.length (${values.length})`, indices.length);
  const distribution = new BlockDistribution(length, comm.size);
  const localCount = distribution.getCount(comm.rank);
  const sums = (into ?? createArrayLike(values, localCount)) as A;
  if (getArrayTypeName(sums) !== typeName)
    throwInvalidArgument("ERR_TYPE", "into", `have the type of values (${typeName})`, sums);
  if (sums.length !== localCount)
    throwInvalidArgument("ERR_COUNT", "into.length", `equal this rank's block length (${localCount})`, sums.length);
  checkIndices(indices, length);
  checkSameOnAllRanks(comm, "sparseReduce", "the vector", `${typeName} of length ${length}`);

  if (typeName === "Float16Array") {
    const wideSums = new Float32Array(localCount);
    sumEntries(comm, length, indices, new Float32Array(values as Float16Array), distribution, wideSums);
    (sums as Float16Array).set(wideSums);
  } else {
    sumEntries(comm, length, indices, values, distribution, sums);
  }
  return sums;
}
