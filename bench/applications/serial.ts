// Serial baselines: the examples' arithmetic on one thread, on non-shared arrays, with no timed call to mpi4ts.

import { multiplyRows } from "../../examples/conjugate-gradient/matrix.ts";
import { type Operator, solveLinearSystem } from "../../examples/conjugate-gradient/solver.ts";
import { solveSerially } from "../../examples/heat/plate.ts";
import { multiplyBlock, TILE_SIZE } from "../../examples/matrix-product/multiply.ts";
import { runApplicationCase } from "./measure.ts";
import { CG_ITERATIONS, createSparseMatrix, fillWithSines, HEAT_STEPS, MATRIX_SIDE, PLATE_SIDE } from "./problems.ts";

runApplicationCase("serial-heat", () => solveSerially(PLATE_SIDE, HEAT_STEPS));

const matrix = createSparseMatrix();
const rowCount = matrix.starts.length - 1;
const input = new Float64Array(rowCount);
const operator: Operator = {
  input,
  apply: (to) => multiplyRows(matrix, input, to, 0, rowCount),
  sumOverRanks: (part) => part,
};
const rightHandSide = fillWithSines(new Float64Array(rowCount));
runApplicationCase("serial-cg", () => solveLinearSystem(operator, rightHandSide, CG_ITERATIONS));

// The tile size is that of the parallel version, for equal cache behavior. Here the blocks need no copying.
const createBlocks = (): Float64Array[] =>
  Array.from({ length: MATRIX_SIDE / TILE_SIZE }, () => fillWithSines(new Float64Array(TILE_SIZE * MATRIX_SIDE)));
const [bands, panels, tile] = [createBlocks(), createBlocks(), new Float64Array(TILE_SIZE * TILE_SIZE)];
runApplicationCase("serial-product", () => {
  for (const band of bands) for (const panel of panels) multiplyBlock(band, panel, tile, MATRIX_SIDE);
});
