// The happens-before edges that messages, collectives and threads do and do not create.
import { alloc, thread, world } from "mpi4ts";
import {
  allocateIntWindow,
  CONFLICT,
  defineCase,
  defineTask,
  rank,
  receiveSignal,
  sendSignal,
  useValue,
} from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

/** Rank `writer` puts to rank `reader`, all ranks call `synchronize`, and `reader` loads the element. */
function putThenLoad(writer, reader, synchronize) {
  const win = allocateIntWindow();
  if (rank === writer) {
    using _ = win.lock(reader);
    win.put(7, reader, 0); // !*
  }
  synchronize();
  if (rank === reader) useValue(win.local[0]); // !*
}

const createBuffer = () => new Int32Array(1);

defineCase("putThenLoad: a message from the reader to the writer", CONFLICT, 2, (hasError) =>
  putThenLoad(0, 1, () => (rank === (hasError ? 1 : 0) ? sendSignal(1 - rank) : receiveSignal(1 - rank))),
);

defineCase("putThenLoad: send instead of ssend", CONFLICT, 2, (hasError) =>
  putThenLoad(0, 1, () =>
    rank === 0 ? world.recv(createBuffer()) : world[hasError ? "send" : "ssend"](createBuffer(), 0),
  ),
);

defineCase("putThenLoad: a signal forwarded before it is received", CONFLICT, 3, (hasError) =>
  putThenLoad(0, 2, () => {
    if (rank === 1 && hasError) sendSignal(2);
    if (rank !== 0) receiveSignal(rank - 1);
    if (rank === 0 || (rank === 1 && !hasError)) sendSignal(rank + 1);
  }),
);

defineCase("putThenLoad: a broadcast from the reader", CONFLICT, 2, (hasError) =>
  putThenLoad(0, 1, () => world.bcast(createBuffer(), hasError ? 1 : 0)),
);

defineCase("putThenLoad: a reduction to another root", CONFLICT, 3, (hasError) =>
  putThenLoad(0, 1, () => world.reduce(createBuffer(), createBuffer(), "sum", hasError ? 2 : 1)),
);

defineCase("putThenLoad: a scan, from a higher rank", CONFLICT, 2, (hasError) =>
  putThenLoad(1, 0, () => world[hasError ? "scan" : "allreduce"](createBuffer(), createBuffer(), "sum")),
);

defineCase("putThenLoad: a neighborhood collective between non-neighbors", CONFLICT, 3, (hasError) => {
  const line = world.cartesian([3], { periodic: !hasError });
  putThenLoad(0, 2, () => line.neighborAllgather(createBuffer(), new Int32Array(2)));
});

defineCase("putThenLoad: a barrier without the writer", CONFLICT, 3, (hasError) => {
  const subcomm = world.split(rank === (hasError ? 0 : 1) ? 1 : 0);
  putThenLoad(0, 2, () => subcomm.barrier());
});

defineCase("putThenLoad: a persistent barrier that is only started", CONFLICT, 2, (hasError) => {
  const barrier = world.barrierInit();
  barrier.run();
  putThenLoad(0, 1, () => (hasError ? barrier.start() : barrier.run()));
  barrier.wait();
});

defineCase("the earlier of two messages, waited for out of order", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0) {
    sendSignal(1);
    win.lock(1);
    win.put(7, 1, 0); // !
    win.unlock(1);
    return sendSignal(1);
  }
  const requests = [world.irecvObject(0), world.irecvObject(0)];
  requests[hasError ? 0 : 1].wait();
  useValue(win.local[0]); // !
  for (const request of requests) request.wait();
});

defineCase("a receive into the window concurrent with a put", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  if (rank === 1) win.put(1, 0, 3); // !
  if (rank === 2) world.send(new Int32Array(hasError ? 4 : 3), 0);
  if (rank === 0) world.recv(win.local, 2); // !
  win.fence();
});

defineTask("put", ({ win, index }) => {
  win.put(1, 1 - rank, index); // !
});
defineCase("two threads put to one element", CONFLICT, 2, async (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lockAll();
  await Promise.all([0, hasError ? 0 : 1].map((index) => thread(import.meta.url, { task: "put", win, index })));
  win.flush();
  win.put(2, 1 - rank, 0);
});

defineTask("put and flush", ({ win }) => {
  win.put(1, 0, 0); // !
  win.flush(0);
});
defineCase("a thread starts after another has finished but was not joined", CONFLICT, 1, async (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lockAll();
  const start = () => thread(import.meta.url, { task: "put and flush", win });
  // The first call starts the worker, so that the next task finishes well within the 200 ms delay.
  start().wait();
  const first = start();
  if (!hasError) first.wait();
  await new Promise((resolve) => setTimeout(resolve, 200));
  start().wait();
  first.wait();
});

defineTask("store", ({ win }) => {
  win.local[0] = 1; // !
});
defineCase("a thread is joined after the fence", CONFLICT, 2, (hasError) => {
  const win = world.createWindow(new Int32Array(new SharedArrayBuffer(8)));
  const worker = thread(import.meta.url, { task: "store", win });
  if (!hasError) worker.wait();
  win.fence();
  win.get(createBuffer(), 1 - rank, 0); // !
  win.fence();
  worker.wait();
});

defineTask("fill", ({ data, flag }) => {
  data[0] = 1; // !
  Atomics.store(flag, 0, 1);
});
defineCase("a send of what a thread may still be writing", CONFLICT, 1, (hasError) => {
  const [data, flag] = [alloc(Int32Array, 1), alloc(Int32Array, 1)];
  const worker = thread(import.meta.url, { task: "fill", data, flag });
  while (!hasError && Atomics.load(flag, 0) === 0);
  const send = world.isend(data, 0); // !
  world.recv(createBuffer());
  send.wait();
  worker.wait();
});
