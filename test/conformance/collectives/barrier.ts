// The blocking, non-blocking and persistent forms of barrier.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { RANK_COUNTS } from "../../support/collective-property.ts";
import { range } from "../../support/data.ts";
import { scenario } from "../../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds } from "../../support/sequencing.ts";

const { rank, size } = world;

scenario("no rank exits a barrier before all have entered it, in every form", { ranks: RANK_COUNTS }, () => {
  const arrivals = world.allocateWindow(Int32Array, rank === 0 ? 1 : 0);
  const handle = world.barrierInit();
  const forms = [() => world.barrier(), () => world.ibarrier().wait(), () => handle.run(), () => handle.start().wait()];
  arrivals.lockAll();
  let expected = 0;
  for (const barrier of forms) {
    for (const lateRank of range(size)) {
      if (rank === lateRank) sleepSeconds(0.0005);
      arrivals.fetchAndOp(1, 0, 0, "sum");
      arrivals.flush(0);
      barrier();
      expected += size;
      assert.ok(
        arrivals.fetchAndOp(0, 0, 0, "noop") >= expected,
        `exited the barrier before rank ${lateRank} entered it`,
      );
    }
  }
  arrivals.unlockAll();
  handle.free();
  arrivals.free();
});

scenario(
  "ibarrier returns immediately, and is incomplete until every rank has called it",
  { ranks: [2, 9, 17] },
  () => {
    const lateRank = size - 1;
    if (rank === lateRank) for (const other of range(lateRank)) receiveSignal(other);
    const request = world.ibarrier();
    if (rank !== lateRank) {
      assert.equal(request.test(), false);
      sendSignal(lateRank);
    }
    request.wait();
  },
);
