// Notified RMA: operations that increment a counter on the target when their data is visible there.
import assert from "node:assert/strict";
import { Layout, waitAny, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { LARGE_LENGTH, range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";
import { WINDOW_FLAVORS, withWindow } from "../support/windows.ts";

const { rank, size } = world;
const peer = 1 - rank;

/** Defines a scenario that runs inside `lockAll`, on a window of `length` integers. */
function defineNotifyScenario(name, { length = 8, counters = undefined, ranks }, body) {
  scenario(name, { ranks }, async () => {
    const win = world.allocateWindow(Int32Array, length, { counters });
    win.lockAll();
    await body(win);
    win.unlockAll();
    win.free();
  });
}

for (const flavor of WINDOW_FLAVORS) {
  scenario(
    `a notification implies that every earlier put is complete, without a flush (${flavor})`,
    { ranks: 2 },
    () => {
      const PART_LENGTH = 500;
      withWindow(flavor, Int32Array, 2 * PART_LENGTH + 1, ({ win, local, getBase }) => {
        using _ = win.lockAll();
        for (const round of range(1000).slice(1)) {
          if (round % 2 === rank) {
            const part = new Int32Array(PART_LENGTH).fill(round);
            win.put(part, peer, getBase(peer));
            win.accumulate(part, peer, getBase(peer) + PART_LENGTH, "replace");
            win.putNotify(round, peer, getBase(peer) + 2 * PART_LENGTH);
          } else {
            win.waitNotify(peer);
            assertFilled(local, round);
          }
        }
      });
    },
  );
}

defineNotifyScenario("notify covers the origin's earlier plain puts", { ranks: 2 }, (win) => {
  const random = new Random("sparse");
  for (const round of range(200)) {
    const changed = range(8).filter(() => random.isOneIn(3));
    if (rank === 0) {
      for (const index of changed) win.put(round, 1, index);
      win.notify(1);
      win.waitNotify(1);
    } else {
      win.waitNotify(0);
      for (const index of changed) assert.equal(win.local[index], round);
      win.notify(0);
    }
  }
});

defineNotifyScenario(
  "an origin tests remote completion with iflush while it computes",
  { ranks: 2, length: LARGE_LENGTH },
  (win) => {
    for (const [round, target] of [1, undefined].entries()) {
      if (rank === 0) {
        win.put(new Int32Array(LARGE_LENGTH).fill(round + 1), 1, 0);
        const flushed = win.iflush(target);
        spinUntil(() => flushed.test());
        sendSignal(1);
      } else {
        receiveSignal(0);
        win.sync();
        assertFilled(win.local, round + 1);
      }
      world.barrier();
    }
  },
);

defineNotifyScenario("the origin never blocks on a target that makes no MPI calls", { ranks: 2 }, (win) => {
  const NOTIFICATION_COUNT = 20_000;
  if (rank === 0) {
    for (const _ of range(NOTIFICATION_COUNT)) win.accumulateNotify(1, 1, 0, "sum");
    win.flush(1);
    win.put(1, 1, 1);
    win.flush(1);
    return;
  }
  spinUntil(() => Atomics.load(win.local, 1) === 1);
  win.waitNotify(0, NOTIFICATION_COUNT);
  assert.deepEqual([win.local[0], win.testNotify(0)], [NOTIFICATION_COUNT, false]);
});

defineNotifyScenario("after getNotify the target may overwrite what was read", { ranks: 2, length: 50_000 }, (win) => {
  const fetched = new Int32Array(50_000);
  for (const round of range(20)) {
    if (rank === 0) {
      win.waitNotify(1);
      win.getNotify(fetched, 1, 0);
      win.flush(1);
      assertFilled(fetched, round);
    } else {
      win.local.fill(round);
      win.sync();
      win.notify(0);
      win.waitNotify(0);
      win.local.fill(-1);
    }
  }
});

defineNotifyScenario("notified operations take a counter and a layout", { ranks: 2, counters: 5 }, (win) => {
  const layout = Layout.strided({ count: 2, stride: 4 });
  const fetched = new Int32Array(2);
  win.putNotify(Int32Array.of(1, 2), peer, 0, 2, layout);
  win.accumulateNotify(Int32Array.of(3, 4), peer, 1, "sum", 3, layout);
  win.flush(peer);
  win.getNotify(fetched, peer, 1, 4, layout);
  win.putNotify(new Int32Array(0), peer, 0, 4);
  win.flush(peer);
  win.waitNotify(4, 2);
  assertElements(fetched, [3, 4]);
  assertElements(win.local, [1, 3, 0, 0, 2, 4, 0, 0]);
  const pending = range(5).filter((counter) => win.testNotify(counter));
  assert.deepEqual(pending, [2, 3]);
});

defineNotifyScenario(
  "each sender has its own counter by default, and a rank may notify itself",
  { ranks: 4 },
  (win) => {
    for (const _ of range(rank + 1)) win.accumulateNotify(1, 0, rank, "sum");
    if (rank > 0) return;
    for (const sender of [3, 0, 2, 1]) {
      win.waitNotify(sender, sender + 1);
      assert.deepEqual([win.local[sender], win.testNotify(sender)], [sender + 1, false]);
    }
  },
);

defineNotifyScenario("senders that share a counter lose no notification", { ranks: 4, counters: 1 }, (win) => {
  for (const _ of range(5000)) win.accumulateNotify(1, 0, 0, "sum", 0);
  if (rank > 0) return;
  for (const _ of range(50 * size)) win.waitNotify(0, 100);
  assert.deepEqual([win.local[0], win.testNotify(0)], [5000 * size, false]);
});

defineNotifyScenario("testNotify consumes the full count or nothing", { ranks: 2 }, (win) => {
  for (const _ of range(3)) win.notify(peer);
  win.flush(peer);
  world.barrier();
  const results = [4, 2, 2, 1, 1].map((count) => win.testNotify(peer, count));
  assert.deepEqual(results, [false, true, false, true, false]);
});

defineNotifyScenario("iwaitNotify can be tested, awaited and mixed with other requests", { ranks: 2 }, async (win) => {
  if (rank === 0) {
    for (const value of [1, 2, 3]) {
      receiveSignal(1);
      win.putNotify(value, 1, value);
    }
    return;
  }
  const twoNotifications = win.iwaitNotify(0, 2);
  sendSignal(0);
  spinUntil(() => Atomics.load(win.local, 1) === 1);
  assert.equal(twoNotifications.test(), false);
  setTimeout(() => sendSignal(0), 5);
  await twoNotifications;
  assert.equal(win.local[2], 2);

  const unmatchedReceive = world.irecv(new Int8Array(1), 0, 1);
  const third = win.iwaitNotify(0);
  sendSignal(0);
  assert.equal(waitAny([unmatchedReceive, third]), 1);
  assert.deepEqual([win.local[3], win.testNotify(0), unmatchedReceive.cancel()], [3, false, true]);
});

scenario("the target needs no epoch, and windows do not share counters", { ranks: 2 }, () => {
  const [win, other] = range(2).map(() => world.allocateWindow(Float64Array, 1));
  if (rank === 0) {
    using _ = win.lock(1);
    win.putNotify(2.5, 1, 0);
  } else {
    win.waitNotify(0);
    assert.deepEqual([win.local[0], other.testNotify(0)], [2.5, false]);
  }
  win.free();
  other.free();
});

defineNotifyScenario(
  "an invalid counter or count is ERR_ARG, with nothing written",
  { ranks: 2, counters: 3 },
  (win) => {
    for (const counter of [3, -1, 0.5, NaN]) {
      assertFails("ERR_ARG", () => win.putNotify(1, peer, 0, counter));
      assertFails("ERR_ARG", () => win.accumulateNotify(1, peer, 0, "sum", counter));
      assertFails("ERR_ARG", () => win.notify(peer, counter));
      for (const call of ["waitNotify", "testNotify", "iwaitNotify"]) assertFails("ERR_ARG", () => win[call](counter));
    }
    for (const count of [-1, 0.5]) assertFails(["ERR_ARG", "ERR_COUNT"], () => win.testNotify(0, count));
    win.flush();
    world.barrier();
    assertFilled(win.local, 0);
  },
);

await runScenarios();
