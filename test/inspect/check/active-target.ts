// Errors in fence epochs and in post-start-complete-wait epochs, including false assertions.
import { alloc, Layout, world } from "mpi4ts";
import { allocateIntWindow, CONFLICT, defineCase, rank, receiveSignal, sendSignal, useValue } from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

defineCase("two puts to one element in a fence epoch", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  if (rank === 1) win.put(1, 0, 2); // !
  if (rank === 2) win.put(2, 0, hasError ? 2 : 3); // !
  win.fence();
});

defineCase("a put and a get in a fence epoch", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  if (rank === 1) win.put(Int32Array.of(1, 2), 0, 0); // !
  if (!hasError) win.fence();
  if (rank === 2) win.get(new Int32Array(2), 0, 1); // !
  win.fence();
});

defineCase("a put concurrent with accumulates", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  if (rank !== 1)
    win.accumulate(1, 0, 0, "sum"); // !
  else if (hasError)
    win.put(1, 0, 0); // !
  else win.accumulate(1, 0, 0, "replace");
  win.fence();
});

defineCase("one rank puts twice to one element", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  win.put(1, 1 - rank, 0); // !
  if (!hasError) win.fence();
  win.put(2, 1 - rank, 0); // !
  win.fence();
});

defineCase("a barrier instead of the closing fence before a load", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  if (rank === 0) win.put(7, 1, 0); // !
  if (hasError) world.barrier();
  else win.fence();
  if (rank === 1) useValue(win.local[0]); // !
  win.fence();
});

defineCase("a store after the opening fence", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (hasError) win.fence();
  win.local[1] = 5; // !
  if (!hasError) win.fence();
  win.get(new Int32Array(1), 1 - rank, 1); // !
  win.fence();
});

defineCase("interleaved columns that overlap in one element", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow(64);
  const column = Layout.strided({ count: 8, stride: 8 });
  win.fence();
  if (rank === 1) win.put(new Int32Array(8), 0, 0, column); // !
  if (rank === 2) win.put(new Int32Array(3), 0, 0, Layout.indexed([1, 57, hasError ? 56 : 55])); // !
  win.fence();
});

defineCase("a created window, through the array itself", CONFLICT, 2, (hasError) => {
  const memory = alloc(Float64Array, 8);
  const win = world.createWindow(memory.subarray(4));
  win.fence();
  win.put(1, 1 - rank, 0); // !
  memory[hasError ? 4 : 3] = 2; // !
  win.fence();
});

defineCase("a window over the program's own shared buffer", CONFLICT, 2, (hasError) => {
  const memory = new Int32Array(new SharedArrayBuffer(16));
  const win = world.createWindow(memory);
  win.fence();
  win.put(1, 1 - rank, 3); // !
  memory[hasError ? 3 : 2]++; // !
  win.fence();
});

defineCase("attached memory", CONFLICT, 2, (hasError) => {
  const win = world.createDynamicWindow(Int32Array);
  const [first, second] = [alloc(Int32Array, 4), alloc(Int32Array, 4)];
  win.attach(first);
  const baseIndices = world.allgatherObject(win.attach(second));
  win.fence();
  win.put(1, 1 - rank, baseIndices[1 - rank] + 2); // !
  useValue((hasError ? second : first)[2]); // !
  win.fence();
});

defineCase("a shared window, through another rank's view", CONFLICT, 3, (hasError) => {
  const win = world.allocateSharedWindow(Int32Array, 2);
  win.fence();
  if (rank === 1) win.put(1, 0, 1); // !
  if (rank === 2) win.shared(0)[hasError ? 1 : 0] = 2; // !
  win.fence();
});

defineCase("a load before wait, though the origin has completed", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0) {
    win.start([1]);
    win.put(7, 1, 0); // !
    win.complete();
    return sendSignal(1);
  }
  win.post([0]);
  receiveSignal(0);
  if (!hasError) win.wait();
  useValue(win.local[0]); // !
  if (hasError) win.wait();
});

defineCase("a store after post", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (hasError) win.post([1 - rank]);
  win.local[0] = 1; // !
  if (!hasError) win.post([1 - rank]);
  win.start([1 - rank]);
  win.get(new Int32Array(1), 1 - rank, 0); // !
  win.complete();
  while (!win.test());
});

defineCase("two origins in one exposure epoch", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0) {
    for (const origins of hasError ? [[1, 2]] : [[1], [2]]) {
      win.post(origins);
      win.wait();
    }
    return;
  }
  win.start([0]);
  win.put(rank, 0, 0); // !
  win.complete();
});

defineCase("noprecede after an operation", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  win.fence("noprecede");
  win.put(1, 1 - rank, 0); // !
  if (!hasError) win.fence();
  win.fence("noprecede"); // !
});

defineCase("nosucceed on one rank only", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0 || !hasError)
    win.fence("nosucceed"); // !
  else win.fence(); // !
});

defineCase("nostore at a fence after a store", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  win.local[2] = 1; // !
  if (!hasError) win.fence();
  win.fence("nostore"); // !
});

defineCase("noput at a fence before an accumulate", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  win.fence("noput"); // !
  win.get(new Int32Array(1), 1 - rank, 0);
  if (!hasError) win.fence();
  win.accumulate(1, 1 - rank, 1, "sum"); // !
  win.fence();
});

defineCase("nostore at a post after a fill", "ERR_ASSERT", 1, (hasError) => {
  const win = allocateIntWindow();
  (hasError ? win.local : win.local.slice()).fill(1); // !
  win.post([], "nostore"); // !
  win.wait();
});

defineCase("noput at a post before a put", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  win.post([1 - rank], hasError ? "noput" : "nostore"); // !
  win.start([1 - rank]);
  win.put(1, 1 - rank, 0); // !
  win.complete();
  win.wait();
});

defineCase("nocheck at a start that may precede the post", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  win.post([1 - rank], "nocheck");
  if (!hasError) world.barrier();
  win.start([1 - rank], "nocheck"); // !
  win.put(1, 1 - rank, 0);
  win.complete();
  win.wait();
});

defineCase("an operation after the last fence", "ERR_RMA_SYNC", 2, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  win.put(1, 1 - rank, 0); // !
  if (!hasError) win.fence();
});

defineCase("a start that is never completed", "ERR_RMA_SYNC", 1, (hasError) => {
  const win = allocateIntWindow();
  win.start([]); // !
  if (!hasError) win.complete();
});

defineCase("a post that is never waited for", "ERR_RMA_SYNC", 2, (hasError) => {
  const win = allocateIntWindow();
  win.post([1 - rank]); // !
  win.start([1 - rank]);
  win.complete();
  if (!hasError) win.wait();
});
