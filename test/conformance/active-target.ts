// Active-target synchronization: fence, and post, start, complete and wait.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { assertElements, assertFilled } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds, spinUntil } from "../support/sequencing.ts";
import { WINDOW_FLAVORS, withWindow } from "../support/windows.ts";

const { rank, size } = world;
const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];

/** Defines a scenario in which every rank exposes one integer for each rank. */
function defineEpochScenario(name, options, body) {
  scenario(name, options, () => withWindow("allocated", Int32Array, size, ({ win }) => body(win)));
}

for (const flavor of WINDOW_FLAVORS) {
  scenario(`a fence completes puts, gets and accumulates (${flavor})`, { ranks: [1, 4] }, () => {
    withWindow(flavor, Int32Array, 3, ({ win, local, getBase }) => {
      const fetched = new Int32Array(1);
      for (const round of range(200)) {
        local[1] = round - rank;
        win.fence();
        win.put(round + rank, right, getBase(right));
        win.get(fetched, right, getBase(right) + 1);
        for (const target of range(size)) win.accumulate(1, target, getBase(target) + 2, "sum");
        win.fence();
        assert.deepEqual([local[0], fetched[0], local[2]], [round + left, round - right, (round + 1) * size]);
      }
    });
  });

  scenario(`post and start match when the groups change in every epoch (${flavor})`, { ranks: [1, 4] }, () => {
    const random = new Random(flavor);
    withWindow(flavor, Int32Array, size, ({ win, local, getBase }) => {
      for (const round of range(300)) {
        const targetsByOrigin = range(size).map(() => random.shuffle(range(size)).slice(random.nextInt(size + 1)));
        const origins = range(size).filter((origin) => targetsByOrigin[origin].includes(rank));
        local.fill(-1);
        win.post(round % 2 ? origins : world.group.include(origins));
        win.start(round % 3 ? targetsByOrigin[rank] : world.group.include(targetsByOrigin[rank]));
        for (const target of targetsByOrigin[rank]) win.put(round, target, getBase(target) + rank);
        win.complete();
        win.wait();
        const expected = range(size).map((origin) => (origins.includes(origin) ? round : -1));
        assertElements(local, expected);
      }
    });
  });
}

defineEpochScenario("a get after a fence with noprecede sees the target's late store", { ranks: 2 }, (win) => {
  const fetched = new Int32Array(1);
  if (rank === 1) {
    sleepSeconds();
    win.local[0] = 7;
  }
  win.fence("noprecede");
  if (rank === 0) win.get(fetched, 1, 0);
  win.fence("nostore", "noput", "nosucceed");
  assert.equal(fetched[0], rank === 0 ? 7 : 0);
});

defineEpochScenario("a fence with no operation after it may be followed by any other epoch", { ranks: 2 }, (win) => {
  win.fence();
  win.lock(right);
  win.accumulate(1, right, 0, "sum");
  win.unlock(right);
  win.fence();
  win.accumulate(1, right, 0, "sum");
  win.fence();
  win.post([left]);
  win.start([right]);
  win.accumulate(1, right, 0, "sum");
  win.complete();
  win.wait();
  assert.equal(win.local[0], 3);
});

defineEpochScenario("epochs with empty groups do not block", { ranks: 2 }, (win) => {
  if (rank === 1) return receiveSignal(0);
  win.start([]);
  win.complete();
  win.post([]);
  win.wait();
  win.post(world.group.include([]));
  assert.equal(win.test(), true);
  sendSignal(1);
});

defineEpochScenario("a rank can be both origin and target of an epoch", { ranks: [1, 2] }, (win) => {
  win.post([rank]);
  win.start([rank]);
  win.put(5, rank, 0);
  assert.equal(win.test(), false);
  win.complete();
  win.wait();
  assert.equal(win.local[0], 5);
});

defineEpochScenario("test is false until every origin completes, and then closes the epoch", { ranks: 4 }, (win) => {
  for (const round of [1, 2]) {
    if (rank > 0) {
      win.start([0]);
      win.put(round, 0, rank);
      receiveSignal(0);
      win.complete();
      sendSignal(0);
      continue;
    }
    win.post([1, 2, 3]);
    for (const origin of [1, 2, 3]) {
      assert.equal(win.test(), false);
      sendSignal(origin);
      receiveSignal(origin);
    }
    spinUntil(() => win.test());
    assertFilled(win.local.subarray(1), round);
  }
});

defineEpochScenario("an early post matches its own epoch, even hundreds of epochs later", { ranks: 4 }, (win) => {
  // Ranks 2 and 3 post immediately, but rank 0 starts their epochs only after 150 and 300 epochs with rank 1.
  const targets = range(302).map((epoch) => ({ 150: 2, 301: 3 })[epoch] ?? 1);
  if (rank === 0) for (const earlyRank of [2, 3]) receiveSignal(earlyRank);
  for (const [epoch, target] of targets.entries()) {
    if (rank === 0) {
      win.start([target]);
      win.put(epoch, target, 0);
      win.complete();
    } else if (rank === target) {
      win.local[0] = -1;
      if (epoch % 100 === 0) sleepSeconds(0.005);
      assert.equal(win.local[0], -1, "written before the post");
      win.post([0]);
      if (rank > 1) sendSignal(0);
      win.wait();
      assert.equal(win.local[0], epoch);
    }
  }
});

defineEpochScenario("epochs with and without nocheck can alternate", { ranks: 2 }, (win) => {
  for (const [round, assertions] of [["nocheck"], [], ["nocheck"], []].entries()) {
    win.local[0] = -1;
    if (rank === 1) sleepSeconds(0.002);
    assert.equal(win.local[0], -1, "written before the post");
    win.post([left], ...assertions);
    if (assertions.length > 0) world.barrier();
    win.start([right], ...assertions);
    win.put(round, right, 0);
    win.complete();
    win.wait();
    assert.equal(win.local[0], round);
  }
});

scenario("a group is translated to the ranks of the window", { ranks: 4 }, () => {
  const reversed = world.split(0, -rank);
  const win = reversed.allocateWindow(Int32Array, 1);
  win.post(world.group.include([left]));
  win.start(world.group.include([right]));
  win.put(rank + 1, size - 1 - right, 0);
  win.complete();
  win.wait();
  assert.equal(win.local[0], left + 1);
  win.free();
  reversed.free();
});

await runScenarios();
