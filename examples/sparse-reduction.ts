// Every rank accumulates into every other rank's vector, one element at a time, from one thread per target.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { isRankMain, thread, type Win, waitAll, world } from "mpi4ts";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";

const VECTOR_LENGTH = 1024;
const { rank, size } = world;

/** The entry point of each thread. */
export default function accumulateToTarget({ win, target }: { win: Win<Float64Array>; target: number }): void {
  using _ = win.lock(target, "shared");
  for (let i = 0; i < VECTOR_LENGTH; i++) win.accumulate(rank + 1, target, i, "sum");
}

if (isRankMain) {
  const rounds = parseOptions("sparse-reduction.ts [--rounds N]", () => {
    const { values } = parseArgs({ options: { rounds: { type: "string", default: "100" } } });
    return parsePositiveInteger("rounds", values.rounds);
  });
  const win = world.allocateWindow(Float64Array, VECTOR_LENGTH);
  const targets = Array.from({ length: size - 1 }, (_, i) => (rank + 1 + i) % size);
  for (let round = 0; round < rounds; round++) {
    waitAll(targets.map((target) => thread(import.meta.url, { win, target })));
    world.barrier();
  }

  const expected = rounds * ((size * (size + 1)) / 2 - (rank + 1));
  for (const element of win.local) assert.equal(element, expected);
  win.free();
  if (rank === 0) console.log(`${size} ranks, ${rounds} rounds: every element is right`);
}
