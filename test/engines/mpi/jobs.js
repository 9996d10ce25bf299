// Small rank programs for the mpi engine, selected by name in the arguments. Several names run in order in one job.
// They run under the mpi4ts command and under plain `node`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { abort, defineOp, engine, isRankMain, thread, world } from "mpi4ts";

const { rank, size } = world;
const message = new Int32Array(1);

const LARGE_LENGTH = 1 << 22;
let pendingReceive;

/** The thread entry point. `leavePending` names the requests to leave incomplete. Throws if `local` is undefined. */
export default function runOnThread({ local, leavePending }) {
  if (leavePending === "receives") {
    [pendingReceive] = [1, 2].map((tag) => world.irecv(message, 1 - rank, tag));
    return;
  }
  if (leavePending === "nothing") return pendingReceive.wait().count;
  if (leavePending === "send") world.isend(new Float64Array(LARGE_LENGTH).fill(7), 1);
  if (local === undefined) throw new Error("error in a thread");
  local[0] = 7;
}

/** Calls `fail` on rank 1 while the other ranks block in a receive from rank 1. */
function failOnRankOne(fail) {
  world.barrier();
  if (rank === 1) fail();
  world.recv(message, 1);
}

const jobs = {
  printHello: () => console.log(`rank ${rank} of ${size} on ${engine}, sum ${world.allreduce(rank + 1, "sum")}`),
  throwOnRank: () => failOnRankOne(() => world.send(message, 99)),
  throwOnThread: () => failOnRankOne(() => thread(import.meta.url, {}).wait()),
  abortJob: () => failOnRankOne(() => abort(7, "no more input")),
  exitRank: () => failOnRankOne(() => process.exit(5)),
  killRank() {
    world.createDynamicWindow(Int32Array);
    failOnRankOne(() => process.kill(process.pid, "SIGKILL"));
  },

  async leaveHandlesOpen() {
    const win = world.allocateWindow(Int32Array, 1);
    world.dup().irecv(message);
    if (rank === 1) return;
    // After this delay, rank 1's program has returned, and its window must still be accessible.
    await sleep(200);
    win.lock(1);
    win.fetchAndOp(3, 1, 0, "sum");
    console.log(`found ${win.fetchAndOp(0, 1, 0, "sum")}`);
  },

  spawnChild() {
    if (rank === 0) process.stdout.write(execFileSync(process.execPath, [process.argv[1], "printHello"]));
  },

  shareWindowWithThread() {
    const win = world.allocateWindow(Int32Array, 1);
    const { local } = win;
    const view = local.subarray(0);
    thread(import.meta.url, { local }).wait();
    assert.equal(local[0], 7);
    win.free();
    assert.equal(view[0], undefined);
  },

  /** Rank 1 needs rank 0 to apply the op while rank 0 is inside the library's barrier. */
  reduceDuringBarrier() {
    const add = defineOp((left, right) => right.set(right.map((value, index) => value + left[index])));
    const values = new Int32Array(100_000).fill(rank + 1);
    const request = world.iallreduce(values, values, add);
    if (rank === 1) request.wait();
    world.barrier();
    request.wait();
    assert.equal(values.at(-1), 3);
  },

  /** The unlock must return while the target computes: the target spins until it sees the second epoch's put. */
  putToComputingTarget() {
    const win = world.allocateWindow(Int32Array, 2);
    if (rank === 1) while (Atomics.load(win.local, 1) === 0);
    for (const index of rank === 0 ? [0, 1] : []) {
      win.lock(1);
      win.put(1, 1, index);
      win.unlock(1);
    }
    if (rank === 1) console.log(`saw ${win.local}`);
    win.free();
  },

  /** A thread function leaves two receives pending. The next one on that thread waits for the first receive only. */
  leaveReceivesOnThread() {
    thread(import.meta.url, { leavePending: "receives" }).wait();
    world.send(message, 1 - rank, 1);
    assert.equal(thread(import.meta.url, { leavePending: "nothing" }).wait(), 1);
  },

  async leaveSendOnFailedThread() {
    if (rank === 0)
      return assert.throws(() => thread(import.meta.url, { leavePending: "send" }).wait(), /error in a thread/);
    await sleep(700);
    const data = new Float64Array(LARGE_LENGTH);
    world.recv(data, 0);
    console.log(`got ${data.at(-1)}`);
  },

  /** Rank 0 blocks in an unrelated wait, so it never observes the error of its thread. */
  throwOnUnawaitedThread() {
    if (rank === 0) thread(import.meta.url, {});
    world.irecv(message).wait();
  },

  /** The root never waits for its ibcast, and its program returns before rank 1 calls ibcast. */
  async broadcastWithoutRootWait() {
    const data = new Float64Array(1 << 22).fill(rank ? 0 : 7);
    if (rank === 1) await sleep(300);
    const request = world.ibcast(data, 0);
    if (rank === 1) console.log(`got ${(await request) ?? data.at(-1)}`);
  },

  async readStdin() {
    let byteCount = 0;
    for await (const chunk of rank === 1 ? process.stdin : []) byteCount += chunk.length;
    if (rank === 1) console.log(`read ${byteCount}`);
  },

  /** Rank 1 exits while rank 0, with which it communicated, is still blocked in an MPI call. */
  exitEarly() {
    if (rank < 2) world.sendrecv(message, 1 - rank, message, 1 - rank);
    if (rank === 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    if (rank !== 1) world.sendrecv(message, 2 - rank, message, 2 - rank);
  },

  printNodeSize() {
    const nodeComm = world.splitShared();
    if (rank === 0) console.log(`${nodeComm.size} of ${size} on this node`);
  },
};

if (isRankMain) {
  for (const name of process.argv.slice(2)) await jobs[name]();
}
