// Runs each type of call with a count above INT_MAX, on 2 ranks. Needs about 7 GiB of memory.
import assert from "node:assert/strict";
import { world } from "mpi4ts";

const LENGTH = 2 ** 31 + 8;
const SAMPLE_INDICES = [0, 2 ** 30, 2 ** 31, LENGTH - 1];
const { rank } = world;
const data = new Uint8Array(LENGTH);

function writeSamples(value) {
  for (const index of SAMPLE_INDICES) data[index] = value;
}

function assertSamples(array, value) {
  for (const index of SAMPLE_INDICES) assert.equal(array[index], value, `element ${index}`);
}

if (rank === 0) {
  writeSamples(1);
  world.send(data, 1);
} else {
  assert.equal(world.recv(data).count, LENGTH);
}
assertSamples(data, 1);

if (rank === 1) writeSamples(2);
world.bcast(data, 1);
assertSamples(data, 2);

if (rank === 1) writeSamples(3);
world.gather(rank === 1 ? data : new Uint8Array(0), { data, counts: [0, LENGTH] }, 0);
assertSamples(data, 3);

world.reduce(data, data, "sum", 0);
assertSamples(data, rank === 0 ? 6 : 3);

const win = world.allocateWindow(Uint8Array, rank === 1 ? LENGTH : 0);
win.fence();
if (rank === 0) win.put(data, 1, 0);
win.fence();
if (rank === 1) assertSamples(win.local, 6);
win.free();
