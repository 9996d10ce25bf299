// The progress guarantee. Rank 0 starts non-blocking operations and then blocks in another call. Rank 1 unblocks it
// only after those operations have completed.
import { world } from "mpi4ts";
import { assertFilled } from "../support/assertions.ts";
import { LARGE_LENGTH, range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const { rank } = world;

// Each function returns its requests. Once they complete, `data` is filled with ones on both ranks.
const OPERATIONS = {
  "a large send": (comm, data) => [rank === 0 ? comm.isend(data.fill(1), 1) : comm.irecv(data, 0)],
  "a large receive": (comm, data) => [rank === 1 ? comm.issend(data.fill(1), 0) : comm.irecv(data, 1)],
  "many small sends": (comm, data) => {
    if (rank === 0) data.fill(1);
    const parts = range(LARGE_LENGTH / 100).map((i) => data.subarray(100 * i, 100 * (i + 1)));
    return parts.map((part) => (rank === 0 ? comm.isend(part, 1) : comm.irecv(part, 0)));
  },
  "an iallreduce": (comm, data) => [comm.iallreduce(data.fill(0.5), data, "sum")],
};

const BLOCKING_CALLS = {
  lock: {
    prepare: (win) => win.lock(1),
    enter(win) {
      using _ = win.lock(1);
      win.get(new Int32Array(1), 1, 0);
    },
    unblock: (win) => win.unlock(1),
  },
  fence: { enter: (win) => win.fence(), unblock: (win) => win.fence() },
  "start and complete": {
    enter(win) {
      win.start([1]);
      win.put(1, 1, 0);
      win.complete();
    },
    unblock(win) {
      win.post([0]);
      win.wait();
    },
  },
  wait: {
    enter(win) {
      win.post([1]);
      win.wait();
    },
    unblock(win) {
      win.start([0]);
      win.complete();
    },
  },
  waitNotify: {
    enter: (win) => win.waitNotify(1),
    unblock(win) {
      using _ = win.lockAll();
      win.notify(0);
    },
  },
  barrier: { enter: () => world.barrier(), unblock: () => world.barrier() },
  recv: { enter: () => receiveSignal(1), unblock: () => sendSignal(0) },
};

for (const [callName, blockingCall] of Object.entries(BLOCKING_CALLS)) {
  for (const [operationName, startOperations] of Object.entries(OPERATIONS)) {
    scenario(`progress on ${operationName} continues while its rank blocks in ${callName}`, { ranks: 2 }, () => {
      const comm = world.dup();
      const win = world.allocateWindow(Int32Array, 1);
      const data = new Float64Array(LARGE_LENGTH);
      if (rank === 1 && "prepare" in blockingCall) blockingCall.prepare(win);
      world.barrier();

      // Rank 1 starts second, so that no operation can complete within rank 0's starting call.
      if (rank === 1) receiveSignal(0);
      const requests = startOperations(comm, data);
      if (rank === 0) {
        sendSignal(1);
        blockingCall.enter(win);
      }
      for (const request of requests) request.wait();
      if (rank === 1) blockingCall.unblock(win);

      assertFilled(data, 1);
      win.free();
      comm.free();
    });
  }
}

await runScenarios();
