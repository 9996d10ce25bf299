// Checks that an engine's 32-bit counters stay correct when they wrap.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { withPassiveEpoch } from "../support/windows.ts";

const { rank } = world;

scenario("a notification counter passes 2^31", { ranks: 2 }, () => {
  const BATCH_SIZE = 2 ** 20;
  const win = world.allocateWindow(Int32Array, 1);
  withPassiveEpoch(win, () => {
    for (let batch = 1; batch <= 2 ** 11 + 2; batch++) {
      if (rank === 0) {
        for (let i = 1; i < BATCH_SIZE; i++) win.notify(1);
        win.putNotify(batch, 1, 0);
        win.waitNotify(1);
      } else {
        win.waitNotify(0, BATCH_SIZE);
        assert.deepEqual([win.local[0], win.testNotify(0)], [batch, false]);
        win.notify(0);
      }
    }
  });
  win.free();
});

scenario("small messages to one peer pass 2^32 bytes", { ranks: 2 }, () => {
  const message = new Int32Array(250);
  for (let i = 0; i < 4_500_000; i++) {
    if (rank === 0) {
      message[0] = message[249] = i;
      world.send(message, 1);
    } else {
      world.recv(message, 0);
      if (message[0] !== i || message[249] !== i) assert.fail(`message ${i} has sequence number ${message[0]}`);
    }
  }
});

await runScenarios();
