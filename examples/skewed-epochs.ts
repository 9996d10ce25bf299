// Post/start/complete/wait with a late target. Rank 0 opens one access epoch to rank 1, and then a second to all other
// ranks. Rank 1 posts late, so the posts of the remaining ranks arrive while rank 0 is still in the first epoch. Those
// posts must not match the first epoch.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { abort, alloc, free, type Win, world } from "mpi4ts";

const { rank, size } = world;
if (size < 2) abort(2, "skewed-epochs.ts needs at least 2 ranks");

function putToTargets(win: Win<Int32Array>, value: number, targets: number[]): void {
  win.start(targets);
  for (const target of targets) win.put(value, target, 0);
  win.complete();
}

/** Opens an exposure epoch for rank 0, and checks the value that rank 0 puts. */
function exposeAndVerify(win: Win<Int32Array>, expected: number): void {
  win.post([0]);
  win.wait();
  assert.equal(win.local[0], expected);
}

async function runEpochs(flavor: string, win: Win<Int32Array>): Promise<void> {
  if (rank === 0) {
    const otherRanks = Array.from({ length: size - 1 }, (_, i) => i + 1);
    putToTargets(win, 1, [1]);
    putToTargets(win, 2, otherRanks);
  } else {
    if (rank === 1) {
      await sleep(50);
      assert.equal(win.local[0], 0, "rank 1's memory changed before it posted");
      exposeAndVerify(win, 1);
    }
    exposeAndVerify(win, 2);
  }
  win.free();
  if (rank === 0) console.log(`${flavor} window: every rank got its values`);
}

await runEpochs("allocated", world.allocateWindow(Int32Array, 1));

const memory = alloc(Int32Array, 1);
await runEpochs("created", world.createWindow(memory));
free(memory);
