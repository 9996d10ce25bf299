// Rank program that reaches each limit on counts and sizes in docs/limits.md.
import assert from "node:assert/strict";
import { totalmem } from "node:os";
import { alloc, waitAll, world } from "mpi4ts";
import { assertElements, assertFails } from "../../../support/assertions.ts";
import { range } from "../../../support/data.ts";
import { runScenarios, scenario } from "../../../support/scenario.ts";
import { withPassiveEpoch } from "../../../support/windows.ts";
import { createUsedWindows, getPeakControlBytes, runAlltoalls } from "../support/large-job.ts";

const { rank, size } = world;
const peer = 1 - rank;

scenario("an all-to-all takes control memory in proportion to the ranks", { ranks: 72 }, () => {
  const bytesBefore = getPeakControlBytes();
  runAlltoalls([8, 3000], 2);
  const bytesPerRank = (getPeakControlBytes() - bytesBefore) / size;
  assert.ok(bytesPerRank < 64 << 10, `${bytesPerRank} bytes per rank`);
  assert.deepEqual(world.allgatherObject(rank), range(size));
});

scenario("a window takes control memory in proportion to the peers that it uses", { ranks: 72 }, () => {
  // The first window also creates the channels to the neighbors.
  createUsedWindows(1)[0].free();
  const bytesBefore = getPeakControlBytes();
  const windows = createUsedWindows(4);
  const bytesPerWindow = (getPeakControlBytes() - bytesBefore) / size / windows.length;
  assert.ok(bytesPerWindow < 16 << 10, `${bytesPerWindow} bytes per rank and window`);
  for (const win of windows) win.free();
});

scenario("every rank of a large job can post to, lock and notify one rank", { ranks: 72 }, () => {
  const win = world.allocateWindow(Int32Array, size);
  if (rank === 0) win.post(range(size));
  win.start([0]);
  win.put(Int32Array.of(rank), 0, rank);
  win.complete();
  if (rank === 0) win.wait();
  world.barrier();
  win.lock(0, "shared");
  win.accumulateNotify(Int32Array.of(rank), 0, rank, "sum");
  win.unlock(0);
  if (rank === 0) {
    for (const origin of range(size)) win.waitNotify(origin);
    assertElements(
      win.local,
      range(size).map((index) => 2 * index),
    );
  }
  win.free();
});

scenario("messages keep their order when their sender gets a channel in a large job", { ranks: 72 }, () => {
  const [message, messageCount] = [new Int32Array(1), 4];
  for (const index of range(messageCount)) world.send(message.fill(index), 0);
  world.barrier();
  const receivedCounts = new Int32Array(size);
  for (let remaining = rank === 0 ? messageCount * size : 0; remaining > 0; remaining--) {
    const { source } = world.recv(message);
    assert.equal(message[0], receivedCounts[source]++);
  }
});

scenario("the maximum tag is 2^31 - 1", { ranks: 2 }, () => {
  const [data, maxTag] = [new Int8Array(1), 2 ** 31 - 1];
  assert.equal(world.sendrecv(data, peer, data, peer, maxTag).tag, maxTag);
  assertFails("ERR_TAG", () => world.send(data, peer, maxTag + 1), /2147483647/);
});

scenario(
  "an allocation larger than physical memory fails, and for a window it fails on every rank",
  { ranks: 2 },
  () => {
    assertFails("ERR_NO_MEM", () => alloc(Float64Array, totalmem()), /of the machine's/);
    assertFails("ERR_NO_MEM", () => world.allocateWindow(Float64Array, rank * totalmem()));
    assertFails("ERR_NO_MEM", () => world.allocateSharedWindow(Float64Array, rank * totalmem()));
    assertFails("ERR_ARG", () => alloc(Int8Array, 2 ** 53));
  },
);

scenario("a window has up to 65,536 counters", { ranks: 2 }, () => {
  const counters = 2 ** 16;
  const win = world.allocateWindow(Int8Array, 0, { counters });
  withPassiveEpoch(win, () => win.notify(peer, counters - 1));
  assert.ok(win.testNotify(counters - 1));
  assertFails("ERR_ARG", () => win.testNotify(0, 2 ** 31), /2147483647/);
  win.free();
  assertFails("ERR_ARG", () => world.allocateWindow(Int8Array, 0, { counters: counters + 1 }), /65536/);
});

scenario("a message has up to 2^20 partitions", { ranks: 2 }, () => {
  const maxPartitions = 2 ** 20;
  const data = new Int8Array(maxPartitions).fill(rank === 0 ? 7 : 0);
  const request = rank === 0 ? world.psendInit(data, maxPartitions, 1) : world.precvInit(data, 1, 0);
  request.start();
  for (let i = 0; rank === 0 && i < maxPartitions; i++) request.ready(i);
  request.wait();
  request.free();
  assertElements(data, new Int8Array(maxPartitions).fill(7));
  assertFails("ERR_COUNT", () => world.psendInit(new Int8Array(maxPartitions + 1), maxPartitions + 1, peer), /1048576/);
});

scenario("50,000 communicators can exist at once", { ranks: 2 }, () => {
  const comms = range(50_000).map(() => world.dup());
  for (const [i, comm] of comms.entries()) assert.equal(comm.allreduce(i, "sum"), 2 * i);
  for (const comm of comms) comm.free();
});

scenario("10,000 windows can exist at once", { ranks: 2 }, () => {
  const windows = range(10_000).map(() => world.allocateWindow(Int32Array, 1));
  for (const [i, win] of windows.entries()) withPassiveEpoch(win, () => win.put(i, peer, 0));
  for (const [i, win] of windows.entries()) assert.equal(win.local[0], i);
  for (const win of windows) win.free();
});

scenario("200,000 sends and 200,000 receives can be pending at once", { ranks: 2 }, () => {
  const count = 200_000;
  const [sent, received] = [Int32Array.from(range(count)), new Int32Array(count)];
  const sends = range(count).map((i) => world.issend(sent.subarray(i, i + 1), peer, i));
  waitAll([...sends, ...range(count).map((i) => world.irecv(received.subarray(i, i + 1), peer, i))]);
  assertElements(received, sent);
});

await runScenarios();
