// The arithmetic of a Cartesian grid, whose ranks are numbered in row-major order.

import type { Neighbors } from "../../core/collective.ts";
import { PROC_NULL } from "../../core/constants.ts";
import { checkCounts, formatValue, throwMpiError } from "../../core/errors.ts";

export interface Grid {
  readonly dims: readonly number[];
  readonly periodic: readonly boolean[];
}

/**
 * Returns `count` factors whose product is `size`, in descending order, with none above `limit` and the largest as
 * small as possible. Returns undefined if there are none.
 */
function findBalancedFactors(size: number, count: number, limit: number): number[] | undefined {
  if (count === 0) return size === 1 ? [] : undefined;
  for (let first = 1; first <= Math.min(size, limit); first++) {
    const remaining = size % first === 0 ? findBalancedFactors(size / first, count - 1, first) : undefined;
    if (remaining) return [first, ...remaining];
  }
  return undefined;
}

export function checkDimensionFlags(
  call: string,
  parameterName: string,
  flags: unknown,
  dimensionCount: number,
): boolean[] {
  if (Array.isArray(flags) && flags.length === dimensionCount) return Array.from(flags, Boolean);
  throwMpiError(
    "ERR_DIMS",
    `${call}: ${parameterName} must be an array with one boolean for each of ${dimensionCount} dimensions, but is ${formatValue(flags)}`,
  );
}

/** Validates the arguments of `cartesian`, and replaces each 0 in `dims` as `MPI_Dims_create` does. */
export function createGrid(size: number, dims: unknown, periodic: unknown = false): Grid {
  const requestedDims = checkCounts("cartesian", "dims", dims, "ERR_DIMS");
  const remaining = size / requestedDims.reduce((product, length) => product * (length || 1), 1);
  const factors = Number.isInteger(remaining)
    ? findBalancedFactors(remaining, requestedDims.filter((length) => length === 0).length, remaining)
    : undefined;
  if (!factors)
    throwMpiError(
      "ERR_DIMS",
      `cartesian: dims ${formatValue(requestedDims)} cannot form a grid of exactly ${size} ranks`,
    );
  const flags = typeof periodic === "boolean" ? requestedDims.map(() => periodic) : periodic;
  return {
    dims: Object.freeze(requestedDims.map((length) => length || (factors.shift() as number))),
    periodic: checkDimensionFlags("cartesian", "periodic", flags, requestedDims.length),
  };
}

export function getCoordinates({ dims }: Grid, rank: number): number[] {
  let remaining = rank;
  return dims
    .toReversed()
    .map((length) => {
      const coordinate = remaining % length;
      remaining = (remaining - coordinate) / length;
      return coordinate;
    })
    .reverse();
}

/** Wraps `coords` in periodic dimensions. Returns PROC_NULL if another coordinate is out of range. */
export function getRankAt({ dims, periodic }: Grid, coords: readonly number[]): number {
  let rank = 0;
  for (const [axis, length] of dims.entries()) {
    const coordinate = periodic[axis] ? ((coords[axis] % length) + length) % length : coords[axis];
    if (coordinate < 0 || coordinate >= length) return PROC_NULL;
    rank = rank * length + coordinate;
  }
  return rank;
}

export function getShiftedRank(grid: Grid, coords: readonly number[], axis: number, displacement: number): number {
  return getRankAt(grid, coords.with(axis, coords[axis] + displacement));
}

/** Returns the lower and then the higher neighbor of `rank` in each dimension. */
export function getGridNeighbors(grid: Grid, rank: number): Neighbors {
  const coords = getCoordinates(grid, rank);
  const neighbors = coords.flatMap((_, axis) => [
    getShiftedRank(grid, coords, axis, -1),
    getShiftedRank(grid, coords, axis, 1),
  ]);
  return { sources: neighbors, destinations: neighbors, isCartesian: true };
}
