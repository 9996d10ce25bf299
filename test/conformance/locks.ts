// Passive-target locks: mutual exclusion, fairness and visibility.
import assert from "node:assert/strict";
import { engine, world } from "mpi4ts";
import { assertElements, assertFilled } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;

/** Defines a scenario in which every rank exposes two integers. */
function defineLockScenario(name, options, body) {
  scenario(name, options, () => {
    const win = world.allocateWindow(Int32Array, 2);
    body(win);
    win.free();
  });
}

/** Gets one element. The flush also forces an engine that locks lazily to acquire the lock. */
function readElement(win, target, index = 0) {
  const value = new Int32Array(1);
  win.get(value, target, index);
  win.flush(target);
  return value[0];
}

defineLockScenario("an exclusive lock makes a read-modify-write atomic", { ranks: [2, 4] }, (win) => {
  for (const _ of range(3000)) {
    using _lock = win.lock(0);
    win.put(readElement(win, 0) + 1, 0, 0);
  }
  world.barrier();
  assert.equal(win.local[0], rank === 0 ? 3000 * size : 0);
});

defineLockScenario("readers never overlap a writer that keeps releasing its lock", { ranks: 4 }, (win) => {
  for (const round of range(engine === "mpi" ? 1500 : 10_000)) {
    if (rank === 1) {
      win.lock(0, "exclusive");
      win.put(round, 0, 0);
      win.flush(0);
      win.put(round, 0, 1);
      win.unlock(0);
    } else {
      using _ = rank === 3 ? win.lockAll() : win.lock(0, "shared");
      assert.equal(readElement(win, 0, 0), readElement(win, 0, 1));
    }
  }
});

defineLockScenario("several ranks can hold shared locks at once", { ranks: 4 }, (win) => {
  using _ = rank % 2 ? win.lock(0, "shared") : win.lockAll();
  readElement(win, 0);
  world.barrier();
});

const CONFLICTS = [
  ["exclusive", "exclusive"],
  ["exclusive", "shared"],
  ["shared", "exclusive"],
];

for (const [holder, waiter] of CONFLICTS) {
  defineLockScenario(`a lock that is ${waiter} waits for one that is ${holder}`, { ranks: 2 }, (win) => {
    if (rank === 0) {
      using _ = win.lock(0, holder);
      sendSignal(1);
      sleepSeconds();
      win.put(1, 0, 0);
    } else {
      receiveSignal(0);
      using _ = win.lock(0, waiter);
      assert.equal(readElement(win, 0), 1);
    }
  });
}

// The readers stop only when they read the writer's value, so starvation causes a timeout.
defineLockScenario("a writer is not starved by readers that lock continuously", { ranks: 4 }, (win) => {
  const readUnderLock = () => {
    using _ = win.lock(0, "shared");
    return readElement(win, 0);
  };
  for (const round of [1, 2, 3, 4, 5]) {
    world.barrier();
    if (rank < 3) {
      spinUntil(() => readUnderLock() === round);
      continue;
    }
    sleepSeconds(0.002);
    using _ = win.lock(0);
    win.put(round, 0, 0);
  }
});

// Each reader holds its lock for 100 ms, and the two are half a period apart, so the lock is never free by chance.
defineLockScenario("a writer is not starved by readers whose long epochs overlap", { ranks: 3 }, (win) => {
  const readUnderLongLock = () => {
    using _ = win.lock(0, "shared");
    sleepSeconds(0.1);
    return readElement(win, 0);
  };
  world.barrier();
  sleepSeconds(0.05 * rank);
  if (rank < 2) return spinUntil(() => readUnderLongLock() === 1);
  using _ = win.lock(0);
  win.put(1, 0, 0);
});

defineLockScenario("a reader is not starved by writers that lock continuously", { ranks: 4 }, (win) => {
  const readUnderLock = () => {
    using _ = win.lock(0);
    return readElement(win, 0);
  };
  world.barrier();
  if (rank < 3) return spinUntil(() => readUnderLock() === 1);
  sleepSeconds(0.002);
  using _ = win.lock(0, "shared");
  win.put(1, 0, 0);
});

defineLockScenario(
  "a waiting writer does not indefinitely block a reader that the lock holder waits for",
  { ranks: 4 },
  (win) => {
    const [holder, reader, writer] = [1, 2, 3];
    if (rank === holder) {
      using _ = win.lock(0, "shared");
      readElement(win, 0);
      sendSignal(writer);
      receiveSignal(reader);
    } else if (rank === writer) {
      receiveSignal(holder);
      sendSignal(reader);
      using _ = win.lock(0);
      win.put(1, 0, 0);
    } else if (rank === reader) {
      receiveSignal(writer);
      sleepSeconds();
      // The scenario would time out if each acquisition deferred to the writer for longer than the previous one.
      for (let i = 0; i < 30; i++) {
        using _ = win.lock(0, "shared");
        assert.equal(readElement(win, 0), 0);
      }
      sendSignal(holder);
    }
  },
);

defineLockScenario("lockAll holds no lock while it waits for one", { ranks: 4 }, (win) => {
  if (rank === 0) {
    receiveSignal(1);
    using _ = win.lockAll();
    assert.equal(readElement(win, 1), 1);
  } else if (rank === 1) {
    using _ = win.lock(1);
    sendSignal(0);
    sleepSeconds();
    for (const target of [0, 2, 3]) {
      using _other = win.lock(target);
      readElement(win, target);
    }
    win.put(1, 1, 0);
  }
});

defineLockScenario("one origin holds locks on two targets", { ranks: 4 }, (win) => {
  if (rank === 0) {
    win.lock(1);
    win.lock(2, "shared");
    win.put(1, 1, 0);
    win.unlock(1);
    win.put(2, 2, 0);
    win.unlock(2);
  }
  world.barrier();
  assert.equal(win.local[0], [0, 1, 2, 0][rank]);
});

defineLockScenario("a rank locks itself with nocheck, and the lock still works afterwards", { ranks: 2 }, (win) => {
  for (const mode of ["exclusive", "shared"]) {
    using _ = win.lock(rank, mode, "nocheck");
    win.accumulate(1, rank, 0, "sum");
  }
  world.barrier();
  win.lockAll("nocheck");
  win.accumulate(1, 1 - rank, 0, "sum");
  win.unlockAll();
  world.barrier();
  using _ = win.lock(1 - rank);
  assert.equal(readElement(win, 1 - rank), 3);
});

defineLockScenario("using releases a lock when its block throws", { ranks: 2 }, (win) => {
  assert.throws(() => {
    using _ = win.lock(0);
    win.put(1, 0, rank);
    throw new RangeError("on purpose");
  }, RangeError);
  world.barrier();
  assertFilled(win.local, rank === 0 ? 1 : 0);
});

defineLockScenario("locks on two windows are independent", { ranks: 2 }, (win) => {
  const other = world.allocateWindow(Int32Array, 1);
  const lockedWindow = rank === 0 ? win : other;
  lockedWindow.lock(0);
  readElement(lockedWindow, 0);
  world.barrier();
  lockedWindow.unlock(0);
  other.free();
});

// The writer's sleep gives V8 time to optimize the polling loop, which must still reload the element in each iteration.
const POLLING_LOOPS = {
  sync(win) {
    using _ = win.lockAll();
    const { local } = win;
    while (local[0] === 0) win.sync();
  },
  flush(win) {
    using _ = win.lockAll();
    const { local } = win;
    while (local[0] === 0) win.flush(0);
  },
  "lock and unlock"(win) {
    const { local } = win;
    while (local[0] === 0) {
      win.lock(0, "shared");
      win.unlock(0);
    }
  },
};

for (const [name, poll] of Object.entries(POLLING_LOOPS)) {
  defineLockScenario(`a hot loop that calls ${name} sees another rank's put`, { ranks: 2 }, (win) => {
    if (rank === 0) {
      poll(win);
      return assertElements(win.local, [1, 0]);
    }
    sleepSeconds(0.1);
    using _ = win.lock(0, "shared");
    win.accumulate(1, 0, 0, "replace");
  });
}

await runScenarios();
