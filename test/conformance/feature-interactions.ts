// Interactions between features that are each tested alone in another topic.
import assert from "node:assert/strict";
import { alloc, bundle, defineOp, waitAll, world } from "mpi4ts";
import { assertElements, assertFilled, assertStatus } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds } from "../support/sequencing.ts";
import { createThreadTasks } from "../support/thread-tasks.ts";

const { rank } = world;
const { defineTask, entry } = createThreadTasks(import.meta.url);
export default entry;

scenario("sendrecv returns its own status while a collective progresses concurrently", { ranks: 2 }, () => {
  const [large, small] = [new Float64Array(10_000), new Int32Array(3)];
  if (rank === 1) sleepSeconds();
  const scan = world.iscan(new Float64Array(4166), new Float64Array(4166), "sum");
  if (rank === 0) {
    world.send(small, 1, 7);
    sleepSeconds(0.04);
    scan.wait();
    sleepSeconds();
    world.recv(large, 1, 7);
  } else {
    scan.test();
    sleepSeconds(0.06);
    assertStatus(world.sendrecv(large, 0, small, 0, 7), [0, 7, 3]);
    scan.wait();
  }
});

scenario("a bundle completes when a member completes just before the thread would sleep", { ranks: 2 }, () => {
  const slowSum = defineOp((left, right) => {
    sleepSeconds();
    for (let i = 0; i < left.length; i++) right[i] += left[i];
  });
  const result = new Float64Array(4097);
  using handle = world.scanInit(new Float64Array(4097).fill(1), result, slowSum);
  bundle([handle]).run();
  assertFilled(result, rank + 1);
});

scenario("an awaited bundle settles when a timer makes its partition ready", { ranks: 2 }, async () => {
  const data = new Float64Array(2).fill(1 - rank);
  using handle = rank ? world.precvInit(data, 1, 0) : world.psendInit(data, 1, 1);
  const keepAliveTimer = setInterval(() => {}, 1000);
  if (rank === 0) setTimeout(() => handle.ready(0), 30);
  await bundle([handle]).start();
  clearInterval(keepAliveTimer);
  assertFilled(data, 1);
});

scenario("100,000 partitioned iterations that wait before ready take linear time", { ranks: 2 }, () => {
  const data = new Int32Array(1);
  using handle = rank ? world.precvInit(data, 1, 0) : world.psendInit(data, 1, 1);
  for (let iteration = 0; iteration < 100_000; iteration++) {
    handle.start();
    if (rank === 0) {
      receiveSignal(1);
      data[0] = iteration;
      handle.ready(0);
    } else {
      sendSignal(0);
    }
    handle.wait();
    assert.equal(data[0], iteration);
  }
});

scenario("a sender that makes no MPI calls does not delay another sender", { ranks: 3, needs: "shared flags" }, () => {
  const flag = world.allocateSharedWindow(Int32Array, 1);
  const buffers = range(rank === 2 ? 1 : 200).map(() => new Float64Array(40_000).fill(rank));
  const requests = buffers.map((data) => (rank === 0 ? world.irecv(data, 1) : rank === 1 && world.isend(data, 0)));
  if (rank === 1) {
    sendSignal(0);
    while (Atomics.load(flag.local, 0) === 0) sleepSeconds(0.001);
  } else if (rank === 0) {
    receiveSignal(1);
    sendSignal(2);
    assertFilled(world.recvArray(Float64Array, 2).value, 2);
    Atomics.store(flag.shared(1), 0, 1);
  } else {
    receiveSignal(0);
    world.send(buffers[0], 0);
  }
  if (rank < 2) waitAll(requests);
  flag.free();
});

const runOnThread = defineTask((handle) => handle.run());

scenario("a persistent request can be passed to a thread after its communicator has been freed", { ranks: 1 }, () => {
  const [comm, received] = [world.dup(), new Int32Array(1)];
  using handle = comm.sendInit(alloc(Int32Array, 1).fill(5), 0);
  const receive = comm.irecv(received);
  comm.free();
  waitAll([runOnThread(handle), receive]);
  assertElements(received, [5]);
});

await runScenarios();
