// A pipeline. Each rank owns a few columns of a table in which a cell depends on the cells above and to the left, so
// every row needs one value from the previous rank. A notified put transfers it without waiting for the target.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { now, type Win, world } from "mpi4ts";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";

const COLUMNS_PER_RANK = 8;
const { rank, size } = world;
const steps = parseOptions("wavefront.ts [--steps N]", () => {
  const { values } = parseArgs({ options: { steps: { type: "string", default: "500000" } } });
  return parsePositiveInteger("steps", values.steps);
});

/** Overwrites `row` with the next row, and returns the last cell. `left` is the cell to the left of the new row. */
function computeNextRow(row: Int32Array, left: number): number {
  for (let i = 0; i < row.length; i++) row[i] = Math.imul(row[i], 3) + (i === 0 ? left : row[i - 1]) + 1;
  return row[row.length - 1];
}

/** The window has one element per step, so a rank may be any number of steps ahead of the next rank. */
type Sweep = (win: Win<Int32Array>, row: Int32Array) => void;

const sweepWithNotify: Sweep = (win, row) => {
  using _ = win.lockAll();
  for (let step = 0; step < steps; step++) {
    if (rank > 0) win.waitNotify(rank - 1);
    const lastCell = computeNextRow(row, win.local[step]);
    if (rank + 1 < size) win.putNotify(lastCell, rank + 1, step);
  }
};

const sweepWithPscw: Sweep = (win, row) => {
  const origins = [rank - 1];
  const targets = [rank + 1];
  for (let step = 0; step < steps; step++) {
    if (rank > 0) {
      win.post(origins);
      win.wait();
    }
    const lastCell = computeNextRow(row, win.local[step]);
    if (rank + 1 < size) {
      win.start(targets);
      win.put(lastCell, rank + 1, step);
      win.complete();
    }
  }
};

// The expected result: a serial computation of all columns up to this rank's last column.
const serialRow = new Int32Array((rank + 1) * COLUMNS_PER_RANK);
for (let step = 0; step < steps; step++) computeNextRow(serialRow, 0);

function measureSweep(sweep: Sweep): number {
  const win = world.allocateWindow(Int32Array, steps);
  const row = new Int32Array(COLUMNS_PER_RANK);
  world.barrier();
  const startTime = now();
  sweep(win, row);
  const seconds = world.allreduce(now() - startTime, "max");
  win.free();
  assert.deepEqual(row, serialRow.slice(-COLUMNS_PER_RANK));
  return seconds;
}

const pscwSeconds = measureSweep(sweepWithPscw);
const notifySeconds = measureSweep(sweepWithNotify);
if (rank === 0) {
  console.log(`${steps} steps on ${size} ranks`);
  console.log(`post/start/complete/wait ${pscwSeconds.toFixed(4)} s`);
  console.log(`notified                 ${notifySeconds.toFixed(4)} s`);
  console.log(`ratio                    ${(pscwSeconds / notifySeconds).toFixed(2)}`);
}
