// Solves Ax = b with the conjugate gradient method. A is read from a Matrix Market file, or is a Poisson matrix if no
// file is given. b is computed from a known x, so that the solution can be verified.
import { parseArgs } from "node:util";
import { world } from "mpi4ts";
import { distributeMatrix } from "./conjugate-gradient/distributed-matrix.ts";
import { createPoissonMatrix, multiplyRows, type SparseMatrix } from "./conjugate-gradient/matrix.ts";
import { readMatrixMarket } from "./conjugate-gradient/matrix-market.ts";
import { solveLinearSystem } from "./conjugate-gradient/solver.ts";
import { exitWithError } from "./lib/input.ts";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";

const MAX_ERROR = 0.01;

const { path, maxIterations } = parseOptions("conjugate-gradient.ts [FILE.mtx] [--iterations N]", () => {
  const options = { iterations: { type: "string", default: "100000" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length > 1) throw new Error(`expected at most one file, not ${positionals.length}`);
  return { path: positionals.at(0), maxIterations: parsePositiveInteger("iterations", values.iterations) };
});

let globalMatrix: SparseMatrix | undefined;
if (world.rank === 0) globalMatrix = path === undefined ? createPoissonMatrix(64, 48) : readMatrixMarket(path);
using matrix = distributeMatrix(globalMatrix);

function getLocalBlock(vector: Float64Array): Float64Array {
  return vector.subarray(matrix.firstRow, matrix.firstRow + matrix.input.length);
}

// Rank 0 computes b serially, so that a bug in the ghost exchange cannot affect b and the solver alike.
const expected = new Float64Array(matrix.globalRowCount).map((_, row) => 2 + Math.sin(row));
const b = new Float64Array(matrix.globalRowCount);
if (globalMatrix) multiplyRows(globalMatrix, expected, b, 0, matrix.globalRowCount);
world.bcast(b, 0);

const { x, iterations, status } = solveLinearSystem(matrix, getLocalBlock(b), maxIterations);

const localError = getLocalBlock(expected).reduce((max, value, i) => Math.max(max, Math.abs(value - x[i])), 0);
const error = world.allreduce(localError, "max");
if (world.rank === 0) {
  const problemName = path ?? "the problem";
  if (status !== "converged") exitWithError(`${problemName} is ${status} after ${iterations} iterations`);
  console.log(
    `${matrix.globalRowCount} rows: converged in ${iterations} iterations, largest error ${error.toExponential(1)}`,
  );
  if (error > MAX_ERROR)
    exitWithError(`${problemName} is singular or too ill-conditioned: the error in x exceeds ${MAX_ERROR}`);
}
