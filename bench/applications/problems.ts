// The problem sizes and input data that serial.ts and parallel.ts share.
import { createPoissonMatrix, type SparseMatrix } from "../../examples/conjugate-gradient/matrix.ts";

export const PLATE_SIDE = 256;
export const HEAT_STEPS = 1000;
export const MATRIX_SIDE = 512;
export const CG_ITERATIONS = 200;

/** Returns a 20,000-row matrix, for which the solver needs more than CG_ITERATIONS iterations to converge. */
export function createSparseMatrix(): SparseMatrix {
  return createPoissonMatrix(200, 100);
}

export function fillWithSines(array: Float64Array): Float64Array {
  for (let i = 0; i < array.length; i++) array[i] = Math.sin(i);
  return array;
}
