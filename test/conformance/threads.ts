// Threads within a rank: passing arguments, errors, and concurrent communication.
import assert from "node:assert/strict";
import { threadId } from "node:worker_threads";
import { alloc, commSelf, defineOp, free, isRankMain, waitAll, waitAny, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { LARGE_LENGTH, range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { sleepSeconds, spinUntil } from "../support/sequencing.ts";
import { createThreadTasks } from "../support/thread-tasks.ts";

const { defineTask, entry } = createThreadTasks(import.meta.url);
export default entry;

const { rank, size } = world;
const peer = 1 - rank;

const echo = defineTask((value) => value);
const receiveOnThread = defineTask(({ comm, source, tag }) => comm.recvArray(Int32Array, source, tag).value);

// This scenario must be first, because an engine may change its matching algorithm when a rank starts its first thread.
scenario("messages and receives from before the first thread still match", { ranks: 2 }, () => {
  const received = new Int32Array(LARGE_LENGTH);
  const requests = [world.irecv(received, peer, 2), world.isend(Int32Array.of(7), peer, 1)];
  world.probe(peer, 1);
  assertElements(receiveOnThread({ comm: world, source: peer, tag: 1 }).wait(), [7]);
  world.send(new Int32Array(LARGE_LENGTH).fill(8), peer, 2);
  waitAll(requests);
  assertFilled(received, 8);
});

const describeSelf = defineTask(async () => {
  await new Promise((resolve) => setTimeout(resolve, 1));
  return { rank: world.rank, size: world.size, isRankMain, threadId };
});

scenario("a thread belongs to its rank, and its result is awaited", { ranks: 2 }, async () => {
  const { threadId: id, ...description } = await describeSelf();
  assert.deepEqual(description, { rank, size, isRankMain: false });
  assert.notEqual(id, threadId);
  const value = { list: [1n, -0], map: new Map([["a", Int8Array.of(1)]]) };
  assert.deepEqual(echo(value).wait(), value);
});

scenario("threads are reused", { ranks: 2 }, () => {
  const ids = new Set(range(30).map(() => describeSelf().wait().threadId));
  assert.ok(ids.size < 10, `30 sequential calls ran on ${ids.size} threads`);
});

const fillAll = defineTask(({ list, map }) => {
  for (const array of [...list, ...map.values()]) array.fill(9);
});

scenario(
  "shared arrays anywhere in arg are passed by reference, and non-shared arrays are copied",
  { ranks: 2 },
  () => {
    const [allocated, nonShared] = [alloc(Int32Array, 4), new Int32Array(2)];
    const shared = new Int16Array(new SharedArrayBuffer(6));
    fillAll({ list: [allocated.subarray(1, 3), nonShared], map: new Map([["key", shared.subarray(2)]]) }).wait();
    assertElements(allocated, [0, 9, 9, 0]);
    assertElements(shared, [0, 0, 9]);
    assertElements(nonShared, [0, 0]);
    free(allocated);
  },
);

scenario("a value that cannot be passed is rejected with its path in arg", { ranks: 2 }, () => {
  const codes = ["ERR_ARG", "ERR_BUFFER", "ERR_OP", "ERR_REQUEST"];
  const shared = alloc(Int32Array, 1);
  const userOp = defineOp(() => {});
  const handles = [world.bcastInit(new Int32Array(1), 0), world.allreduceInit(shared, shared, userOp)];
  for (const invalidValue of [() => {}, Symbol("no"), ...handles]) {
    assertFails(codes, () => echo({ jobs: [{}, { invalidValue }] }).wait(), /jobs\[1\]\.invalidValue/);
  }
  for (const handle of handles) handle.free();
  free(shared);
});

const throwRangeError = defineTask((message) => {
  throw new RangeError(message);
});
const sendToInvalidRank = defineTask(() => world.send(new Int8Array(1), world.size));

scenario("an error in a thread fails its request, and the thread pool still works", { ranks: 2 }, async () => {
  assert.throws(() => throwRangeError("waited for").wait(), { name: "RangeError", message: /waited for/ });
  await assert.rejects(async () => await throwRangeError("awaited"), { message: /awaited/, stack: /threads\.ts/ });
  assertFails("ERR_RANK", () => sendToInvalidRank().wait());
  assert.equal(echo(5).wait(), 5);
});

scenario("an error that nobody waits for ends the job", { ranks: 2, endsJob: "lost in a thread" }, () => {
  if (rank === 1) throwRangeError("lost in a thread");
});

const callNestedThread = defineTask((value) => echo(value + 1).wait() + 1);

scenario("a thread starts a thread", { ranks: 2 }, () => assert.equal(callNestedThread(1).wait(), 3));

scenario("a blocked thread does not block other threads", { ranks: 2 }, () => {
  const blocked = range(3).map((tag) => receiveOnThread({ comm: world, source: peer, tag }));
  assert.equal(echo("free").wait(), "free");
  assert.equal(world.allreduce(1, "sum"), 2);
  for (const tag of [2, 0, 1]) {
    assert.equal(blocked[tag].test(), false);
    world.barrier();
    world.send(Int32Array.of(tag), peer, tag);
    assert.equal(waitAny(blocked), tag);
    assertElements(blocked[tag].wait(), [tag]);
  }
});

const exchangeMessages = defineTask(({ comm, tag }) => {
  for (const iteration of range(400)) {
    const length = iteration % 100 === 0 ? 200_000 : iteration;
    const received = new Int32Array(length);
    comm.sendrecv(new Int32Array(length).fill(1000 * iteration + tag), peer, received, peer, tag);
    assertFilled(received, 1000 * iteration + tag);
  }
});

scenario("threads send and receive at once on one communicator", { ranks: 2 }, () => {
  const comm = world.dup();
  waitAll(range(3).map((tag) => exchangeMessages({ comm, tag })));
  comm.free();
});

const receiveUntilEmpty = defineTask(() => {
  const receivedValues = [];
  for (let { value } = world.recvArray(Int32Array); value.length > 0; { value } = world.recvArray(Int32Array)) {
    assertFilled(value, value[0]);
    assert.equal(value.length, 1 + ((value[0] * 37) % 3000));
    receivedValues.push(value[0]);
  }
  return receivedValues;
});

scenario("threads that race with wildcard receives receive each message exactly once", { ranks: 2 }, () => {
  const MESSAGE_COUNT = 3000;
  if (rank === 0) {
    for (const i of range(MESSAGE_COUNT)) world.send(new Int32Array(1 + ((i * 37) % 3000)).fill(i), 1);
    for (const _ of range(3)) world.send(new Int32Array(0), 1);
    return;
  }
  const consumers = range(3).map(() => receiveUntilEmpty());
  const valuesByThread = consumers.map((request) => request.wait());
  for (const values of valuesByThread) assertElements(Int32Array.from(values).sort(), values);
  assertElements(Int32Array.from(valuesByThread.flat()).sort(), range(MESSAGE_COUNT));
});

const sendFromThread = defineTask((value) => world.send(Int32Array.of(value), 1));

scenario("sends from threads that ran one after another arrive in that order", { ranks: 2 }, () => {
  if (rank === 1) {
    // The sleep lets the messages accumulate in the unexpected queue, if the engine sends them eagerly.
    sleepSeconds();
    for (const value of range(20)) assertElements(world.recvArray(Int32Array, 0).value, [value]);
    return;
  }
  for (const value of range(20)) {
    if (value % 2) sendFromThread(value).wait();
    else world.send(Int32Array.of(value), 1);
  }
});

const sumRanks = defineTask((comm) => comm.allreduce(comm.rank + 1, "sum"));

scenario("a thread's collective matches another rank's main thread", { ranks: 2 }, () => {
  const grid = world.cartesian([2]);
  for (const comm of [world, grid]) {
    for (const threadedRank of [0, 1, 0]) {
      assert.equal(rank === threadedRank ? sumRanks(comm).wait() : comm.allreduce(rank + 1, "sum"), 3);
    }
  }
  grid.free();
});

const runHandles = defineTask((handles) => waitAll(handles.map((handle) => handle.start())));

scenario("persistent requests move between threads from iteration to iteration", { ranks: 2 }, () => {
  const [contribution, received, total] = range(3).map(() => alloc(Int32Array, 1));
  const handles = [
    world.recvInit(received, peer),
    world.sendInit(contribution, peer),
    world.allreduceInit(contribution, total, "sum"),
  ];
  for (const iteration of range(12)) {
    contribution[0] = iteration + rank;
    if ((iteration >> rank) % 2) runHandles(handles).wait();
    else waitAll(handles.map((handle) => handle.start()));
    assert.deepEqual([received[0], total[0]], [iteration + peer, 2 * iteration + 1]);
  }
  for (const handle of handles) handle.free();
  for (const array of [contribution, received, total]) free(array);
});

const setFlagAfterBarrier = defineTask((flag) => {
  world.barrier();
  Atomics.store(flag, 0, 1);
});

scenario("a thread communicates while the main thread makes no MPI calls", { ranks: 2 }, () => {
  const flag = alloc(Int32Array, 1);
  const request = setFlagAfterBarrier(flag);
  spinUntil(() => Atomics.load(flag, 0) === 1);
  request.wait();
  free(flag);
});

const throwWithoutSending = defineTask(() => {
  throw new Error("oops");
});

scenario("an error ends a job that waits for the thread's message", { ranks: 2, endsJob: "oops" }, () => {
  if (rank === 1) throwWithoutSending();
  world.recv(new Int8Array(1));
});

const fillPartition = defineTask(({ handle, data, partition }) => {
  data.fill(partition + 1, 5000 * partition, 5000 * (partition + 1));
  handle.ready(partition);
});

scenario("several threads mark the partitions of one send ready", { ranks: 2 }, () => {
  const data = alloc(Int32Array, 15_000);
  const handle = rank ? world.precvInit(data, 3, 0) : world.psendInit(data, 3, 1);
  for (let iteration = 0; iteration < 3; iteration++) {
    data.fill(0);
    handle.start();
    if (rank === 0) waitAll(range(3).map((partition) => fillPartition({ handle, data, partition })));
    handle.wait();
    assertElements(
      data,
      range(15_000).map((i) => 1 + Math.floor(i / 5000)),
    );
  }
  handle.free();
});

scenario("a shared array that a thread returns still aliases the original", { ranks: 2 }, () => {
  const array = new Int32Array(new SharedArrayBuffer(4 * LARGE_LENGTH)).fill(rank + 1);
  const returned = echo(array).wait();
  world.sendrecv(returned, 1 - rank, array, 1 - rank);
  assertFilled(array, 2 - rank);
  world.allreduce(returned, array, "sum");
  assertFilled(array, 3);
  assertFails("ERR_BUFFER", () => world.allreduce(returned.subarray(1), array.subarray(0, -1), "sum"));
});

const duplicateOnThread = defineTask(({ comm, hasStarted }) => {
  Atomics.store(hasStarted, 0, 1);
  comm.dup().free();
});

for (const method of ["a thread", "dupLocal"]) {
  scenario(
    `a duplication by ${method} that waits for a late rank does not block another duplication`,
    { ranks: 2 },
    () => {
      using older = world.dup();
      using newer = world.dup();
      const hasStarted = new Int32Array(new SharedArrayBuffer(4));
      if (rank === 1) newer.dup().free();
      const pending = method === "dupLocal" ? older.dupLocal() : duplicateOnThread({ comm: older, hasStarted });
      if (rank === 0) {
        // On Open MPI, dupLocal starts an internal thread, whose progress this scenario cannot observe.
        if (method === "dupLocal") sleepSeconds(0.5);
        else {
          spinUntil(() => Atomics.load(hasStarted, 0) === 1);
          sleepSeconds();
        }
        newer.dup().free();
      }
      if (method === "a thread") return pending.wait();
      assert.equal(pending.allreduce(1, "sum"), 2);
      pending.free();
    },
  );
}

const duplicateUntilStopped = defineTask(({ comm, flags }) => {
  while (comm.allreduce(Atomics.load(flags, 0), "min") === 0) {
    comm.dup().free();
    Atomics.store(flags, 1, 1);
  }
});

scenario("a communicator of one rank is duplicated while a thread duplicates another", { ranks: 2 }, () => {
  // MPICH allocates its first 64 context IDs through a fast path, which this scenario must avoid.
  const comms = range(70).map(() => world.dup());
  const flags = alloc(Int32Array, 2);
  const request = duplicateUntilStopped({ comm: comms[0], flags });
  spinUntil(() => Atomics.load(flags, 1) === 1);
  for (let iteration = 0; iteration < 100; iteration++) {
    using selfCopy = commSelf.dupLocal();
    assert.equal(selfCopy.allreduce(iteration, "sum"), iteration);
  }
  Atomics.store(flags, 0, 1);
  request.wait();
  for (const comm of comms) comm.free();
});

await runScenarios();
