// Checks that resident memory stays bounded over millions of messages, communicators and persistent requests.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { createAndFreeRepeatedly, floodSlowReceiver } from "../support/workloads.ts";
import { assertNoMemoryGrowth, getResidentMiB, MAX_GROWTH_MIB } from "./resident-memory.js";

const logOnRank1 = (line) => world.rank === 1 && console.log(line);

scenario("10 million sends to a slow receiver", { ranks: 2 }, () => {
  const [initialMiB, samples] = [getResidentMiB(), []];
  floodSlowReceiver(10_000_000, () => samples.push(getResidentMiB()));
  if (world.rank === 0) return;
  assertNoMemoryGrowth(samples, logOnRank1);
  // Without flow control, the sender would have queued most of its 640 MB during the receiver's first sleeps.
  assert.ok(samples[2] - initialMiB < 2 * MAX_GROWTH_MIB, `memory grew from ${initialMiB} MiB at the start`);
});

scenario("a million rounds of communicators and handles", { ranks: 2 }, () => {
  const samples = range(10).map(() => {
    createAndFreeRepeatedly(100_000);
    return getResidentMiB();
  });
  assertNoMemoryGrowth(samples, logOnRank1);
});

await runScenarios();
