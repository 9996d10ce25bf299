// Buffers that are detached or resized while an operation on them is pending. The owner gets ERR_BUFFER, and its peers
// get the right data or ERR_BUFFER.
import assert from "node:assert/strict";
import { alloc, defineOp, engine, free, Layout, MpiError, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const { rank, size } = world;
/** An eager message, and one of several pipeline chunks. Both are multiples of every rank count. */
const LENGTHS = [18, 72_000];
const LARGE_LENGTH = LENGTHS[1];

function createOrdinaryArray(length, detach) {
  const array = new BigInt64Array(length);
  return { array, invalidate: () => detach(array.buffer) };
}

function createResizableArray(length, newByteLengths) {
  const buffer = new ArrayBuffer(8 * length, { maxByteLength: 8 * length });
  return { array: new BigInt64Array(buffer), invalidate: () => newByteLengths.map((bytes) => buffer.resize(bytes)) };
}

function postBuffer(buffer) {
  const { port1 } = new MessageChannel();
  port1.postMessage(buffer, [buffer]);
  port1.close();
}

/** The arrays hold bigints, because storing the `undefined` that a detached array yields would throw a TypeError. */
const INVALIDATIONS = {
  // The new owner overwrites the memory, as a later allocation would.
  transfer: (length) => createOrdinaryArray(length, (buffer) => new Uint8Array(buffer.transfer()).fill(255)),
  structuredClone: (length) => createOrdinaryArray(length, (buffer) => structuredClone(buffer, { transfer: [buffer] })),
  postMessage: (length) => createOrdinaryArray(length, postBuffer),
  shrink: (length) => createResizableArray(length, [8]),
  "shrink and grow back": (length) => createResizableArray(length, [0, 8 * length]),
  "WebAssembly.Memory.grow": (length) => {
    const memory = new WebAssembly.Memory({ initial: Math.ceil(length / 8192), maximum: 64 });
    return { array: new BigInt64Array(memory.buffer, 0, length), invalidate: () => memory.grow(1) };
  },
};
const MAIN_INVALIDATIONS = ["transfer", "shrink", "shrink and grow back"];

/** Calls `check` for each invalidation and length. `isRestored` means that the array has its length again afterwards. */
function forEachCase(check, names = MAIN_INVALIDATIONS) {
  for (const name of names) {
    for (const length of LENGTHS) {
      const label = `${name}, ${length} elements`;
      check({ ...INVALIDATIONS[name](length), length, label, isRestored: name === "shrink and grow back" });
      world.barrier();
    }
  }
}

/** Returns the ERR_BUFFER that `call` throws, or undefined if it succeeds. */
function catchBufferError(call) {
  try {
    call();
  } catch (error) {
    if (error instanceof MpiError && error.code === "ERR_BUFFER") return error;
    throw error;
  }
}

function assertOwnerResult(complete, isRestored) {
  if (isRestored) complete();
  else assertFails("ERR_BUFFER", complete);
}

/** Requires `receive` to fill `into` with 7, or to throw an ERR_BUFFER that names rank 0. */
function assertPeerResult(receive, into, label) {
  const error = catchBufferError(receive);
  if (error) assert.match(error.message, /send buffer on rank 0/);
  else assertFilled(into, 7n, label);
}

const selectAll = (array) => Layout.strided({ count: array.length / 2, stride: 2, block: 2 }).of(array);

const SENDS = {
  isend: (array) => world.isend(array, 1),
  issend: (array) => world.issend(array, 1),
  "isend of a region": (array) => world.isend(selectAll(array), 1),
  sendInit: (array) => world.sendInit(array, 1).start(),
};

for (const [name, startSend] of Object.entries(SENDS)) {
  scenario(`the receiver of a detached ${name} gets the data or an error`, { ranks: 2 }, () => {
    for (const isShared of [false, true]) {
      const check = ({ array, invalidate, length, label, isRestored }) => {
        if (rank === 0) {
          const request = startSend(array.fill(7n));
          invalidate();
          sendSignal(1);
          // A short standard-mode send may be complete before its buffer is detached.
          if (name !== "issend" && length !== LARGE_LENGTH) catchBufferError(() => request.wait());
          else assertOwnerResult(() => request.wait(), isRestored);
          return;
        }
        const into = isShared ? alloc(BigInt64Array, length) : array;
        receiveSignal(0);
        assertPeerResult(() => world.recv(into, 0, 0), into, label);
        if (isShared) free(into);
      };
      forEachCase(check, name === "isend" ? Object.keys(INVALIDATIONS) : undefined);
    }
  });
}

const RECEIVES = {
  irecv: (array) => world.irecv(array, 1, 0),
  "irecv of a region": (array) => world.irecv(selectAll(array), 1, 0),
  recvInit: (array) => world.recvInit(array, 1, 0).start(),
};

for (const [name, startReceive] of Object.entries(RECEIVES)) {
  scenario(`a detached ${name} fails, and its sender completes`, { ranks: 2 }, () => {
    const check = ({ array, invalidate, label, isRestored }) => {
      if (rank === 1) {
        receiveSignal(0);
        world.send(array.fill(7n), 0);
        return;
      }
      const request = startReceive(array);
      invalidate();
      sendSignal(1);
      assertOwnerResult(() => request.wait(), isRestored);
      if (isRestored) assertFilled(array, 7n, label);
    };
    forEachCase(check, name === "irecv" ? Object.keys(INVALIDATIONS) : undefined);
  });
}

scenario("a receive does not write to memory that was transferred", { ranks: 2 }, () => {
  const array = new Int32Array(LARGE_LENGTH);
  if (rank === 1) {
    receiveSignal(0);
    world.sendObject("first", 0);
    world.send(array.fill(7), 0);
    return;
  }
  // On the mpi engine, the second receive is queued behind the first.
  const first = world.irecvObject(1, 0);
  const second = world.irecv(array, 1, 0);
  const transferred = new Int32Array(array.buffer.transfer());
  sendSignal(1);
  assert.equal(first.wait().value, "first");
  assertFails("ERR_BUFFER", () => second.wait());
  assertFilled(transferred, 0);
});

scenario("a message that arrives while its buffer is shrunk is not lost silently", { ranks: 2 }, () => {
  for (const length of LENGTHS) {
    const { array } = createResizableArray(length, []);
    if (rank === 1) {
      receiveSignal(0);
      world.ssend(array.fill(7n), 0);
      sendSignal(0);
      continue;
    }
    const request = world.irecv(array, 1, 0);
    array.buffer.resize(0);
    sendSignal(1);
    receiveSignal(1);
    array.buffer.resize(8 * length);
    if (!catchBufferError(() => request.wait())) assertFilled(array, 7n);
  }
});

scenario("a partitioned send that is detached between partitions fails on both ranks", { ranks: 2 }, () => {
  const check = ({ array, invalidate }) => {
    const request = rank === 0 ? world.psendInit(array.fill(7n), 3, 1) : world.precvInit(array, 2, 0);
    request.start();
    if (rank === 0) {
      request.ready(1);
      invalidate();
      for (const partition of [0, 2]) assertFails("ERR_BUFFER", () => request.ready(partition));
      assertFails("ERR_BUFFER", () => request.wait());
    } else {
      assertFails("ERR_BUFFER", () => request.wait(), /send buffer on rank 0/);
    }
    request.free();
  };
  forEachCase(check, ["transfer", "shrink"]);
});

for (const side of ["send", "receive"]) {
  scenario(`the peer of a detached partitioned ${side} completes`, { ranks: 2 }, () => {
    forEachCase(({ array, invalidate, label, isRestored }) => {
      const isSender = (side === "send") === (rank === 0);
      if (rank === 1) receiveSignal(0);
      const request = isSender ? world.psendInit(array.fill(7n), 2, 1 - rank) : world.precvInit(array, 3, 1 - rank);
      request.start();
      if (isSender) for (const partition of [0, 1]) request.ready(partition);
      if (rank === 0) {
        invalidate();
        sendSignal(1);
        assertOwnerResult(() => request.wait(), isRestored);
      } else {
        assertPeerResult(() => request.wait(), array, label);
      }
      request.free();
    });
  });
}

const userSum = defineOp((left, right) => {
  for (let i = 0; i < right.length; i++) right[i] += left[i];
});

/** Each function starts a collective whose `input` is filled with 7, and returns the request and the expected value. */
const COLLECTIVES = {
  iallreduce: (input, output) => [world.iallreduce(input, output, "sum"), 7 * size],
  "iallreduce with a user-defined op": (input, output) => [world.iallreduce(input, output, userSum), 7 * size],
  "iallreduce of regions": (input, output) => [world.iallreduce(selectAll(input), selectAll(output), "sum"), 7 * size],
  iscan: (input, output) => [world.iscan(input, output, "sum"), 7 * (rank + 1)],
  ialltoall: (input, output) => [world.ialltoall(input, output), 7],
  iallgather: (input, output) => [world.iallgather(input.subarray(0, input.length / size), output), 7],
};

/** Rank 0 invalidates its buffer before the other ranks start, and they must get the right result. */
function checkCollective({ invalidate, label, isRestored }, start, output) {
  if (rank !== 0) receiveSignal(0);
  const [request, expected] = start();
  if (rank === 0) {
    invalidate();
    for (let peer = 1; peer < size; peer++) sendSignal(peer);
  }
  assertOwnerResult(() => request.wait(), rank !== 0 || isRestored);
  if (rank !== 0 || isRestored) assertFilled(output, BigInt(expected), label);
}

for (const side of ["input", "output"]) {
  const getBuffers = ({ array, length }) =>
    side === "input" ? [array.fill(7n), new BigInt64Array(length)] : [new BigInt64Array(length).fill(7n), array];

  scenario(`the other ranks get the result of a collective whose ${side} is detached`, { ranks: 3 }, () => {
    for (const start of Object.values(COLLECTIVES)) {
      forEachCase((testCase) => {
        const [input, output] = getBuffers(testCase);
        checkCollective(testCase, () => start(input, output), output);
      });
    }
  });

  scenario(`the other ranks get the result of a persistent collective whose ${side} is detached`, { ranks: 2 }, () => {
    forEachCase((testCase) => {
      const [input, output] = getBuffers(testCase);
      const request = world.allreduceInit(input, output, "sum");
      checkCollective(testCase, () => [request.start(), 7 * size], output);
      request.free();
    });
  });

  scenario(`a user-defined op detaches the ${side} of its blocking collective`, { ranks: 2 }, () => {
    forEachCase((testCase) => {
      const [input, output] = getBuffers(testCase);
      let isInvalidated = false;
      const op = defineOp((left, right) => {
        if (rank === 1 && !isInvalidated) testCase.invalidate();
        isInvalidated = true;
        for (let i = 0; i < right.length; i++) right[i] += left[i];
      });
      const succeeds = rank === 0 || testCase.isRestored;
      assertOwnerResult(() => world.allreduce(input, output, op), succeeds);
      if (succeeds) assertFilled(output, 14n, testCase.label);
    });
  });
}

scenario("the other ranks get the result of an in-place collective whose buffer is detached", { ranks: 2 }, () => {
  forEachCase((testCase) => {
    const array = testCase.array.fill(7n);
    checkCollective(testCase, () => [world.iallreduce(array, array, "sum"), 14], array);
  });
});

function checkBroadcast(root) {
  const check = (testCase) => {
    const array = testCase.array.fill(rank === root ? 7n : 0n);
    checkCollective(testCase, () => [world.ibcast(array, root), 7], array);
  };
  forEachCase(check, ["transfer"]);
}

scenario("a broadcast completes if the buffer of its root or of a receiver is detached", { ranks: 2 }, () => {
  for (const root of [0, 1]) checkBroadcast(root);
});

// With 9 ranks and root 8, rank 0 forwards the data to another rank.
scenario(
  "a broadcast passes through a rank whose buffer is detached",
  { ranks: 9, needs: "its own broadcast tree" },
  () => {
    checkBroadcast(8);
  },
);

scenario("a nonblocking collective leaves the elements that it does not receive unchanged", { ranks: 2 }, () => {
  const data = new Int32Array(new ArrayBuffer(20, { maxByteLength: 20 })).fill(-1);
  world.iallgather(Int32Array.of(rank), { data, counts: [1, 1], offsets: [3, 1] }).wait();
  assertElements(data, [-1, 1, -1, 0, -1]);
  const prefix = data.subarray(0, 1);
  world.iexscan(Int32Array.of(5), prefix, "sum").wait();
  assertElements(prefix, [rank === 0 ? -1 : 5]);
  const line = world.cartesian([2]);
  const blocks = data.subarray(0, 2).fill(-1);
  line.ineighborAllgather(Int32Array.of(rank), blocks).wait();
  assertElements(blocks, rank === 0 ? [-1, 1] : [0, -1]);
  line.free();
});

scenario("the op of a pending collective detaches the buffer of a blocking receive", { ranks: 2 }, () => {
  const array = new Int32Array(LARGE_LENGTH);
  let transferred = new Int32Array(0);
  const op = defineOp(() => {
    if (rank === 0 && !array.buffer.detached) transferred = new Int32Array(array.buffer.transfer());
  });
  // The vector has several chunks, so rank 1 completes only after rank 0 has called the op.
  const startReduction = () => world.iallreduce(new Int32Array(LARGE_LENGTH), new Int32Array(LARGE_LENGTH), op);
  if (rank === 1) {
    world.recvObject(0, 1);
    startReduction().wait();
    world.send(array.fill(7), 0);
    return;
  }
  const request = startReduction();
  // A blocking send could call the op before the receive has started.
  const signal = world.isendObject(null, 1, 1);
  assertFails("ERR_BUFFER", () => world.recv(array, 1, 0));
  for (const pending of [signal, request]) pending.wait();
  assertFilled(transferred, 0);
});

scenario("a user-defined op that detaches its result fails", { ranks: 2 }, () => {
  const comm = world.dup();
  const op = defineOp((_, right) => right.buffer.transfer());
  assertFails("ERR_BUFFER", () => comm.allreduce(new Int32Array(40), new Int32Array(40), op), /second argument/);
  world.barrier();
  comm.free();
});

scenario("the target gets the data of a put or accumulate whose buffer is detached", { ranks: 2 }, () => {
  const win = world.allocateWindow(BigInt64Array, LARGE_LENGTH);
  const writes = [
    (array) => win.put(array, 1, 0),
    (array) => win.put(selectAll(array), 1, 0),
    (array) => win.accumulate(array, 1, 0, "sum"),
  ];
  for (const write of writes) {
    forEachCase(({ array, invalidate, length, label }) => {
      win.local.fill(0n);
      win.fence();
      if (rank === 0) {
        write(array.fill(7n));
        invalidate();
      }
      win.fence("nosucceed");
      if (rank === 1) assertFilled(win.local.subarray(0, length), 7n, label);
    });
  }
  win.free();
});

scenario("the call that completes a get reports a result that was not stored, once", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, LARGE_LENGTH);
  win.local.fill(7);
  world.barrier();
  const peer = 1 - rank;
  const lock = () => win.lock(peer, "shared");
  const unlock = () => win.unlock(peer);
  const get = (into) => win.get(into, peer, 0);
  const startEpoch = () => [win.post([peer]), win.start([peer])];
  const doNothing = () => {};
  const epochs = [
    [lock, get, unlock, doNothing],
    [lock, (into) => win.getAccumulate(null, into, peer, 0, "noop"), unlock, doNothing],
    [lock, get, () => win.flush(peer), unlock],
    [lock, get, () => win.flushLocal(), unlock],
    [lock, get, () => win.iflush(peer).wait(), unlock],
    [lock, (into) => win.rget(into, peer, 0), (request) => request.wait(), unlock],
    [() => win.lockAll(), get, () => win.unlockAll(), doNothing],
    [() => win.fence(), get, () => win.fence("nosucceed"), doNothing],
    [startEpoch, get, () => win.complete(), () => win.wait()],
  ];
  for (const [open, read, complete, close] of epochs) {
    for (const length of LENGTHS) {
      const into = new Int32Array(length);
      open();
      const request = read(into);
      const transferred = new Int32Array(into.buffer.transfer());
      const isStored = transferred[0] === 7;
      assert.ok(isStored || engine !== "threads");
      assertOwnerResult(() => complete(request), isStored);
      assertFilled(transferred, isStored ? 7 : 0);
      close();
      world.barrier();
    }
  }
  win.free();
});

await runScenarios();
