// The examples' solvers on all ranks. The heat case includes creating the window and gathering the result.
import { world } from "mpi4ts";
import { GlobalArray } from "mpi4ts/tools";
import { distributeMatrix } from "../../examples/conjugate-gradient/distributed-matrix.ts";
import { solveLinearSystem } from "../../examples/conjugate-gradient/solver.ts";
import { haloFactories } from "../../examples/heat/halo.ts";
import { solveInParallel } from "../../examples/heat/parallel.ts";
import { multiplyMatrices } from "../../examples/matrix-product/multiply.ts";
import { runApplicationCase } from "./measure.ts";
import { CG_ITERATIONS, createSparseMatrix, fillWithSines, HEAT_STEPS, MATRIX_SIDE, PLATE_SIDE } from "./problems.ts";

runApplicationCase("heat", () => solveInParallel(PLATE_SIDE, HEAT_STEPS, haloFactories.notify));

using matrix = distributeMatrix(world.rank === 0 ? createSparseMatrix() : undefined);
const rightHandSide = fillWithSines(new Float64Array(matrix.input.length));
runApplicationCase("cg", () => solveLinearSystem(matrix, rightHandSide, CG_ITERATIONS));

const [a, b, c] = [0, 1, 2].map(() => new GlobalArray(world, Float64Array, [MATRIX_SIDE, MATRIX_SIDE]));
for (const factor of [a, b]) {
  fillWithSines(factor.owned.data);
  factor.sync();
}
runApplicationCase("product", () => multiplyMatrices(world, a, b, c));
