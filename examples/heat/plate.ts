// The initial condition and the stencil, used by both solvers, and the serial solver. A grid holds consecutive rows of
// a `size` × `size` plate, surrounded by one layer of cells: the boundary, fixed at 0 degrees, or a ghost row.

/** Fills `grid` with the initial temperatures of `rowCount` rows of the plate, starting at row `firstRow`. */
export function initializeGrid(grid: Float64Array, size: number, firstRow: number, rowCount: number): void {
  for (let row = 0; row < rowCount; row++) {
    for (let column = 0; column < size; column++) {
      // A 5 × 5 checkerboard, plus a small periodic term that makes adjacent rows differ.
      const isHot = (Math.floor((5 * (firstRow + row)) / size) + Math.floor((5 * column) / size)) % 2 === 1;
      grid[(row + 1) * (size + 2) + column + 1] = (isHot ? 80 : 10) + ((7 * (firstRow + row) + 3 * column) % 20);
    }
  }
}

/** Computes one time step: each cell of `output` is the mean of that cell and its four neighbors in `input`. */
export function applyStencil(input: Float64Array, output: Float64Array, size: number, rowCount: number): void {
  const width = size + 2;
  for (let row = 1; row <= rowCount; row++) {
    for (let i = row * width + 1, end = i + size; i < end; i++) {
      output[i] = 0.2 * (input[i] + input[i - 1] + input[i + 1] + input[i - width] + input[i + width]);
    }
  }
}

/** Returns the plate's rows after `stepCount` time steps. */
export function solveSerially(size: number, stepCount: number): Float64Array {
  const width = size + 2;
  const grids = [new Float64Array(width * width), new Float64Array(width * width)];
  initializeGrid(grids[0], size, 0, size);
  for (let step = 0; step < stepCount; step++) applyStencil(grids[step % 2], grids[(step + 1) % 2], size, size);
  return grids[stepCount % 2].subarray(width, -width);
}
