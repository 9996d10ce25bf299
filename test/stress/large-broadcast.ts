// Broadcasts more than 2^31 bytes. This is a separate job so that its 5 GiB are released before the next one runs.
import assert from "node:assert/strict";
import { alloc, world } from "mpi4ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const LENGTH = 2.5 * 2 ** 27;

scenario("2.5 GiB are broadcast from a non-shared array to one from alloc, and back", { ranks: 2 }, () => {
  const data = world.rank === 0 ? new Float64Array(LENGTH) : alloc(Float64Array, LENGTH);
  for (const root of [0, 1]) {
    if (world.rank === root) for (let i = 0; i < LENGTH; i++) data[i] = i + root;
    world.bcast(data, root);
    for (let i = 0; i < LENGTH; i++) if (data[i] !== i + root) assert.fail(`element ${i} is ${data[i]}`);
  }
});

await runScenarios();
