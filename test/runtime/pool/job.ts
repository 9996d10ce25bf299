// The job module of pool.test.js. `arg.action` selects the function that a job runs.
import { readFile } from "node:fs";
import { threadId } from "node:worker_threads";
import { abort, thread, world } from "mpi4ts";
import { Counter, GlobalArray, Mutex } from "mpi4ts/tools";

let jobCount = 0;

const { rank } = world;
const value = new Int32Array(1);
/** The handles that `useKeptHandles` keeps across jobs. */
let kept: object | undefined;

/** The channel that `throwFromKeptSource` creates in its first job. */
let keptChannel: MessageChannel | undefined;
/** Runs the callback of any job in the async context of the module's top level. */
const moduleCallback = Promise.withResolvers();
void moduleCallback.promise.then((callback) => callback());

const waitForFlag = (shared, index) => Atomics.waitAsync(shared, index, 0).value;
function setFlag(shared, index) {
  Atomics.store(shared, index, 1);
  Atomics.notify(shared, index);
}
const runOnThread = (arg) => thread(import.meta.url, arg).wait();
function runWithWindow(openEpoch) {
  const win = world.allocateWindow(Int32Array, 1);
  if (rank === 1) openEpoch(win);
}

const leftovers = {
  message: () => rank === 0 && world.send(value, 1, 5),
  "message after a received one": () =>
    rank === 0 ? [4, 5].map((tag) => world.send(value, 1, tag)) : world.recv(value),
  "message on a freed communicator"() {
    using comm = world.dup();
    if (rank === 0) comm.send(value, 1, 5);
  },
  async "message sent after the receiver finished"(shared) {
    // The second immediate runs after the rank's reply.
    if (rank === 1) return void setImmediate(() => setImmediate(() => setFlag(shared, 0)));
    await waitForFlag(shared, 0);
    world.send(value, 1, 5);
  },
  "message of a thread": () => runOnThread({ action: "leave", leftover: "message" }),
  broadcast: () => rank === 0 && world.bcast(new Int32Array(1000), 0),
  dup: () => rank === 1 && world.dup(),
  receive: () => rank === 1 && void world.irecv(value, 0, 5),
  "receive of a thread": () => runOnThread({ action: "leave", leftover: "receive" }),
  "active persistent request": () => (rank === 1 ? void world.sendInit(value, 0).start() : world.recv(value)),
  "notification request": () => runWithWindow((win) => win.iwaitNotify(0)),
  lock: () => runWithWindow((win) => win.lock(0)),
  lockAll: () => runWithWindow((win) => win.lockAll()),
  post: () => runWithWindow((win) => win.post([0])),
  mutex() {
    const mutex = new Mutex(world);
    if (rank === 1) mutex.lock();
  },
  fence() {
    const win = world.allocateWindow(Int32Array, 1);
    win.fence();
    if (rank === 1) win.put(1, 0, 0);
  },
};

function throwLateError(onThrow) {
  onThrow?.();
  throw new Error("late error");
}

/** Each function throws from the event loop, just after it has called `onThrow`. */
const lateErrors = {
  timer: (onThrow) => setTimeout(throwLateError, 0, onThrow),
  promise: (onThrow) => void Promise.resolve(onThrow).then(throwLateError),
  callback: (onThrow) => readFile(import.meta.filename, () => throwLateError(onThrow)),
  exit(onThrow) {
    onThrow();
    process.exit(0);
  },
  abort(onThrow) {
    onThrow();
    abort(3, "late error");
  },
};

const actions = {
  leave: async ({ leftover, shared }) => void (await leftovers[leftover](shared)),
  /** Each job leaves an unmatched partitioned setup message and setup receive, and a send that it never waits for. */
  useKeptHandles() {
    kept ??= {
      comm: world.dup(),
      win: world.allocateWindow(Int32Array, 1),
      request: world.allreduceInit(value, new Int32Array(1), "sum"),
      counter: new Counter(world),
      tools: [new Mutex(world), new GlobalArray(world, Float64Array, [4])],
      partitioned: [world.psendInit(value, 1, 1 - rank, 1), world.precvInit(value, 1, 1 - rank, 2)],
    };
    kept.request.run();
    kept.win.lockAll();
    runOnThread({ action: "getJobCount", win: kept.win });
    kept.win.unlockAll();
    kept.win.fence();
    if (rank === 0) kept.comm.isend(new Int32Array(100_000), 1);
    else kept.comm.recv(new Int32Array(100_000));
    return jobCount;
  },
  /** Rank 0 throws once shared[0] is set, and sets shared[1] when the error has been handled. */
  scheduleLateError({ source, shared }) {
    if (rank !== 0) return;
    if (source === "thread") return runOnThread({ action: "scheduleLateError", source: "timer", shared });
    void waitForFlag(shared, 0).then(() => lateErrors[source](() => void setImmediate(setFlag, shared, 1)));
  },
  async triggerLateError({ shared }) {
    setFlag(shared, 0);
    await waitForFlag(shared, 1);
    return jobCount;
  },
  throwFromKeptSource({ source }) {
    keptChannel ??= new MessageChannel();
    if (source === undefined) return;
    if (source === "module") moduleCallback.resolve(throwLateError);
    else keptChannel.port1.once("message", () => throwLateError());
    keptChannel.port2.postMessage(0);
    return new Promise(() => {});
  },
  throwAfterRankReturns() {
    if (rank === 0) setTimeout(throwLateError, 10);
    else world.recv(value);
  },
  sendAfterJob({ shared }) {
    if (rank === 0)
      void waitForFlag(shared, 0)
        .then(() => world.send(value, 1, 5))
        .then(() => setFlag(shared, 1));
  },
  probeMessage: () => Boolean(world.iprobe()),

  getJobCount: () => ({ jobCount, threadId }),
  sumValues: ({ values }) => world.allreduce(values[world.rank], "sum"),
  storeValue({ shared, value }) {
    shared[world.rank] = value;
  },
  throwOnRankOne({ shared }) {
    shared?.fill(5, world.rank, world.rank + 1);
    world.barrier();
    if (world.rank === 1) throw new RangeError("error on rank 1");
    world.barrier();
  },
  deadlock: () => world.recvObject(1 - world.rank),
  exitOnRankZero: () => (world.rank === 0 ? process.exit(0) : "returned"),
  /** Sets shared[0] to signal that the job has started, and blocks until the host sets shared[1]. */
  blockUntilReleased({ shared }) {
    Atomics.store(shared, 0, 1);
    Atomics.notify(shared, 0);
    Atomics.wait(shared, 1, 0);
  },
  throwAfterJob({ shared }) {
    setInterval(() => {
      if (Atomics.load(shared, 0) === 1) throw new Error("error in a timer");
    }, 1);
  },
  printText: ({ text }) => console.log(text),
  importLazily: async () => (await import("./lazy-module.ts")).default,
};

export default (arg) => {
  jobCount++;
  return actions[arg.action](arg);
};
