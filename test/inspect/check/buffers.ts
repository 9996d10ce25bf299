// Errors in the use of buffers and requests: pending operations, freed memory, reliance on buffering, and missing waits.
import { alloc, bundle, free, Layout, waitAll, waitAny, world } from "mpi4ts";
import { allocateIntWindow, CONFLICT, defineCase, rank, receiveSignal, sendSignal, useValue } from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

const peer = 1 - rank;
const createBuffer = () => new Int32Array(4);

defineCase("a get's buffer is read before the fence", CONFLICT, 2, (hasError) => {
  const [win, into] = [allocateIntWindow(), createBuffer()];
  win.fence();
  win.get(into, peer, 0); // !
  if (!hasError) win.fence();
  useValue(into[3]); // !
  win.fence();
});

defineCase("a put's buffer is reused before the flush", CONFLICT, 2, (hasError) => {
  const [win, data] = [allocateIntWindow(), new Int32Array(1)];
  using _ = win.lock(peer);
  for (let index = 0; index < 4; index++) {
    data[0] = index; // !
    win.put(data, peer, index); // !
    if (!hasError) win.flushLocal(peer);
  }
});

defineCase("one buffer is put to two targets, and only one is flushed", CONFLICT, 2, (hasError) => {
  const [win, data] = [allocateIntWindow(8), createBuffer()];
  using _ = win.lockAll();
  win.put(data, peer, 0); // !
  win.put(data, rank, 4);
  win.flush(hasError ? rank : undefined);
  data[0] = 1; // !
});

defineCase("a put's buffer overlaps its target", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow(8);
  using _ = win.lock(rank);
  win.put(win.local.subarray(4), rank, hasError ? 1 : 0); // !
});

defineCase("a get's buffer overlaps its target", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow(8);
  using _ = win.lock(rank);
  win.get(win.local.subarray(4), rank, hasError ? 1 : 0); // !
});

defineCase("a Float16Array is read during its reduction", CONFLICT, 2, (hasError) => {
  const values = new Float16Array(4);
  const request = world.iallreduce(values.subarray(0, 3), values.subarray(0, 3), "sum"); // !
  useValue(values[hasError ? 2 : 3]); // !
  request.wait();
});

defineCase("two gets into one buffer", CONFLICT, 2, (hasError) => {
  const [win, into] = [allocateIntWindow(), new Int32Array(8)];
  using _ = win.lockAll();
  win.get(into.subarray(0, 4), 0, 0); // !
  win.get(into.subarray(hasError ? 3 : 4).subarray(0, 4), 1, 0); // !
});

defineCase("a get's buffer is sent before the get is complete", CONFLICT, 2, (hasError) => {
  const [win, into] = [allocateIntWindow(), createBuffer()];
  win.post([peer]);
  win.start([peer]);
  win.get(into, peer, 0); // !
  if (!hasError) win.complete();
  world.allreduce(into, createBuffer(), "sum"); // !
  if (hasError) win.complete();
  win.wait();
});

defineCase("the request of another rget is waited for", CONFLICT, 2, (hasError) => {
  const [win, first, second] = [allocateIntWindow(), createBuffer(), createBuffer()];
  using _ = win.lockAll();
  const early = win.rget(first, peer, 0); // !
  const late = win.rget(second, peer, 0);
  (hasError ? late : early).wait();
  useValue(first[0]); // !
  waitAll([early, late]);
});

defineCase("getAccumulate's result is read before the flush", CONFLICT, 2, (hasError) => {
  const [win, old] = [allocateIntWindow(), createBuffer()];
  using _ = win.lockAll();
  win.getAccumulate(createBuffer(), old, 0, 0, "sum"); // !
  if (!hasError) win.flushLocal(0);
  useValue(old[0]); // !
});

defineCase("a putNotify's buffer is reused after the target's notification", CONFLICT, 2, (hasError) => {
  const [win, data] = [allocateIntWindow(), createBuffer()];
  using _ = win.lockAll();
  win.putNotify(data, peer, 0); // !
  win.waitNotify(peer);
  world.barrier();
  if (!hasError) win.flushLocal();
  data.fill(1); // !
});

defineCase("an isend's buffer is written", CONFLICT, 2, (hasError) => {
  const data = createBuffer();
  const send = world.isend(data, peer); // !
  useValue(data[0]);
  world.recv(createBuffer());
  if (!hasError) send.wait();
  data[0] = 1; // !
  send.wait();
});

defineCase("an irecv's buffer is read after delivery but before the wait", CONFLICT, 2, async (hasError) => {
  const into = createBuffer();
  const receive = world.irecv(into); // !
  world.ssend(createBuffer(), peer);
  world.barrier();
  if (!hasError) await receive;
  useValue(into[0]); // !
  await receive;
});

defineCase("a column with a pending receive is written", CONFLICT, 2, (hasError) => {
  const grid = new Float64Array(16);
  const receive = world.irecv(Layout.strided({ count: 4, stride: 4 }).of(grid, 3)); // !
  world.send(new Float64Array(4), peer);
  grid[hasError ? 11 : 10] = 1; // !
  receive.wait();
});

defineCase("two receives into one buffer", CONFLICT, 2, (hasError) => {
  const into = createBuffer();
  const first = world.irecv(into); // !
  const second = world.irecv(hasError ? into : createBuffer()); // !
  for (const _ of [first, second]) world.send(createBuffer(), peer);
  waitAll([first, second]);
});

defineCase("the buffer of a request that waitAny did not report", CONFLICT, 2, (hasError) => {
  const buffers = [createBuffer(), createBuffer()];
  const requests = buffers.map((into) => world.irecv(into)); // !
  for (const _ of buffers) world.send(createBuffer(), peer);
  world.barrier();
  const index = waitAny(requests);
  useValue(buffers[hasError ? 1 - index : index][0]); // !
  waitAll(requests);
});

defineCase("an iallreduce's result is read", CONFLICT, 2, (hasError) => {
  const sum = createBuffer();
  const request = world.iallreduce(sum, sum, "sum"); // !
  while (!hasError && !request.test());
  useValue(sum[0]); // !
  request.wait();
});

defineCase("an ibcast's data is written at the root", CONFLICT, 2, (hasError) => {
  const data = createBuffer();
  const request = world.ibcast(data, 0); // !
  if (rank === 0) useValue(hasError ? data[1]++ : data[1]); // !
  request.wait();
});

defineCase("a bundle's buffer is written while it is active", CONFLICT, 2, (hasError) => {
  const data = createBuffer();
  const halo = bundle([world.recvInit(createBuffer(), peer), world.sendInit(data, peer)]);
  halo.run();
  if (hasError) halo.start(); // !
  data[0] = 1; // !
  if (!hasError) halo.start();
  halo.wait();
});

defineCase("a partition is written after ready", CONFLICT, 2, (hasError) => {
  const data = createBuffer();
  if (rank === 1) return void world.precvInit(data, 1, 0).run();
  const send = world.psendInit(data, 2, 1);
  send.start();
  send.ready(0); // !
  data[hasError ? 1 : 2] = 1; // !
  send.ready(1);
  send.wait();
});

defineCase("a partition is read before it has arrived", CONFLICT, 2, (hasError) => {
  const data = createBuffer();
  const handle = rank === 0 ? world.psendInit(data, 2, 1) : world.precvInit(data, 2, 0);
  handle.start(); // !
  if (rank === 0) for (const partition of [0, 1]) handle.ready(partition);
  else while (!handle.arrived(0));
  useValue(data[hasError ? 2 : 1]); // !
  handle.wait();
});

defineCase("memory is freed with a pending send", CONFLICT, 2, (hasError) => {
  const data = alloc(Int32Array, 4);
  const send = world.isend(data, peer); // !
  world.recv(createBuffer());
  if (!hasError) send.wait();
  free(data); // !
  send.wait();
});

defineCase("a freed array is indexed", "ERR_BUFFER", 1, (hasError) => {
  const data = alloc(Int32Array, 4);
  if (hasError) free(data); // !
  data[0] = 1; // !
  if (!hasError) free(data);
});

defineCase("a view of a freed array is written after the memory is reused", "ERR_BUFFER", 1, (hasError) => {
  const data = alloc(Int32Array, 8);
  const half = hasError ? data.subarray(4) : data.slice(4);
  free(data); // !
  alloc(Int32Array, 8).fill(1);
  half[0] = 2; // !
});

defineCase("a view of a freed window is read", "ERR_BUFFER", 2, (hasError) => {
  const win = allocateIntWindow();
  const result = hasError ? win.local.subarray(1) : win.local.slice(1);
  win.free(); // !
  useValue(result[0]); // !
});

defineCase("memory is detached with a pending put", CONFLICT, 2, (hasError) => {
  const [win, memory] = [world.createDynamicWindow(Int32Array), alloc(Int32Array, 4)];
  const baseIndices = world.allgatherObject(win.attach(memory));
  using _ = win.lockAll();
  win.put(1, peer, baseIndices[peer]); // !
  if (!hasError) win.flush();
  world.barrier();
  win.detach(memory); // !
});

defineCase("both ranks send first", "ERR_DEADLOCK", 2, (hasError) => {
  if (rank === 1 && !hasError) world.recv(createBuffer());
  world.send(createBuffer(), peer); // !
  if (rank === 0 || hasError) world.recv(createBuffer());
});

defineCase("a send before a barrier, and its receive after it", "ERR_DEADLOCK", 2, (hasError) => {
  if (rank === 0) world.sendObject("early", 1); // !
  if (rank === 1 && !hasError) world.recvObject();
  world.barrier(); // !
  if (rank === 1 && hasError) world.recvObject();
});

defineCase("a bcast's root must return before the others enter", "ERR_DEADLOCK", 2, (hasError) => {
  if (rank === 1 && hasError) world.recvObject(); // !
  world.bcast(createBuffer(), 0); // !
  if (rank === 0) sendSignal(1);
  else if (!hasError) receiveSignal(0);
});

defineCase("a partitioned send must complete before its receive starts", "ERR_DEADLOCK", 2, (hasError) => {
  const handle = rank === 0 ? world.psendInit(createBuffer(), 1, 1) : world.precvInit(createBuffer(), 1, 0);
  if (rank === 1 && hasError) world.recvObject(); // !
  handle.start();
  if (rank === 0) handle.ready(0);
  handle.wait(); // !
  if (rank === 0) sendSignal(1);
  else if (!hasError) receiveSignal(0);
});

defineCase("a rank sends to itself", "ERR_DEADLOCK", 1, (hasError) => {
  const receive = hasError ? undefined : world.irecv(createBuffer());
  world.send(createBuffer(), 0); // !
  (receive ?? world.irecv(createBuffer())).wait();
});

defineCase("a message is never received", "ERR_PENDING", 2, (hasError) => {
  const send = world.isend(createBuffer(), peer, 5); // !
  if (!hasError) waitAll([world.irecv(createBuffer()), send]);
});

defineCase("a send is never waited for", "ERR_PENDING", 2, (hasError) => {
  const send = world.isendObject(null, peer, 99); // !
  receiveSignal(peer);
  if (!hasError) send.wait();
});

defineCase("a posted receive is never matched", "ERR_PENDING", 2, (hasError) => {
  const unmatched = world.irecv(createBuffer(), peer, 1); // !
  if (rank === 0) sendSignal(1);
  else receiveSignal(0);
  if (!hasError) unmatched.cancel();
});

defineCase("a collective is never waited for", "ERR_PENDING", 2, (hasError) => {
  const barrier = world.ibarrier(); // !
  world.barrier();
  if (!hasError) barrier.wait();
});
