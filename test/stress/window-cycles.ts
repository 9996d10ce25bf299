// Checks that creating and freeing windows leaks no memory.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";
import { assertNoMemoryGrowth, getResidentMiB } from "./resident-memory.js";

const { rank } = world;

scenario("a million windows of every type, created, used and freed", { ranks: 2 }, () => {
  const samples = range(10).map(() => {
    for (let cycle = 0; cycle < 100_000; cycle++) {
      withWindow(WINDOW_FLAVORS[cycle % WINDOW_FLAVORS.length], Int32Array, 100, ({ win, local, getBase }) => {
        withPassiveEpoch(win, () => win.put(cycle, 1 - rank, getBase(1 - rank)));
        assert.equal(local[0], cycle);
      });
    }
    return getResidentMiB();
  });
  if (rank === 0) assertNoMemoryGrowth(samples, console.log);
});

await runScenarios();
