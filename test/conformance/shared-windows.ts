// Shared-memory windows.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { ELEMENT_TYPES, range, sum, toScalar } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

/**
 * Calls `body` with the communicator of this node, a shared window on it inside `lockAll`, and a collective function
 * that makes every rank's stores visible to the others.
 */
function withSharedWindow(type, getLength, body) {
  const nodeComm = world.splitShared();
  const win = nodeComm.allocateSharedWindow(type, getLength(nodeComm.rank));
  const publishStores = () => {
    win.sync();
    nodeComm.barrier();
    win.sync();
  };
  win.lockAll();
  body({ nodeComm, win, publishStores });
  win.unlockAll();
  win.free();
  nodeComm.free();
}

const getUnequalLength = (rank) => [3, 0, 5, 1][rank];

scenario("every rank can load from and store to every other rank's memory", { ranks: [1, 4] }, () => {
  for (const type of ELEMENT_TYPES) {
    withSharedWindow(type, getUnequalLength, ({ nodeComm, win, publishStores }) => {
      const { rank, size } = nodeComm;
      assertElements(win.local, new type(getUnequalLength(rank)));
      publishStores();
      win.shared((rank + 1) % size).fill(toScalar(type, ((rank + 1) % size) + 1));
      publishStores();
      assertFilled(win.local, toScalar(type, rank + 1));
      for (const owner of range(size)) {
        assert.deepEqual([win.shared(owner).constructor, win.shared(owner).length], [type, getUnequalLength(owner)]);
        assertFilled(win.shared(owner), toScalar(type, owner + 1));
      }
    });
  }
});

scenario("the ranks' segments are contiguous, in rank order", { ranks: 4 }, () => {
  withSharedWindow(Int16Array, getUnequalLength, ({ nodeComm, win, publishStores }) => {
    win.local.fill(nodeComm.rank + 1);
    publishStores();
    const { buffer, byteOffset } = win.shared(0);
    assertElements(
      new Int16Array(buffer, byteOffset, sum(range(4).map(getUnequalLength))),
      [1, 1, 1, 3, 3, 3, 3, 3, 4],
    );
  });
});

scenario("one-sided operations access the same memory, within the target's segment", { ranks: [1, 4] }, () => {
  withSharedWindow(Int32Array, getUnequalLength, ({ nodeComm, win, publishStores }) => {
    win.accumulate(2, 0, 2, "sum");
    assertFails("ERR_RMA_RANGE", () => win.put(1, 0, 3));
    win.flush();
    publishStores();
    assertElements(win.shared(0), [0, 0, 2 * nodeComm.size]);
  });
});

scenario("all ranks may pass length 0", { ranks: 4 }, () => {
  const getZeroLength = () => 0;
  withSharedWindow(Int32Array, getZeroLength, ({ win }) => assert.equal(win.shared(0).length, 0));
});

scenario("shared rejects an invalid rank, and any other flavor of window", { ranks: 4 }, () => {
  withSharedWindow(Int32Array, getUnequalLength, ({ nodeComm, win }) =>
    assertFails("ERR_RANK", () => win.shared(nodeComm.size)),
  );
  const plain = world.allocateWindow(Int32Array, 1);
  assertFails(["ERR_WIN", "ERR_RMA_FLAVOR"], () => plain.shared((world.rank + 1) % world.size));
  plain.free();
});

await runScenarios();
