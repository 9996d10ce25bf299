// The collectives that transfer JavaScript values.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { RANK_COUNTS } from "../../support/collective-property.ts";
import { range } from "../../support/data.ts";
import { scenario } from "../../support/scenario.ts";

const { rank, size } = world;
const roots = new Set([0, size >> 1, size - 1]);

/** Returns the value that rank `from` sends to rank `to`. Sizes differ widely, and some values are undefined. */
function createValue(from, to = 0) {
  if ((from + to) % 5 === 3) return undefined;
  return {
    from,
    to: BigInt(to),
    text: "é".repeat([3, 0, 40_000, 700][(from + 2 * to) % 4]),
    data: Int16Array.of(from),
  };
}

scenario("bcastObject and ibcastObject", { ranks: RANK_COUNTS }, async () => {
  for (const root of roots) {
    const rootValue = rank === root ? createValue(root) : undefined;
    assert.deepEqual(world.bcastObject(rootValue, root), createValue(root));
    const [first, second] = [world.ibcastObject(rootValue, root), world.ibcastObject(rank, root)];
    assert.equal(second.wait(), root);
    assert.deepEqual(await first, createValue(root));
  }
});

scenario("gatherObject and scatterObject", { ranks: RANK_COUNTS }, () => {
  const all = range(size).map((r) => createValue(r));
  for (const root of roots) {
    assert.deepEqual(world.gatherObject(createValue(rank), root), rank === root ? all : undefined);
    assert.deepEqual(world.scatterObject(rank === root ? all : undefined, root), createValue(rank));
  }
});

scenario("allgatherObject and alltoallObject", { ranks: RANK_COUNTS }, () => {
  const all = range(size).map((r) => createValue(r));
  assert.deepEqual(world.allgatherObject(createValue(rank)), all);
  const incoming = range(size).map((from) => createValue(from, rank));
  assert.deepEqual(world.alltoallObject(range(size).map((to) => createValue(rank, to))), incoming);
});
