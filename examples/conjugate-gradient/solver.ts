// The conjugate gradient iteration. It makes no MPI calls: all communication is behind the `Operator` interface.

/** The relative residual norm at which the iteration stops. */
const TOLERANCE = 1e-10;

/** A symmetric positive definite matrix, or one rank's rows of such a matrix. */
export interface Operator {
  /** The vector that `apply` multiplies. */
  readonly input: Float64Array;
  /** Sets `product` to the matrix times `input`. */
  apply(product: Float64Array): void;
  /** Returns the sum of `localValue` over all ranks, which turns a local dot product into the global one. */
  sumOverRanks(localValue: number): number;
}

export interface Solution {
  readonly x: Float64Array;
  readonly iterations: number;
  readonly status: "converged" | "not converged" | "not positive definite";
}

function dot(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

/** Sets `y` to `a` × `x` + `b` × `y`, like the BLAS routine of the same name. */
function axpby(a: number, x: Float64Array, b: number, y: Float64Array): void {
  for (let i = 0; i < y.length; i++) y[i] = a * x[i] + b * y[i];
}

/** Solves `matrix` × x = `b`, starting from x = 0. */
export function solveLinearSystem(matrix: Operator, b: Float64Array, maxIterations: number): Solution {
  const x = new Float64Array(b.length);
  const product = new Float64Array(b.length);
  const residual = b.slice();
  const direction = matrix.input;
  direction.set(residual);
  let squaredNorm = matrix.sumOverRanks(dot(residual, residual));
  const threshold = squaredNorm * TOLERANCE ** 2;
  for (let iterations = 0; ; iterations++) {
    if (squaredNorm < threshold) return { x, iterations, status: "converged" };
    if (iterations === maxIterations) return { x, iterations, status: "not converged" };
    matrix.apply(product);
    const curvature = matrix.sumOverRanks(dot(direction, product));
    if (!(curvature > 0)) return { x, iterations, status: "not positive definite" };
    const stepLength = squaredNorm / curvature;
    axpby(stepLength, direction, 1, x);
    axpby(-stepLength, product, 1, residual);
    const previousSquaredNorm = squaredNorm;
    squaredNorm = matrix.sumOverRanks(dot(residual, residual));
    axpby(1, residual, squaredNorm / previousSquaredNorm, direction);
  }
}
