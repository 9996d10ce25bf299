// The scalar forms of allreduce and exscan.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { RANK_COUNTS } from "../../support/collective-property.ts";
import { getSupportedOps, Reduction } from "../../support/reduction-model.ts";
import { scenario } from "../../support/scenario.ts";

const { rank, size } = world;

scenario("allreduce of one number or bigint", { ranks: RANK_COUNTS }, () => {
  for (const type of [Float64Array, BigInt64Array]) {
    for (const op of getSupportedOps(type)) {
      const model = new Reduction(op, type);
      assert.equal(world.allreduce(model.getOperand(op, rank, 1)[0], op), model.getResult(op, size, 1)[0], op);
    }
  }
  assert.equal(world.allreduce(2 ** 40 + 0.5, "sum"), size * (2 ** 40 + 0.5));
});

scenario("exscan of one number gives rank 0 the identity", { ranks: RANK_COUNTS }, () => {
  const identities = { sum: 0, prod: 1, min: Infinity, max: -Infinity };
  for (const op of getSupportedOps(Float64Array)) {
    const model = new Reduction(op, Float64Array);
    const expected = rank === 0 ? identities[op] : model.getResult(op, rank, 1)[0];
    assert.equal(world.exscan(model.getOperand(op, rank, 1)[0], op), expected, op);
  }
});
