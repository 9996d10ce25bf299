// Each worker reports completion by setting its flag in rank 0's window (the "board" in the output), with a
// passive-target put. Rank 0 posts no receives: it polls its local window memory.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { world } from "mpi4ts";

const { rank, size } = world;
const win = world.allocateWindow(Int32Array, rank === 0 ? size : 0);
const emptyMessage = new Uint8Array(0);

function readFlags(): string {
  using _ = win.lock(0, "shared");
  return win.local.subarray(1).join("");
}

if (rank === 0) {
  let flags = "0".repeat(size - 1);
  for (let worker = 1; worker < size; worker++) {
    // This message normally arrives long before the worker finishes. It keeps the workers in order under heavy load.
    world.send(emptyMessage, worker);
    const previousFlags = flags;
    while (flags === previousFlags) flags = readFlags();
    console.log(`board ${flags}`);
    assert.equal(flags, "1".repeat(worker).padEnd(size - 1, "0"));
  }
} else {
  // Simulate work.
  await sleep(30 * rank);
  world.recv(emptyMessage, 0);
  using _ = win.lock(0, "exclusive");
  win.put(1, 0, rank);
}
win.free();
