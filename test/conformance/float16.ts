// Float16Array: rounding, reproducibility and atomicity. The other topics cover it as one of the element types.
import assert from "node:assert/strict";
import { defineOp, Layout, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled, getBytes } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";

const { rank, size } = world;

const OPERATORS = { sum: (a, b) => a + b, prod: (a, b) => a * b, min: Math.min, max: Math.max };
const SPECIAL_VALUES = [0, -0, 2 ** -24, 2 ** -14, 0.5, 1, -1.5, 16, 65_504, Infinity, -Infinity, NaN];

/** Returns `length` elements whose bit patterns are `getBits(index)`. */
function createFromBits(length, getBits) {
  return new Float16Array(new Uint16Array(length).map((_, index) => getBits(index)).buffer);
}

/** Returns the operand pairs of a rounding test, in which each of the 65,536 bit patterns is a left operand 3 times. */
function createOperandPairs() {
  const random = new Random("operand pairs");
  const left = createFromBits(3 * 2 ** 16, (index) => index);
  const right = createFromBits(left.length, () => random.nextInt32());
  for (let index = 0; index < 2 ** 16; index++) {
    right[index] = random.pick(SPECIAL_VALUES);
    // Half a unit in the last place of the left operand, which makes the sum a tie.
    right[index + 2 ** 16] = 2 ** (((index >> 10) & 31) - 26);
  }
  return [left, right];
}

scenario("all 65,536 values are unchanged by widening and narrowing", { ranks: 2 }, () => {
  const values = createFromBits(2 ** 16, (index) => index);
  const sums = new Float16Array(values.length);
  world.allreduce(rank === 0 ? values : new Float16Array(values.length).fill(-0), sums, "sum");
  assertElements(sums, values);
});

scenario("reductions and accumulates round every value as JavaScript does", { ranks: 2 }, () => {
  const [left, right] = createOperandPairs();
  const win = world.allocateWindow(Float16Array, left.length);
  for (const [op, combine] of Object.entries(OPERATORS)) {
    const expected = left.map((value, index) => combine(value, right[index]));
    const result = new Float16Array(left.length);
    world.allreduce(rank === 0 ? left : right, result, op);
    assertElements(result, expected, `allreduce with ${op}`);
    win.local.set(left);
    withPassiveEpoch(win, () => win.accumulate(right, 1 - rank, 0, op));
    assertElements(win.local, expected, `accumulate with ${op}`);
  }
  win.free();
});

scenario("fetchAndOp rounds its operand once, and then its result", { ranks: 2 }, () => {
  // The first extra value is just above a tie, and rounding it to single precision first would make it one.
  const operands = [...SPECIAL_VALUES, 1 + 2 ** -11 + 2 ** -40, 0.1, 65_520];
  const win = world.allocateWindow(Float16Array, 1);
  withPassiveEpoch(win, () => {
    for (const [op, combine] of Object.entries(OPERATORS)) {
      for (const [index, operand] of operands.entries()) {
        for (const value of [0, SPECIAL_VALUES.at(-index - 1) ?? 1]) {
          win.accumulate(value, 1 - rank, 0, "replace");
          assert.equal(win.fetchAndOp(operand, 1 - rank, 0, op), value);
          const expected = Math.f16round(combine(value, Math.f16round(operand)));
          assert.equal(win.fetchAndOp(0, 1 - rank, 0, "noop"), expected, `${op} of ${value} and ${operand}`);
        }
      }
    }
  });
  win.free();
});

scenario("a reduction keeps its partial results in single precision", { ranks: 3 }, () => {
  // In half precision, the first partial sum would round to 2048 and the second would overflow.
  const operands = Float16Array.of([2048, 1, 1][rank], [60_000, 60_000, -60_000][rank]);
  const result = new Float16Array(2);
  world.allreduce(operands, result, "sum");
  assertElements(result, [2050, 60_000]);
  world.iscan(operands, result, "sum").wait();
  assertElements(result, [[2048, 2048, 2050][rank], [60_000, Infinity, 60_000][rank]]);
});

scenario("a sum has the same bits on every rank and engine", { ranks: 5 }, () => {
  for (const length of [7, 20_001]) {
    // Large terms cancel, so that the order of the single-precision additions shows in the rounded result.
    const random = new Random("order-sensitive", length);
    const operands = range(size).map(() =>
      new Float16Array(length).map(() => random.pick([32_768, -32_768, random.nextInt(1000) * 2 ** -16])),
    );
    // Up to 8 ranks, the tree of the collective algorithms is a fold in rank order.
    const expected = operands[0].map((_, index) =>
      operands.map((operand) => operand[index]).reduce((a, b) => Math.fround(a + b)),
    );
    const sums = new Float16Array(length);
    world.allreduce(operands[rank], sums, "sum");
    assertElements(sums, expected);
    const handle = world.allreduceInit(operands[rank], sums.fill(0), "sum");
    handle.run();
    handle.free();
    assertElements(sums, expected);
  }
});

scenario("a NaN result has one bit pattern", { ranks: 2 }, () => {
  const values = createFromBits(67, (index) => (index % 2 ? 0xfd00 + index : 0x7c00 | (rank << 15)));
  world.allreduce(values, values, "sum");
  assert.deepEqual(getBytes(values), getBytes(createFromBits(67, () => 0x7e00)));
});

scenario("a user-defined op receives Float16Array operands", { ranks: 3 }, () => {
  const op = defineOp((left, right) => {
    assert.ok(left instanceof Float16Array && right instanceof Float16Array, "the operands are not Float16Arrays");
    for (const [index, value] of left.entries()) right[index] += value;
  });
  for (const length of [1, 1001]) {
    const values = new Float16Array(length).fill(rank + 0.5);
    world.allreduce(values, values, op);
    assertFilled(values, 4.5);
  }
});

scenario("a reduction does not match one of Float32Array", { ranks: 2, needs: "mismatch checks" }, () => {
  for (const length of [1, 1000]) {
    const values = new (rank === 0 ? Float16Array : Float32Array)(length);
    assertFails("ERR_MISMATCH", () => world.dup().allreduce(values, values, "sum"), /Float16Array/, /Float32Array/);
  }
});

scenario("integer operations are rejected", { ranks: 2 }, () => {
  const values = new Float16Array(1);
  assertFails("ERR_OP", () => world.allreduce(values, values, "bor"), /Float16Array/);
  const win = world.allocateWindow(Float16Array, 1);
  withPassiveEpoch(win, () => {
    assertFails("ERR_OP", () => win.accumulate(values, 0, 0, "band"), /Float16Array/);
    assertFails("ERR_TYPE", () => win.compareAndSwap(0, 1, 0, 0), /Float16Array/);
  });
  win.free();
});

scenario("getAccumulate updates a repeated index in layout order", { ranks: 2 }, () => {
  const random = new Random("repeated indices");
  const indices = range(2500).map(() => random.nextInt(7));
  const operands = new Float16Array(indices.length).map(() => random.nextInt(1000) / 7);
  const expected = new Float16Array(8);
  const expectedOldValues = operands.map((operand, offset) => {
    const oldValue = expected[1 + indices[offset]];
    expected[1 + indices[offset]] += operand;
    return oldValue;
  });
  const oldValues = new Float16Array(indices.length);
  const win = world.allocateWindow(Float16Array, expected.length);
  withPassiveEpoch(win, () => win.getAccumulate(operands, oldValues, 1 - rank, 1, "sum", Layout.indexed(indices)));
  assertElements(oldValues, expectedOldValues, "old values");
  assertElements(win.local, expected);
  win.free();
});

scenario("concurrent accumulates and fetches lose no update", { ranks: 3 }, () => {
  const [ROUNDS, LENGTH, CONTENDED_OFFSET] = [10, 600, 301];
  const ones = new Float16Array(LENGTH).fill(1);
  const repeatedLayout = Layout.indexed([CONTENDED_OFFSET, CONTENDED_OFFSET]);
  for (const flavor of WINDOW_FLAVORS) {
    withWindow(flavor, Float16Array, rank === 0 ? LENGTH : 0, ({ win, local, getBase }) => {
      const oldValues = [];
      withPassiveEpoch(win, () => {
        world.barrier();
        for (const _ of range(ROUNDS)) {
          oldValues.push(win.fetchAndOp(1, 0, getBase(0) + CONTENDED_OFFSET, "sum"));
          win.accumulate(ones, 0, getBase(0), "sum");
          win.accumulate(ones.subarray(0, 2), 0, getBase(0), "sum", repeatedLayout);
          win.accumulate(1, 0, getBase(0) + CONTENDED_OFFSET, "sum");
        }
      });
      const allOldValues = world.gatherObject(oldValues, 0)?.flat();
      if (rank > 0) return;
      assert.equal(new Set(allOldValues).size, allOldValues.length, "two updates saw the same old value");
      const expected = new Float16Array(LENGTH).fill(ROUNDS * size);
      expected[CONTENDED_OFFSET] = 5 * ROUNDS * size;
      assertElements(local, expected, flavor);
    });
  }
});

await runScenarios();
