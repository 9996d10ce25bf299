// A stencil over several fields on a ring of ranks. A rank puts one boundary cell per field to each neighbor.
// Only the last put has a notification, which also guarantees that the earlier puts to that target are complete. The
// computation of the interior cells overlaps the puts, and no flush is needed.
import assert from "node:assert/strict";
import { world } from "mpi4ts";

const FIELD_COUNT = 3;
const CELLS_PER_RANK = 64;
const STEP_COUNT = 200;
// One notification counter per side, and not per origin rank: with two ranks, both neighbors are the same rank.
const LEFT = 0;
const RIGHT = 1;
const { rank, size } = world;

const applyStencil = (left: number, center: number, right: number) => (left + 2 * center + right) / 4;
const createInitialField = (field: number, firstCell: number, length: number) =>
  Float64Array.from({ length }, (_, i) => ((firstCell + i) * (field + 2)) % 17);

// A neighbor may be one step ahead, so odd and even steps use separate ghost cells.
const getGhostIndex = (step: number, side: number, field: number) => (2 * (step % 2) + side) * FIELD_COUNT + field;
const win = world.allocateWindow(Float64Array, 4 * FIELD_COUNT, { counters: 2 });
let fields = Array.from({ length: FIELD_COUNT }, (_, field) =>
  createInitialField(field, rank * CELLS_PER_RANK, CELLS_PER_RANK),
);

function putBoundaryCell(step: number, cell: number, neighbor: number, side: number): void {
  const lastField = FIELD_COUNT - 1;
  for (let field = 0; field < lastField; field++)
    win.put(fields[field][cell], neighbor, getGhostIndex(step, side, field));
  win.putNotify(fields[lastField][cell], neighbor, getGhostIndex(step, side, lastField), side);
}

win.lockAll();
for (let step = 0; step < STEP_COUNT; step++) {
  putBoundaryCell(step, 0, (rank + size - 1) % size, RIGHT);
  putBoundaryCell(step, CELLS_PER_RANK - 1, (rank + 1) % size, LEFT);

  const nextFields = fields.map((previous) => {
    const cells = new Float64Array(CELLS_PER_RANK);
    for (let i = 1; i < CELLS_PER_RANK - 1; i++) cells[i] = applyStencil(previous[i - 1], previous[i], previous[i + 1]);
    return cells;
  });

  win.waitNotify(LEFT);
  win.waitNotify(RIGHT);
  for (const [field, previous] of fields.entries()) {
    nextFields[field][0] = applyStencil(win.local[getGhostIndex(step, LEFT, field)], previous[0], previous[1]);
    nextFields[field][CELLS_PER_RANK - 1] = applyStencil(
      previous[CELLS_PER_RANK - 2],
      previous[CELLS_PER_RANK - 1],
      win.local[getGhostIndex(step, RIGHT, field)],
    );
  }
  fields = nextFields;
}
win.unlockAll();
win.free();

// Verify the result against a serial computation of the entire ring.
for (const [field, localCells] of fields.entries()) {
  const length = size * CELLS_PER_RANK;
  let expected = createInitialField(field, 0, length);
  for (let step = 0; step < STEP_COUNT; step++) {
    expected = expected.map((center, i, previous) =>
      applyStencil(previous[(i + length - 1) % length], center, previous[(i + 1) % length]),
    );
  }
  assert.deepEqual(localCells, expected.slice(rank * CELLS_PER_RANK, (rank + 1) * CELLS_PER_RANK));
}
world.barrier();
if (rank === 0) console.log(`${STEP_COUNT} steps on ${size} ranks: identical to serial`);
