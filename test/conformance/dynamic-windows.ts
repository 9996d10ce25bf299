// Attaching and detaching the memory of dynamic windows. The topics windows, atomics, active-target and notify also run
// on a dynamic window with one attached array.
import assert from "node:assert/strict";
import { alloc, free, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";
import { withPassiveEpoch } from "../support/windows.ts";

const { rank } = world;
const peer = 1 - rank;
const INVALID_ATTACHMENT_CODES = ["ERR_RMA_ATTACH", "ERR_BUFFER", "ERR_ARG"];

const exchangeWithPeer = (value) => world.allgatherObject(value)[peer];

scenario("many arrays can be attached at once, and remain accessible when others are detached", { ranks: 2 }, () => {
  const win = world.createDynamicWindow(Float64Array);
  const arrays = range(24).map((i) => (i % 3 ? alloc(Float64Array, 4) : new Float64Array(new SharedArrayBuffer(32))));
  const bases = exchangeWithPeer(arrays.map((array) => win.attach(array)));
  const attachedIndices = range(24).filter((i) => i % 2 === 0);
  for (const i of attachedIndices) win.detach(arrays[i + 1]);
  withPassiveEpoch(win, () => {
    for (const i of attachedIndices) win.put(Float64Array.of(i, -1), peer, bases[i] + 2);
  });
  for (const [i, array] of arrays.entries()) assertElements(array, i % 2 ? [0, 0, 0, 0] : [0, 0, i, -1]);
  win.free();
  for (const i of range(24)) if (i % 3) free(arrays[i]);
});

scenario("attach and detach are local, and work inside another rank's epoch", { ranks: 2 }, () => {
  const win = world.createDynamicWindow(Int32Array);
  withPassiveEpoch(win, () => {
    for (const round of range(200)) {
      if (rank === 0) {
        assert.equal(win.fetchAndOp(1, 1, world.recvObject<number>(1).value + round, "sum"), round);
        win.flush(1);
        sendSignal(1);
        continue;
      }
      const array = alloc(Int32Array, round + 1).fill(round);
      world.sendObject(win.attach(array), 0);
      receiveSignal(0);
      win.detach(array);
      assert.equal(array[round], round + 1);
      free(array);
    }
  });
  win.free();
});

scenario("memory that is detached, or was never attached, is ERR_RMA_RANGE", { ranks: 2 }, () => {
  const win = world.createDynamicWindow(Int32Array);
  const allocation = alloc(Int32Array, 8);
  const part = allocation.subarray(2, 6);
  withPassiveEpoch(win, () => assertFails("ERR_RMA_RANGE", () => win.put(1, peer, 0)));
  const base = exchangeWithPeer(win.attach(part));
  withPassiveEpoch(win, () => {
    win.put(0, peer, base + 3);
    assertFails("ERR_RMA_RANGE", () => win.put(1, peer, base - 1));
    assertFails("ERR_RMA_RANGE", () => win.put(Int32Array.of(1, 1), peer, base + 3));
  });
  win.detach(part);
  withPassiveEpoch(win, () => {
    assertFails("ERR_RMA_RANGE", () => win.put(1, peer, base + 3));
    assertFails("ERR_RMA_RANGE", () => win.get(new Int32Array(1), peer, base));
    assertFails("ERR_RMA_RANGE", () => win.fetchAndOp(1, peer, base, "sum"));
  });
  assertFilled(allocation, 0);
  win.free();
  free(allocation);
});

scenario("attach and detach reject invalid memory", { ranks: 2 }, () => {
  const win = world.createDynamicWindow(Int32Array);
  const [ints, floats] = [alloc(Int32Array, 4), alloc(Float32Array, 4)];
  assertFails("ERR_BUFFER", () => win.attach(new Int32Array(4)));
  assertFails("ERR_TYPE", () => win.attach(floats as never));
  assertFails(INVALID_ATTACHMENT_CODES, () => win.detach(ints));
  win.free();
  for (const array of [ints, floats]) free(array);
});

// MPI forbids overlapping attachments, so a program that relied on them with threads would be wrong on a cluster.
scenario("memory that overlaps attached memory is rejected", { ranks: 2 }, () => {
  const win = world.createDynamicWindow(Int32Array);
  const array = alloc(Int32Array, 4);
  win.attach(array);
  assertFails(INVALID_ATTACHMENT_CODES, () => win.attach(array.subarray(1)));
  win.free();
  free(array);
});

await runScenarios();
