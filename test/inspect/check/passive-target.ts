// Errors in the use of locks, flushes, atomics and notifications.
import { world } from "mpi4ts";
import { allocateIntWindow, CONFLICT, defineCase, rank, receiveSignal, sendSignal, useValue } from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

/** Runs `program` in a lockAll epoch. */
function withLockAll(program, options?) {
  const win = world.allocateWindow(Int32Array, 4, options);
  win.lockAll();
  program(win);
  win.unlockAll();
  win.free();
}

defineCase("puts under shared locks", CONFLICT, 3, (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lock(0, hasError ? "shared" : "exclusive");
  win.put(rank, 0, 0); // !
});

defineCase("the target loads without a lock", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  using _ = rank === 1 || !hasError ? win.lock(0, rank === 0 ? "shared" : "exclusive") : undefined;
  if (rank === 1)
    win.put(1, 0, 0); // !
  else useValue(win.local[0]); // !
});

defineCase("a store before a lock, in either acquisition order", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0 && hasError) win.local[0] = 1; // !
  using _ = win.lock(0);
  if (rank === 1)
    win.get(new Int32Array(1), 0, 0); // !
  else if (!hasError) win.local[0] = 1;
});

defineCase("a get after a put under one lock", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lock(1 - rank);
  win.put(1, 1 - rank, 0); // !
  if (!hasError) win.flush(1 - rank);
  win.get(new Int32Array(1), 1 - rank, 0); // !
});

defineCase("a message instead of a flush", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    if (rank === 0) {
      win.put(7, 1, 0); // !
      if (!hasError) win.flush(1);
      return sendSignal(1);
    }
    receiveSignal(0);
    win.sync();
    useValue(win.local[0]); // !
  }),
);

defineCase("flushLocal instead of flush", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    win.put(7, 1 - rank, 0); // !
    if (hasError) win.flushLocal();
    else win.flush();
    world.barrier();
    useValue(win.local[0]); // !
  }),
);

defineCase("a flush of another target", CONFLICT, 3, (hasError) =>
  withLockAll((win) => {
    if (rank === 0) win.put(7, 1, 0); // !
    win.flush(hasError ? 2 : 1);
    world.barrier();
    useValue(win.local[0]); // !
  }),
);

defineCase("an rput's request instead of a flush", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    win.rput(Int32Array.of(7), 1 - rank, 0).wait(); // !
    if (!hasError) win.iflush().wait();
    world.barrier();
    useValue(win.local[0]); // !
  }),
);

defineCase("a put after the iflush", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    const early = win.iflush();
    win.put(7, 1 - rank, 0); // !
    early.wait();
    if (!hasError) win.iflush().wait();
    world.barrier();
    useValue(win.local[0]); // !
  }),
);

defineCase("an atomic flag set before the data is flushed", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    if (rank === 0) {
      win.put(7, 1, 1); // !
      if (!hasError) win.flush(1);
      return win.accumulate(1, 1, 0, "replace");
    }
    while (win.fetchAndOp(0, 1, 0, "noop") === 0) win.sync();
    useValue(win.local[1]); // !
  }),
);

defineCase("a polled flag set before the data is flushed", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    if (rank === 0) {
      win.put(7, 1, 1); // !
      if (!hasError) win.flush(1);
      return win.put(1, 1, 0);
    }
    while (win.local[0] === 0) win.sync();
    useValue(win.local[0] + win.local[1]); // !
  }),
);

defineCase("a spin lock released before its put is complete", CONFLICT, 3, (hasError) =>
  withLockAll((win) => {
    while (win.compareAndSwap(0, 1, 0, 0) !== 0) win.sync();
    win.put(rank, 0, 1); // !
    if (!hasError) win.flush(0);
    win.fetchAndOp(0, 0, 0, "replace");
    world.barrier();
  }),
);

defineCase("a get concurrent with atomics", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    if (rank === 0)
      win.fetchAndOp(1, 0, 0, "sum"); // !
    else if (hasError)
      win.get(new Int32Array(1), 0, 0); // !
    else win.getAccumulate(null, new Int32Array(1), 0, 0, "noop");
  }),
);

defineCase("data put after the flag that is polled under a lock", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 0) {
    for (const index of hasError ? [0, 1] : [1, 0]) {
      using _ = win.lock(1);
      win.put(1, 1, index); // !
    }
    return;
  }
  for (let flag = 0; !flag;) {
    using _ = win.lock(1, "shared");
    flag = win.local[0];
  }
  useValue(win.local[1]); // !
});

defineCase("a lock that either rank may acquire first", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 1 || hasError) world.barrier();
  win.lock(1);
  if (rank === 0 && !hasError) world.barrier();
  if (rank === 0) win.put(1, 1, 0); // !
  win.unlock(1);
  if (rank === 1) useValue(win.local[0]); // !
});

defineCase("a load before waitNotify", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    win.putNotify(7, 1 - rank, 0); // !
    if (!hasError) win.waitNotify(1 - rank);
    useValue(win.local[0]); // !
    if (hasError) win.waitNotify(1 - rank);
  }),
);

defineCase("a put after the notification", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    if (hasError) win.notify(1 - rank);
    win.put(7, 1 - rank, 0); // !
    if (!hasError) win.notify(1 - rank);
    while (!win.testNotify(1 - rank));
    useValue(win.local[0]); // !
  }),
);

defineCase("the notification of another sender", CONFLICT, 3, (hasError) =>
  withLockAll((win) => {
    if (rank !== 0) return win.accumulateNotify(7, 0, rank, "sum"); // !
    win.waitNotify(hasError ? 2 : 1);
    useValue(win.local[1]); // !
  }),
);

defineCase("a second put before the first has been read", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    for (let step = 0; step < 2; step++) {
      if (rank === 0) {
        win.putNotify(step, 1, 0); // !
        win.flush();
        if (!hasError) win.waitNotify(1);
      } else {
        win.waitNotify(0);
        useValue(win.local[0]); // !
        win.notify(0);
      }
    }
  }),
);

defineCase("a load before the request of iwaitNotify is waited for", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    win.putNotify(7, 1 - rank, 0); // !
    world.barrier();
    const request = win.iwaitNotify(1 - rank);
    if (!hasError) request.wait();
    useValue(win.local[0]); // !
    request.wait();
  }),
);

defineCase("a store before the reader's notification", CONFLICT, 2, (hasError) =>
  withLockAll((win) => {
    win.getNotify(new Int32Array(4), 1 - rank, 0); // !
    if (!hasError) win.waitNotify(1 - rank);
    win.local[3] = 1; // !
  }),
);

defineCase("nocheck on a contended lock", "ERR_ASSERT", 2, (hasError) => {
  const win = allocateIntWindow();
  if (rank === 1 && !hasError) receiveSignal(0);
  if (rank === 0)
    win.lock(0, "exclusive", "nocheck"); // !
  else win.lock(0, "shared"); // !
  win.unlock(0);
  if (rank === 0 && !hasError) sendSignal(1);
});

defineCase("a lock that is never released", "ERR_RMA_SYNC", 2, (hasError) => {
  const win = allocateIntWindow();
  win.lock(rank); // !
  if (!hasError) win.unlock(rank);
});
