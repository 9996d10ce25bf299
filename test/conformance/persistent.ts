// Persistent requests, point-to-point and collective, and bundles of them.
import assert from "node:assert/strict";
import { bundle, startAll, waitAll, waitAny, waitSome, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled, assertStatus } from "../support/assertions.ts";
import { createPattern, LARGE_LENGTH, range } from "../support/data.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;
const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];
const rankSum = (size * (size - 1)) / 2;

scenario("a send and a receive restart with new contents", { ranks: [2, 4] }, async () => {
  for (const memory of ["non-shared", "alloc"]) {
    for (const length of [0, 2, 3000, LARGE_LENGTH]) {
      const [source, into] = range(2).map(() => new GuardedBuffer(Float64Array, length, { memory }));
      const [sender, receiver] = [world.sendInit(source.data, right, 6), world.recvInit(into.data, left)];
      const completionMethods = [(request) => request.wait(), () => receiver.wait(), (request) => request];
      for (const [iteration, complete] of completionMethods.entries()) {
        source.write(createPattern(Float64Array, length, rank, iteration));
        const request = receiver.start();
        sender.run();
        assertStatus(await complete(request), [left, 6, length]);
        into.expect(createPattern(Float64Array, length, left, iteration)).verify();
      }
      for (const handle of [sender, receiver]) handle.free();
      for (const buffer of [source, into]) buffer.release();
    }
  }
});

scenario("persistent requests match plain sends and receives", { ranks: 2 }, () => {
  const data = new Int32Array(1);
  if (rank === 0) {
    using sender = world.sendInit(data.fill(1), 1);
    sender.run();
    world.send(data.fill(2), 1, 3);
  } else {
    assertElements(world.recvArray(Int32Array, 0, 0).value, [1]);
    using receiver = world.recvInit(data);
    assertStatus(receiver.run(), [0, 3, 1]);
    assertElements(data, [2]);
  }
});

scenario("a persistent request that was never started is inactive, and is not a thenable", { ranks: 2 }, async () => {
  const handles = [world.recvInit(new Int8Array(1)), world.sendInit(new Int8Array(1), right), world.barrierInit()];
  assert.deepEqual([waitAny(handles), waitSome(handles)], [-1, []]);
  waitAll(handles);
  for (const handle of handles) {
    handle.wait();
    assert.equal(handle.test(), true);
    assert.equal(await Promise.resolve(handle), handle);
    handle.free();
  }
});

scenario("waitAny reports a persistent request once per activation", { ranks: 2 }, () => {
  const handles = [
    world.recvInit(new Int8Array(1), left),
    world.sendInit(new Int8Array(1), right),
    world.barrierInit(),
  ];
  for (const _ of range(3)) {
    startAll(handles);
    assert.deepEqual(handles.map(() => waitAny(handles)).sort(), [0, 1, 2]);
    assert.equal(waitAny(handles), -1);
  }
  for (const handle of handles) handle.free();
});

scenario("a bundle runs messages and collectives as one request", { ranks: [2, 4] }, async () => {
  const [contribution, received, total] = range(3).map(() => new Int32Array(1));
  const all = bundle([
    world.recvInit(received, left),
    world.sendInit(contribution, right),
    world.allreduceInit(contribution, total, "sum"),
  ]);
  const poll = () => {
    all.start();
    spinUntil(() => all.test());
    all.wait();
  };
  for (const [iteration, run] of [() => all.run(), () => all.start().wait(), () => all.start(), poll].entries()) {
    contribution[0] = rank + iteration;
    await run();
    assert.deepEqual([received[0], total[0]], [left + iteration, rankSum + size * iteration]);
  }
  all.free();
  bundle([]).run();
});

scenario("the send buffer is read at start, also on the root", { ranks: [2, 4] }, () => {
  const [contribution, all] = [Int32Array.of(-1), new Int32Array(size)];
  const handle = world.gatherInit(contribution, rank === 1 ? all : null, 1);
  contribution[0] = rank;
  handle.start().wait();
  if (rank === 1) assertElements(all, range(size));
  handle.free();
});

scenario("start returns before the other ranks have started", { ranks: 2 }, () => {
  for (const length of [1, LARGE_LENGTH]) {
    const data = new Float64Array(length).fill(1);
    const handle = world.allreduceInit(data, data, "sum");
    if (rank === 1) receiveSignal(0);
    handle.start();
    if (rank === 0) {
      assert.equal(handle.test(), false);
      sendSignal(1);
    }
    handle.wait();
    assertFilled(data, 2);
    handle.free();
  }
});

scenario("two ranks start two persistent collectives in opposite orders", { ranks: 2 }, () => {
  for (const length of [1, LARGE_LENGTH]) {
    const arrays = [1, 10].map((scale) => new Float64Array(length).fill(scale * (rank + 1)));
    const handles = arrays.map((array) => world.allreduceInit(array, array, "sum"));
    startAll(rank === 0 ? handles : [handles[1], handles[0]]);
    waitAll(handles);
    assertFilled(arrays[0], 3);
    assertFilled(arrays[1], 30);
    for (const handle of handles) handle.free();
  }
});

scenario("300 persistent collectives are in flight at once, started in any order", { ranks: [2, 4] }, () => {
  const random = new Random(rank);
  const arrays = range(300).map((i) => new Int32Array(i % 50 === 0 ? 30_000 : 3));
  const handles = arrays.map((a, i) => (i % 3 ? world.allreduceInit(a, a, "sum") : world.bcastInit(a, i % size)));
  for (const iteration of range(3)) {
    for (const [i, array] of arrays.entries()) array.fill(rank + i + iteration);
    startAll(random.shuffle(handles));
    for (const handle of random.shuffle(handles)) handle.wait();
    for (const [i, array] of arrays.entries()) {
      assertFilled(array, i % 3 ? rankSum + size * (i + iteration) : (i % size) + i + iteration, `handle ${i}`);
    }
  }
  for (const handle of handles) handle.free();
});

scenario("a root that runs ahead does not overwrite an earlier iteration's data", { ranks: [2, 4] }, () => {
  const data = new Int32Array(1);
  const handle = world.bcastInit(data, 0);
  for (const iteration of range(5000)) {
    data[0] = rank === 0 ? iteration : -1;
    handle.run();
    assert.equal(data[0], iteration);
  }
  handle.free();
});

scenario("start is ERR_REQUEST only if all ranks passed blocking: true", { ranks: [2, 4] }, () => {
  const data = new Int32Array(1);
  const blockingOnAll = world.allreduceInit(data, data, "sum", { blocking: true });
  assertFails("ERR_REQUEST", () => blockingOnAll.start());
  const blockingOnSome = world.allreduceInit(data, data, "sum", { blocking: rank > 0 });
  data[0] = 1;
  blockingOnAll.run();
  blockingOnSome.start().wait();
  assert.equal(data[0], size * size);
  blockingOnAll.free();
  blockingOnSome.free();
});

scenario("starting an active or freed persistent request is ERR_REQUEST", { ranks: 2 }, () => {
  const handles = [world.recvInit(new Int8Array(1), left, 1), world.barrierInit()];
  if (rank === 1) receiveSignal(0);
  startAll(handles);
  if (rank === 0) {
    for (const handle of handles) {
      assertFails("ERR_REQUEST", () => handle.start());
      assertFails("ERR_REQUEST", () => handle.run());
    }
    sendSignal(1);
  }
  world.send(new Int8Array(1), right, 1);
  waitAll(handles);
  handles[0].free();
  handles[1][Symbol.dispose]();
  for (const handle of handles) {
    assertFails("ERR_REQUEST", () => handle.start());
    assertFails("ERR_REQUEST", () => handle.run());
  }
});

await runScenarios();
