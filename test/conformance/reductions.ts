// Reduction ops: built-in and user-defined, their order of evaluation and their reproducibility.
import assert from "node:assert/strict";
import { defineOp, world } from "mpi4ts";
import { assertElements, getBytes } from "../support/assertions.ts";
import { FLOAT_TYPES, PATTERN_PERIOD, range, tileArray } from "../support/data.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { BUILTIN_REDUCTIONS, MATRIX_PRODUCT } from "../support/reduction-model.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { sleepSeconds } from "../support/sequencing.ts";

const { rank, size } = world;

function getCallForms(method, ...args) {
  const runPersistent = () => {
    using handle = world[`${method}Init`](...args);
    handle.run();
  };
  return [() => world[method](...args), () => world[`i${method}`](...args).wait(), runPersistent];
}

scenario("every op on every element type", { ranks: [2, 5] }, () => {
  for (const reduction of BUILTIN_REDUCTIONS) {
    const { name, op, type, width } = reduction;
    for (const [i, records] of [1, 67, 67, 9001, 9001].entries()) {
      const length = records * width;
      const [send, recv] = range(2).map(
        () => new GuardedBuffer(type, length, { memory: i % 2 ? "alloc" : "non-shared" }),
      );
      world.allreduce(send.write(reduction.getOperand(name, rank, length)).data, recv.data, op);
      recv.expect(reduction.getResult(name, size, length));
      for (const buffer of [send, recv]) buffer.verify(name).release();
    }
  }
});

scenario("minloc and maxloc return the lowest index among equal values", { ranks: 5 }, () => {
  const pair = Float64Array.of([3, -1.5, 8, -1.5, 8][rank], 100 - rank);
  const best = new Float64Array(2);
  world.allreduce(pair, best, "minloc");
  assertElements(best, [-1.5, 97]);
  world.allreduce(pair, best, "maxloc");
  assertElements(best, [8, 96]);
});

scenario("a product of matrices keeps rank order, at any root and in every form", { ranks: [2, 5] }, () => {
  for (const length of [4, 40_000]) {
    const [contribution, product] = [MATRIX_PRODUCT.getOperand("order", rank, length), new Int32Array(length)];
    for (const root of range(size)) {
      for (const reduce of getCallForms("reduce", contribution, product, MATRIX_PRODUCT.op, root)) {
        product.fill(0);
        reduce();
        if (rank === root) assertElements(product, MATRIX_PRODUCT.getResult("order", size, length));
      }
    }
  }
});

scenario("a user-defined op receives whole records of the buffer's element type", { ranks: [2, 5] }, () => {
  const RECORD_WIDTH = 3;
  const keepLeft = (left, right) => {
    assert.ok(left instanceof Int16Array && right instanceof Int16Array, "the operands are not Int16Arrays");
    assert.deepEqual([left.length, left.length % RECORD_WIDTH], [right.length, 0]);
    right.set(left);
  };
  const op = defineOp(keepLeft, { width: RECORD_WIDTH });
  assert.deepEqual([op.commutative, defineOp(keepLeft, { commutative: true }).commutative], [false, true]);
  for (const records of [1, 11, 200_003]) {
    const data = new Int16Array(RECORD_WIDTH * records).fill(rank + 1);
    world.allreduce(data, data, op);
    assertElements(data, new Int16Array(data.length).fill(1));
  }
});

/** Returns doubles whose sum depends on the order of the additions. */
function createOrderSensitiveValues(length) {
  const random = new Random("order-sensitive", rank);
  const period = new Float64Array(PATTERN_PERIOD).map(() => (random.nextInt32() / 3) * 2 ** random.nextInt(40));
  return tileArray(period, length);
}

scenario("a sum of doubles has the same bits on every rank and in every run", { ranks: [2, 5] }, () => {
  for (const length of [7, 5000, 200_000]) {
    const total = new Float64Array(length);
    for (const allreduce of getCallForms("allreduce", createOrderSensitiveValues(length), total, "sum")) {
      let first: Float64Array;
      for (const lateRank of range(size)) {
        if (rank === lateRank) sleepSeconds(0.001);
        allreduce();
        first ??= world.bcastObject(total.slice(), 0);
        assertElements(total, first, `with rank ${lateRank} late`);
      }
    }
  }
});

scenario("the order of a sum depends on the number of ranks alone", { ranks: [5, 11], needs: "a fixed order" }, () => {
  const reference = createOrderSensitiveValues(PATTERN_PERIOD);
  world.allreduce(reference, reference, "sum");
  for (const memory of ["non-shared", "alloc", rank % 2 ? "non-shared" : "alloc"]) {
    for (const length of [1, 7, 5000, 70_000]) {
      const [send, recv] = range(2).map(() => new GuardedBuffer(Float64Array, length, { memory }));
      send.write(createOrderSensitiveValues(length));
      for (const allreduce of getCallForms("allreduce", send.data, recv.data, "sum")) {
        getBytes(recv.data).fill(0);
        allreduce();
        recv.expect(tileArray(reference, length)).verify();
      }
      for (const buffer of [send, recv]) buffer.release();
    }
  }
});

scenario("min and max propagate NaN at every length", { ranks: [2, 5], needs: "NaN in min and max" }, () => {
  for (const op of ["min", "max"] as const) {
    for (const nanRank of [0, size - 1]) {
      assert.equal(world.allreduce(rank === nanRank ? NaN : rank, op), NaN);
      for (const type of FLOAT_TYPES) {
        for (const length of [...range(18), 1025, 70_001]) {
          const insertNaNs = (array) => array.map((value, i) => (i % 3 === 0 || i === length - 1 ? NaN : value));
          const contribution = new type(length).fill(rank);
          const data = rank === nanRank ? insertNaNs(contribution) : contribution;
          world.allreduce(data, data, op);
          assertElements(data, insertNaNs(new type(length).fill(op === "min" ? 0 : size - 1)), op);
        }
      }
    }
  }
});

await runScenarios();
