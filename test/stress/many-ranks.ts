// Runs jobs with far more ranks than cores.
import assert from "node:assert/strict";
import { totalmem } from "node:os";
import { alloc, world } from "mpi4ts";
import { farm } from "mpi4ts/tools";
import { createUsedWindows, getPeakControlBytes, runAlltoalls } from "../engines/threads/support/large-job.ts";
import { assertFilled } from "../support/assertions.ts";
import { printOnce, runScenarios, scenario } from "../support/scenario.ts";

const { rank, size } = world;

scenario(
  "the two gathers that create a shared window do not match each other's messages",
  { ranks: 65, needs: "one machine" },
  () => {
    for (let round = 0; round < 10; round++) {
      const win = world.allocateSharedWindow(Int32Array, rank);
      assert.equal(win.shared(size - 1).length, size - 1);
      win.free();
    }
  },
);

scenario("collectives and neighbor RMA fit in 3 GiB", { ranks: 256, needs: "one machine" }, () => {
  const win = world.allocateWindow(Float64Array, 1024);
  const data = alloc(Float64Array, 1024);
  for (let round = 0; round < 20; round++) {
    assert.equal(world.allreduce(1, "sum"), size);
    world.bcast(data.fill(rank + round), 3);
    assertFilled(data, 3 + round);
    world.allreduce(data.fill(rank), data, "max");
    win.fence();
    win.put(data, (rank + 1) % size, 0);
    win.fence();
    assertFilled(win.local, size - 1);
  }
  win.free();
  const peakMiB = Math.round(process.resourceUsage().maxRSS / 1024);
  if (rank === 0) console.log(`peak resident MiB: ${peakMiB}`);
  assert.ok(peakMiB < 3072, `${peakMiB} MiB`);
});

/** 1,024 ranks need more than 24 GiB, mostly for their JavaScript heaps and message buffers. */
const MAX_RANKS = totalmem() > 40 * 2 ** 30 ? 1024 : 512;

scenario(
  "all-to-all, farm and 100 windows fit in three quarters of the control memory",
  { ranks: [64, 256, MAX_RANKS], needs: "one machine" },
  () => {
    const reportMemory = (phase: string) => {
      const controlMiB = (getPeakControlBytes() / 2 ** 20).toFixed(1);
      printOnce(`${phase}: control ${controlMiB} MiB, resident ${Math.round(process.memoryUsage.rss() / 2 ** 20)} MiB`);
    };
    reportMemory("start");
    const windows = createUsedWindows(100);
    reportMemory("100 windows");
    runAlltoalls([8, 256, 1024, 4096], 2);
    reportMemory("all-to-all");
    const squares = farm(world, 10 * size, (index) => index ** 2);
    if (rank === 0)
      assert.deepEqual(
        squares,
        Array.from({ length: 10 * size }, (_, index) => index ** 2),
      );
    reportMemory("farm");
    for (const win of windows) win.free();
    assert.ok(getPeakControlBytes() < 768 * 2 ** 20);
  },
);

await runScenarios();
