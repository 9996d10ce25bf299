// Atomic RMA operations: accumulate, getAccumulate, fetchAndOp and compareAndSwap.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { assertElements, assertFilled } from "../support/assertions.ts";
import {
  ARITHMETIC_TYPES,
  FLOAT_TYPES,
  getBoundaryLengths,
  INTEGER_TYPES,
  isFloatType,
  range,
  toScalar,
} from "../support/data.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { getSupportedOps, Reduction } from "../support/reduction-model.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";

const { rank, size } = world;
const peer = 1 - rank;

// Each form applies `data` at `index` on the peer. The fetching forms store the previous elements in `old`.
const FORMS = {
  accumulate: (win, data, _, index, op) => win.accumulate(data, peer, index, op),
  raccumulate: (win, data, _, index, op) => win.raccumulate(data, peer, index, op).wait(),
  "accumulate of a scalar": (win, data, _, index, op) => {
    for (const [i, value] of data.entries()) win.accumulate(value, peer, index + i, op);
  },
  getAccumulate: (win, data, old, index, op) => win.getAccumulate(op === "noop" ? null : data, old, peer, index, op),
  rgetAccumulate: (win, data, old, index, op) => win.rgetAccumulate(data, old, peer, index, op).wait(),
  fetchAndOp: (win, data, old, index, op) =>
    old.set(data.map((value, i) => win.fetchAndOp(value, peer, index + i, op))),
};
const FETCHING_FORMS = ["getAccumulate", "rgetAccumulate", "fetchAndOp"];

function checkUpdate({ win, local, getBase }, { form, op, length, random }) {
  const type = local.constructor;
  const model = new Reduction(op, type);
  const drawBufferOptions = () => ({ memory: random.pick(["non-shared", "alloc"]), margin: random.nextInt(2) });
  const [data, old] = range(2).map(() => new GuardedBuffer(type, length, drawBufferOptions()));
  local.set(model.getOperand(form, 0, length), 1);
  const expected = local.slice(0, length + 2);
  expected.set(model.getResult(form, 2, length), 1);
  data.write(model.getOperand(form, 1, length));
  if (FETCHING_FORMS.includes(form)) old.expect(model.getOperand(form, 0, length));

  withPassiveEpoch(win, () => FORMS[form](win, data.data, old.data, getBase(peer) + 1, op));
  assertElements(local.subarray(0, length + 2), expected, `${form} with ${op} on a ${type.name}`);
  for (const buffer of [data, old]) buffer.verify(`${form} with ${op}`).release();
}

for (const flavor of WINDOW_FLAVORS) {
  scenario(`every op on every element type, in every form (${flavor})`, { ranks: 2 }, () => {
    const random = new Random(flavor);
    for (const type of ARITHMETIC_TYPES) {
      withWindow(flavor, type, 69, (window) => {
        for (const op of [...getSupportedOps(type), "replace", "noop"]) {
          for (const form of op === "noop" ? FETCHING_FORMS : Object.keys(FORMS)) {
            checkUpdate(window, { form, op, length: random.pick([1, 3, 67]), random });
          }
        }
      });
    }
  });

  scenario(`accumulates of every size (${flavor})`, { ranks: 2 }, () => {
    const random = new Random(flavor);
    const lengths = getBoundaryLengths(Float64Array);
    withWindow(flavor, Float64Array, lengths.at(-1) + 2, (window) => {
      for (const length of lengths) {
        checkUpdate(window, { form: random.pick(["accumulate", "getAccumulate"]), op: "sum", length, random });
      }
    });
  });

  scenario(`fetchAndOp, compareAndSwap and long accumulates lose no update (${flavor})`, { ranks: 4 }, () => {
    for (const type of [Int16Array, Int32Array, BigUint64Array, Float64Array]) {
      withWindow(flavor, type, rank === 0 ? 600 : 0, (window) => runContendedUpdates(window, type));
    }
  });
}

function runContendedUpdates({ win, local, getBase }, type) {
  const [ROUNDS, CONTENDED_OFFSET] = [1500, 301];
  const one = toScalar(type, 1);
  const ones = new type(600).fill(one);
  const contendedIndex = getBase(0) + CONTENDED_OFFSET;
  const incrementWithCompareAndSwap = () => {
    let [expectedValue, old] = [undefined, toScalar(type, 0)];
    while (old !== expectedValue) [expectedValue, old] = [old, win.compareAndSwap(old, old + one, 0, contendedIndex)];
    return old;
  };
  const oldValues = [];
  withPassiveEpoch(win, () => {
    for (const _ of range(ROUNDS)) {
      oldValues.push(win.fetchAndOp(one, 0, contendedIndex, "sum"));
      win.accumulate(ones, 0, getBase(0), "sum");
      oldValues.push(isFloatType(type) ? win.fetchAndOp(one, 0, contendedIndex, "sum") : incrementWithCompareAndSwap());
      win.accumulate(one, 0, contendedIndex, "sum");
    }
  });
  const all = world.gatherObject(oldValues, 0)?.flat();
  if (rank > 0) return;
  assert.equal(new Set(all).size, all.length, "two updates saw the same old value");
  const expected = new type(600).fill(toScalar(type, ROUNDS * size));
  expected[CONTENDED_OFFSET] = toScalar(type, 4 * ROUNDS * size);
  assertElements(local, expected);
}

scenario("concurrent updates of adjacent bytes do not interfere", { ranks: 4 }, () => {
  const win = world.allocateWindow(Uint8Array, size);
  withPassiveEpoch(win, () => {
    for (const i of range(20_000)) assert.equal(win.fetchAndOp(1, 0, rank, "sum"), i % 256);
  });
  assertFilled(win.local, rank === 0 ? 20_000 % 256 : 0);
  win.free();
});

scenario("one origin's accumulates apply in order", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, 1);
  withPassiveEpoch(win, () => {
    win.accumulate(3, peer, 0, "replace");
    win.accumulate(5, peer, 0, "prod");
    win.accumulate(Int32Array.of(2), peer, 0, "sum");
    assert.equal(win.fetchAndOp(0, peer, 0, "noop"), 17);
  });
  win.free();
});

scenario("compareAndSwap on the last element swaps only on a match", { ranks: 2 }, () => {
  for (const type of INTEGER_TYPES) {
    // Every bit is set in `allOnes`, so a value with the wrong sign extension would not match.
    const [allOnes, seven, nine] = [-1, 7, 9].map((n) => new (type as Int8ArrayConstructor)([toScalar(type, n)])[0]);
    withWindow("allocated", type, 3, ({ win, local }) => {
      local.fill(allOnes);
      withPassiveEpoch(win, () => assert.equal(win.compareAndSwap(seven, nine, peer, 2), allOnes));
      assertFilled(local, allOnes);
      withPassiveEpoch(win, () => assert.equal(win.compareAndSwap(allOnes, nine, peer, 2), allOnes));
      assertElements(local, [allOnes, allOnes, nine]);
    });
  }
});

scenario("a counter increments past 2^31 and 2^53", { ranks: 2 }, () => {
  for (const start of [
    Uint32Array.of(2 ** 31 - 2),
    BigInt64Array.of(2n ** 31n - 2n),
    BigInt64Array.of(2n ** 53n - 2n),
  ]) {
    const type = start.constructor;
    withWindow("allocated", type, 1, ({ win, local }) => {
      local.set(start);
      withPassiveEpoch(win, () => {
        for (const i of range(5)) {
          assert.equal(BigInt(win.fetchAndOp(toScalar(type, 1), peer, 0, "sum")), BigInt(start[0]) + BigInt(i));
        }
      });
    });
  }
});

scenario("min and max propagate NaN at every length", { ranks: 2, needs: "NaN in min and max" }, () => {
  for (const type of FLOAT_TYPES) {
    for (const length of [...range(18), 1025]) {
      withWindow("allocated", type, length, ({ win, local }) => {
        for (const op of ["min", "max"]) {
          local.set(range(length).map((i) => (i % 2 ? NaN : 1)));
          const data = new type(range(length).map((i) => (i % 2 ? 1 : NaN)));
          withPassiveEpoch(win, () => win.accumulate(data, peer, 0, op));
          assertFilled(local, NaN, op);
        }
      });
    }
  }
});

scenario("getAccumulate may fetch into the memory of its operands", { ranks: 2 }, () => {
  for (const length of [1, 4, 5000]) {
    for (const shift of [0, 1]) {
      withWindow("allocated", Float64Array, length, ({ win, local }) => {
        local.fill(-1);
        const sharedBuffer = Float64Array.from(range(length + shift));
        const into = sharedBuffer.subarray(shift);
        withPassiveEpoch(win, () => win.getAccumulate(sharedBuffer.subarray(0, length), into, peer, 0, "sum"));
        assertFilled(into, -1, "old values");
        assertElements(
          local,
          Float64Array.from(range(length), (i) => i - 1),
          "sums",
        );
      });
    }
  }
});

await runScenarios();
