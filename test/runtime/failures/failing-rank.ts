// Rank program for 3 ranks. Rank 1, or a worker thread of rank 1, fails while the other ranks are blocked on it.
import { defineOp, thread, world } from "mpi4ts";
import { LARGE_LENGTH } from "../../support/data.ts";
import { spinUntil } from "../../support/sequencing.ts";

const recurse = () => 1 + recurse();

const FAILURES = {
  throws() {
    throw new RangeError("oops");
  },
  rejects() {
    Promise.reject(new RangeError("oops"));
    return new Promise(() => {});
  },
  exits: () => process.exit(7),
  "overflows the stack": recurse,
  "runs out of heap"() {
    for (const retained = []; ;) retained.push(new Array(1000).fill(retained));
  },
  returns() {},
  spins() {
    for (;;);
  },
  "prints forever"() {
    for (;;) console.log("more");
  },
};

const setFlag = (win, flagIndex) => Atomics.store(win.shared(1), flagIndex, 1);
const waitForFlag = (win, flagIndex) => spinUntil(() => Atomics.load(win.shared(1), flagIndex) === 1);
const startAllreduce = (combine) => world.iallreduce(new Int32Array(1), new Int32Array(1), defineOp(combine));

/** For each state, `runFailingRank` enters the state and calls `injectFailure`, and `runPeer` blocks on rank 1. */
const STATES = {
  "holding a lock": {
    runFailingRank(win, injectFailure) {
      win.lock(0);
      setFlag(win, 0);
      return injectFailure();
    },
    runPeer(win) {
      waitForFlag(win, 0);
      win.lock(0, world.rank === 0 ? "shared" : "exclusive");
    },
  },
  "inside a collective": {
    runFailingRank(_, injectFailure) {
      const results = [];
      startAllreduce(() => results.length > 0 || results.push(injectFailure())).wait();
      return results[0];
    },
    runPeer: () => startAllreduce(() => {}).wait(),
  },
  // The receiver makes no MPI call while the sender tests its request, so only part of the message is transferred.
  "during a large send": {
    runFailingRank(win, injectFailure) {
      const request = world.isend(new Float64Array(LARGE_LENGTH), 0);
      waitForFlag(win, 0);
      if (request.test()) throw new Error("the send completed before the failure was injected");
      setFlag(win, 1);
      return injectFailure();
    },
    runPeer(win) {
      if (world.rank !== 0) return;
      world.probe(1);
      const request = world.irecv(new Float64Array(LARGE_LENGTH), 1);
      setFlag(win, 0);
      waitForFlag(win, 1);
      request.wait();
    },
  },
};

/** Without `failure`, the job succeeds. `win` is passed only to the failing worker thread. */
export default function main({ failure, state, failingThread, lineCount = 3, win: inheritedWindow }) {
  if (!failure) return world.allreduce(world.rank + 1, "sum");
  const win = inheritedWindow ?? world.allocateSharedWindow(Int32Array, 2);
  if (world.rank !== 1) {
    STATES[state].runPeer(win);
    return world.barrier();
  }
  if (failingThread === "a thread" && !inheritedWindow) {
    thread(import.meta.url, { failure, state, lineCount, win });
    // No rank waits for the thread, so the runtime must detect the failure.
    return world.recvObject(2, 99);
  }
  return STATES[state].runFailingRank(win, () => {
    for (let index = 0; index < lineCount; index++) console.log(`line ${index}`);
    if (lineCount > 0) console.log(`failing at ${Date.now()}`);
    return FAILURES[failure]();
  });
}
