// Rank program for 2 ranks. Rank 0 ends with operations pending, and rank 1 starts its side of them afterwards.
// Usage: pending-operations.ts exit|return
import assert from "node:assert/strict";
import { defineOp, isRankMain, thread, world } from "mpi4ts";
import { LARGE_LENGTH } from "../../support/data.ts";

const [SEND_TAG, THREAD_TAG, STARTED_TAG, EXITING_TAG] = [1, 2, 3, 4];
const createData = () => new Float64Array(LARGE_LENGTH).fill(world.rank === 0 ? 7 : 0);
const isExiting = process.argv[2] === "exit";

/** After `process.exit`, this thread is still blocked in its receive. */
export default function sendFromThread() {
  world.isend(createData(), 1, THREAD_TAG);
  world.sendObject("started", 0, STARTED_TAG);
  world.recvObject(1);
}

function startCollectives() {
  const add = defineOp((left, right) => right.set(right.map((value, index) => value + left[index])));
  const arrays = [createData(), createData(), createData()];
  const requests = [
    world.ibcastObject(world.rank === 0 ? createData() : undefined, 0),
    world.ibcast(arrays[0], 0),
    world.iallreduce(arrays[1], arrays[1], "sum"),
    world.iallreduce(arrays[2], arrays[2], add),
    world.ibarrier(),
    world.ibarrier(),
  ];
  return () => [requests.map((request) => request.wait())[0], ...arrays];
}

if (isRankMain) {
  const win = world.allocateWindow(Float64Array, LARGE_LENGTH);
  if (world.rank === 0) {
    win.local.fill(7);
    if (isExiting) {
      thread(import.meta.url);
      world.recvObject(0, STARTED_TAG);
    }
    world.isend(createData(), 1, SEND_TAG);
    startCollectives();
    world.sendObject("exiting", 1, EXITING_TAG);
    if (isExiting) process.exit(0);
  } else {
    world.recvObject(0, EXITING_TAG);
    const [sent, fetched] = [createData(), createData()];
    world.recv(sent, 0, SEND_TAG);
    const results = startCollectives()();
    if (isExiting) results.push(world.recvArray(Float64Array, 0, THREAD_TAG).value);
    win.lock(0);
    win.get(fetched, 0, 0);
    win.unlock(0);
    for (const array of [sent, fetched, ...results]) assert.ok(array.every((value) => value === 7));
    console.log("received");
  }
}
