// Shared arrays own their memory: exact buffers, views after free, and free of memory that is in use.
import assert from "node:assert/strict";
import { pbkdf2 } from "node:crypto";
import { read as readFromDescriptor } from "node:fs";
import { open } from "node:fs/promises";
import { totalmem } from "node:os";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { alloc, bundle, commSelf, defineOp, free, Layout, launch, thread, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { range, sum } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { rank } = world;
const peer = 1 - rank;
const LARGE_LENGTH = 1 << 17;

function assertOwnsBuffer(array) {
  assert.deepEqual([array.byteOffset, array.buffer.byteLength], [0, array.byteLength]);
}

scenario("the buffer of an alloc array is exactly its bytes", { ranks: 1 }, async () => {
  for (const length of [0, 3, 1001]) assertOwnsBuffer(alloc(Float64Array, length));
  const bytes = alloc(Uint8Array, 3);
  new DataView(bytes.buffer).setUint16(0, 0x4142);
  Buffer.from(bytes.buffer)[2] = 0x43;
  const clone = structuredClone(bytes);
  assert.equal(await new Response(bytes).text(), "ABC");
  bytes.fill(0);
  assertElements(clone, [0x41, 0x42, 0x43]);
});

scenario("the buffer of window memory contains nothing else", { ranks: [1, 3] }, () => {
  const windows = [
    world.allocateWindow(Int32Array, 3 * rank),
    world.allocateSharedWindow(Int32Array, 3 * rank),
    world.createDynamicWindow(Int32Array),
  ];
  for (const win of windows) assertOwnsBuffer(win.local);
  const totalBytes = 4 * 3 * sum(range(world.size));
  for (const other of range(world.size)) assert.equal(windows[1].shared(other).buffer.byteLength, totalBytes);
  if (rank !== 0)
    assertFails("ERR_BUFFER", () =>
      commSelf.allreduce(windows[1].local.subarray(1), windows[1].shared(rank).subarray(0, -1), "sum"),
    );
  for (const win of windows) win.free();
});

scenario("shared memory cannot be transferred", { ranks: 1 }, () => {
  const array = alloc(Uint8Array, 8).fill(1);
  const buffer = array.buffer as ArrayBuffer;
  assert.throws(() => structuredClone(array, { transfer: [buffer] }), { name: "DataCloneError" });
  const calls = [
    () => buffer.transfer(),
    () => buffer.transferToFixedLength(),
    () => new ReadableStream({ type: "bytes", start: (controller) => controller.enqueue(array) }),
    () => new Blob(["text"]).stream().getReader({ mode: "byob" }).read(array),
  ];
  for (const call of calls) assertFails("ERR_BUFFER", call, /cannot transfer/);
  assertElements(array, new Uint8Array(8).fill(1));
  assert.equal(new ArrayBuffer(8).transfer(4).byteLength, 4);
});

scenario("free empties every view, and calls reject them", { ranks: 2 }, async () => {
  const array = alloc(Float64Array, 64);
  const windows = [world.allocateWindow(Float64Array, 64), world.allocateSharedWindow(Float64Array, 64)];
  const views = [array, windows[0].local, windows[1].local, windows[1].shared(peer)].map((view) => view.subarray(1));
  // Repeated use caches the address of a view.
  for (const view of views) for (const _ of range(200)) world.sendrecv(view, peer, new Float64Array(63), peer);
  free(array);
  for (const win of windows) win.free();
  const successors = range(8).map(() => alloc(Float64Array, 64));
  world.barrier();
  for (const view of views) {
    view[0] = 666;
    assert.deepEqual([view.length, view[0]], [0, undefined]);
    assertFails("ERR_BUFFER", () => world.isend(view, peer));
    assertFails("ERR_BUFFER", () => world.irecv(view, peer));
    assertFails("ERR_BUFFER", () => thread(import.meta.url, view));
    await assert.rejects(launch(import.meta.url, { arg: view.buffer }), { code: "ERR_BUFFER" });
  }
  world.barrier();
  for (const successor of successors) assertFilled(successor, 0);
});

const startPersistent =
  (...handles) =>
  () =>
    handles.map((handle) => handle.start());

/** Each returns a function that starts sending `data` to the peer and receiving its data into `into`. */
const EXCHANGES = {
  "issend and irecv": (data, into) => () => [world.issend(data, peer, 0), world.irecv(into, peer, 0)],
  "subarrays and regions": (data, into) => () => [
    world.issend(data.subarray(0), peer, 0),
    world.irecv(Layout.strided({ count: LARGE_LENGTH, stride: 1 }).of(into), peer, 0),
  ],
  iallreduce: (data, into) => () => [world.iallreduce(data, into, "max")],
  allreduceInit: (data, into) => startPersistent(world.allreduceInit(data, into, "max")),
  "sendInit and recvInit": (data, into) => startPersistent(world.sendInit(data, peer), world.recvInit(into, peer)),
  bundle: (data, into) => startPersistent(bundle([world.sendInit(data, peer), world.recvInit(into, peer)])),
  "psendInit and precvInit": (data, into) => {
    const [send, receive] = [world.psendInit(data, 1, peer), world.precvInit(into, 1, peer)];
    return () => {
      const requests = [send.start(), receive.start()];
      send.ready(0);
      return requests;
    };
  },
};

for (const [name, createExchange] of Object.entries(EXCHANGES)) {
  scenario(`free of the buffers of ${name} is ERR_BUFFER until completion`, { ranks: 2 }, () => {
    const [data, into] = [alloc(Float64Array, LARGE_LENGTH).fill(7), alloc(Float64Array, LARGE_LENGTH)];
    const startExchange = createExchange(data, into);
    // Rank 1 starts later, so that the send of rank 0 cannot have completed.
    if (rank === 1) world.recv(new Int32Array(0), 0, 9);
    const requests = startExchange();
    assertFails("ERR_BUFFER", () => free(into), /pending request from/);
    if (rank === 0) assertFails("ERR_BUFFER", () => free(data), /pending request from/);
    if (rank === 0) world.send(new Int32Array(0), 1, 9);
    for (const request of requests) request.wait();
    assertFilled(into, 7);
    free(data);
    free(into);
  });
}

scenario("the buffer of a completed send can be freed without a wait", { ranks: 2 }, () => {
  const data = alloc(Float64Array, LARGE_LENGTH).fill(7);
  const into = new Float64Array(LARGE_LENGTH);
  const request = world.isend(data, peer);
  world.recv(into, peer);
  world.barrier();
  free(data);
  request.wait();
  assertFilled(into, 7);
});

scenario("free tells the buffers of thousands of pending requests apart", { ranks: 1 }, () => {
  const arrays = range(3000).map(() => alloc(Int32Array, 1));
  const requests = arrays.map((array, tag) => world.irecv(array, 0, tag));
  for (const [tag, array] of arrays.entries()) {
    if (tag % 100 === 0) assertFails("ERR_BUFFER", () => free(array));
    world.send(Int32Array.of(tag), 0, tag);
    requests[tag].wait();
    assert.equal(array[0], tag);
    free(array);
  }
});

scenario("free of an origin buffer is ERR_BUFFER until its operation is complete", { ranks: 2 }, () => {
  const win = world.allocateWindow(Float64Array, 4);
  const other = new Float64Array(4);
  const operations = [
    (array) => win.put(array, peer, 0),
    (array) => win.get(array.subarray(1), peer, 0),
    (array) => win.accumulate(array, peer, 0, "sum"),
    (array) => win.getAccumulate(array, other, peer, 0, "sum"),
    (array) => win.getAccumulate(other, array, peer, 0, "sum"),
    (array) => {
      win.get(array, peer, 0);
      for (const i of range(200)) win.put(new Float64Array(1), i % 2, 0);
    },
  ];
  const epochs = [
    [() => win.fence(), () => win.fence()],
    [() => win.lock(peer, "shared") && win.lock(rank, "shared"), () => [win.unlock(peer), win.unlock(rank)]],
    [() => win.lockAll(), () => win.unlockAll()],
    [() => [win.post([0, 1]), win.start([0, 1])], () => [win.complete(), win.wait()]],
  ];
  const checkOperation = (operation, begin, end) => {
    const array = alloc(Float64Array, 4);
    begin();
    const request = operation(array);
    assertFails("ERR_BUFFER", () => free(array), new RegExp(`RMA operation on target rank ${peer}`));
    end(request);
    free(array);
  };
  for (const [begin, end] of epochs) for (const operation of operations) checkOperation(operation, begin, end);
  win.lockAll();
  const flushOtherTarget = (array) => [win.put(array, peer, 0), win.flush(rank)];
  for (const end of [() => win.flush(peer), () => win.flushLocal(), () => win.iflush(peer).wait()])
    checkOperation(flushOtherTarget, () => {}, end);
  checkOperation(
    (array) => win.rget(array, peer, 0),
    () => {},
    (request) => request.wait(),
  );
  win.unlockAll();
  win.free();
});

scenario("free of a window whose memory is in use is ERR_BUFFER", { ranks: 2 }, () => {
  const win = world.allocateSharedWindow(Int32Array, 4);
  const request = world.irecv(win.shared(peer), peer);
  assertFails("ERR_BUFFER", () => win.free(), /the window's memory .* pending request from irecv/);
  world.send(Int32Array.of(5), peer);
  request.wait();
  const outer = world.createWindow(win.local);
  assertFails("ERR_BUFFER", () => win.free(), /exposed by a window/);
  outer.free();
  win.free();
});

scenario("a single-rank window can expose another window's memory", { ranks: 2 }, () => {
  const outer = world.allocateWindow(Int32Array, 4);
  const inner = commSelf.createWindow(outer.local.subarray(1));
  inner.lock(0);
  inner.put(Int32Array.of(7, 8), 0, 1);
  inner.unlock(0);
  assertElements(outer.local, [0, 0, 7, 8]);
  inner.free();
  outer.free();
});

scenario("a pending file read does not write to reused memory", { ranks: 1 }, async () => {
  await using file = await open(import.meta.filename);
  const array = alloc(Uint8Array, 512);
  // The read waits in the thread pool's queue until the hashes have finished.
  const hashes = range(4).map(() => promisify(pbkdf2)("", "", 20_000, 8, "sha256"));
  const read = promisify(readFromDescriptor)(file.fd, array, 0, 512, 0);
  free(array);
  const successors = range(64).map(() => alloc(Uint8Array, 512));
  await Promise.all([read, ...hashes]);
  for (const successor of successors) assertFilled(successor, 0);
});

scenario("a user-defined op can free only the arrays that it allocated in the same call", { ranks: 2 }, () => {
  const [input, output] = range(2).map(() => alloc(Int32Array, LARGE_LENGTH).fill(1));
  let callCount = 0;
  const op = defineOp((left, right) => {
    callCount++;
    for (const array of [input, output]) assertFails("ERR_BUFFER", () => free(array), /user-defined op/);
    const sums = alloc(Int32Array, right.length);
    for (let i = 0; i < right.length; i++) sums[i] = left[i] + right[i];
    right.set(sums);
    free(sums);
  });
  const handle = world.allreduceInit(input, output, op);
  const calls = [
    () => world.allreduce(input, output, op),
    () => world.iallreduce(input, output, op).wait(),
    () => handle.run(),
  ];
  for (const call of calls) {
    output.fill(0);
    callCount = 0;
    call();
    assertFilled(output, 2);
    assert.ok(world.allreduce(callCount, "sum") > 0);
  }
  handle.free();
  for (const array of [input, output]) free(array);
});

scenario("dropped arrays are reclaimed, without a warning, in a loop that never yields", { ranks: 1 }, async () => {
  const warnings = [];
  const recordWarning = ({ message }) => warnings.push(message);
  process.on("warning", recordWarning);
  const survivor = alloc(Int32Array, 1 << 20)
    .fill(7)
    .subarray(1);
  // Together the arrays exceed the machine's memory, so the loop ends with ERR_NO_MEM unless they are reclaimed.
  const length = Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 16);
  for (const _ of range(24)) {
    const array = alloc(Uint8Array, length);
    assert.equal(array[length - 1], 0);
    array[length - 1] = 1;
  }
  assertFilled(survivor, 7);
  await setImmediate();
  process.off("warning", recordWarning);
  assert.deepEqual(warnings, []);
});

await runScenarios();
