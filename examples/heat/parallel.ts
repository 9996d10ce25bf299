// The parallel solver: a one-dimensional decomposition of the plate into blocks of rows.
import { now, type Win, world } from "mpi4ts";
import type { BoundaryRow, Halo } from "./halo.ts";
import { applyStencil, initializeGrid } from "./plate.ts";

const { rank } = world;

/** A separate function, because V8 compiles the stencil to slower code inside the long `solveInParallel`. */
function runTimeSteps(
  halo: Halo,
  boundaryRowsByGrid: BoundaryRow[][],
  grids: Float64Array[],
  size: number,
  rowCount: number,
  stepCount: number,
): void {
  for (let step = 0; step < stepCount; step++) {
    halo.exchange(boundaryRowsByGrid[step % 2]);
    applyStencil(grids[step % 2], grids[(step + 1) % 2], size, rowCount);
  }
}

/** Collective. Returns the elapsed time and, on rank 0, the plate's rows after `stepCount` time steps. */
export function solveInParallel(
  size: number,
  stepCount: number,
  createHalo: (win: Win<Float64Array>) => Halo,
): { plate: Float64Array; seconds: number } {
  // If there are more ranks than rows, the last ranks have no rows.
  const blockCount = Math.min(world.size, size);
  const getFirstRow = (owner: number) => Math.floor((Math.min(owner, blockCount) * size) / blockCount);
  const getRowCount = (owner: number) => getFirstRow(owner + 1) - getFirstRow(owner);
  const rowCount = getRowCount(rank);
  const width = size + 2;

  // The window is double-buffered: a neighbor that is one step ahead writes to the grid that this rank is not reading.
  const gridLength = (Math.ceil(size / blockCount) + 2) * width;
  using win = world.allocateWindow(Float64Array, 2 * gridLength);
  const grids = [win.local.subarray(0, gridLength), win.local.subarray(gridLength)];
  const boundaryRowsByGrid = grids.map((grid, gridIndex) => {
    const createBoundaryRow = (row: number, neighbor: number, ghostRow: number): BoundaryRow => ({
      row: grid.subarray(row * width, (row + 1) * width),
      neighbor,
      index: gridIndex * gridLength + ghostRow * width,
    });
    const boundaryRows: BoundaryRow[] = [];
    if (rank > 0 && rank < blockCount) boundaryRows.push(createBoundaryRow(1, rank - 1, getRowCount(rank - 1) + 1));
    if (rank + 1 < blockCount) boundaryRows.push(createBoundaryRow(rowCount, rank + 1, 0));
    return boundaryRows;
  });

  world.barrier();
  const startTime = now();
  initializeGrid(grids[0], size, getFirstRow(rank), rowCount);
  {
    using halo = createHalo(win);
    runTimeSteps(halo, boundaryRowsByGrid, grids, size, rowCount, stepCount);
  }
  const seconds = world.allreduce(now() - startTime, "max");

  const plate = new Float64Array(rank === 0 ? size * width : 0);
  const counts = Array.from({ length: world.size }, (_, owner) => getRowCount(owner) * width);
  const localRows = grids[stepCount % 2].subarray(width, (rowCount + 1) * width);
  world.gather(localRows, rank === 0 ? { data: plate, counts } : null, 0);
  return { plate, seconds };
}
