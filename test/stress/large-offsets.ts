// Accesses memory at offsets above 2 and 4 GiB. Few pages are touched, so this needs address space but little memory.
import assert from "node:assert/strict";
import { alloc, free, world } from "mpi4ts";
import { assertElements } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { withPassiveEpoch } from "../support/windows.ts";

const { rank } = world;
const DOUBLES_PER_GIB = 2 ** 27;

scenario("operations across and beyond the 2 GiB and 4 GiB offsets of a window", { ranks: 2 }, () => {
  const length = 4.25 * DOUBLES_PER_GIB;
  const win = world.allocateWindow(Float64Array, rank === 1 ? length : 0);
  const indices = [2 * DOUBLES_PER_GIB - 1, 4 * DOUBLES_PER_GIB - 1, 4 * DOUBLES_PER_GIB + 8, length - 2];
  withPassiveEpoch(win, () => {
    if (rank === 1) return;
    for (const index of indices) {
      win.put(Float64Array.of(index, 1), 1, index);
      win.flush(1);
      win.accumulate(Float64Array.of(1, 1), 1, index, "sum");
      assert.equal(win.fetchAndOp(1, 1, index + 1, "sum"), 2);
    }
  });
  if (rank === 1) {
    for (const index of indices) assertElements(win.local.subarray(index, index + 2), [index + 1, 3]);
    assertElements(
      win.local.subarray(0, 16),
      new Float64Array(16),
      "the elements that a truncated 32-bit offset would address",
    );
  }
  win.free();
});

scenario("alloc provides more than 4 GiB in total, and every array can be sent", { ranks: 2 }, () => {
  const arrays = range(6).map(() => alloc(Float64Array, DOUBLES_PER_GIB / 2));
  const tails = arrays.map((array) => array.subarray(-100_000));
  for (const [i, tail] of tails.entries()) tail.fill(i + rank);
  for (const tail of tails) world.allreduce(tail, tail, "sum");
  for (const tail of tails) world.sendrecv(tail, 1 - rank, tail, 1 - rank);
  for (const [i, tail] of tails.entries()) assertElements(tail, new Float64Array(100_000).fill(2 * i + 1));
  for (const array of arrays) free(array);
});

await runScenarios();
