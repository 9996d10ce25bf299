// world, commSelf, the special constants and the clock.
import assert from "node:assert/strict";
import { ANY_SOURCE, ANY_TAG, commSelf, engine, isRankMain, now, PROC_NULL, world } from "mpi4ts";
import { assertElements, assertStatus } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { sleepSeconds } from "../support/sequencing.ts";

const { rank, size } = world;

scenario("ranks are numbered from 0", { ranks: [1, 3] }, () => {
  assert.deepEqual(world.allgatherObject(rank), range(size));
  assert.equal(isRankMain, true);
  assert.match(engine, /^(threads|mpi)$/);
});

scenario("ANY_SOURCE, ANY_TAG and PROC_NULL are not valid ranks or tags", { ranks: 1 }, () => {
  assert.notEqual(ANY_SOURCE, PROC_NULL);
  for (const value of [ANY_SOURCE, ANY_TAG, PROC_NULL]) assert.ok(value < 0, `${value} is not negative`);
});

scenario("commSelf contains only the calling rank", { ranks: [1, 3] }, () => {
  assert.deepEqual([commSelf.rank, commSelf.size], [0, 1]);
  assert.equal(commSelf.allreduce(rank + 1, "sum"), rank + 1);
  const received = new Int32Array(1);
  assertStatus(commSelf.sendrecv(Int32Array.of(rank + 1), 0, received, 0, 4), [0, 4, 1]);
  assertElements(received, [rank + 1]);
});

scenario("now measures seconds", { ranks: 1 }, () => {
  const [outerStart, start] = [performance.now(), now()];
  sleepSeconds(0.02);
  const [elapsed, outer] = [now() - start, (performance.now() - outerStart) / 1000];
  assert.ok(elapsed > 0.01 && elapsed < 2 * outer, `${elapsed} s passed within ${outer} s`);
});

scenario("no message arrives before it was sent", { ranks: 3, needs: "one clock" }, () => {
  for (const root of range(size)) {
    const sendTime = world.bcastObject(now(), root);
    assert.ok(now() >= sendTime, `the clock is behind rank ${root}'s`);
  }
});

await runScenarios();
