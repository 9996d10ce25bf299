// Guarantees of passive-target epochs: freedom from starvation and deadlock, and the ordering that flush gives.
import { world } from "mpi4ts";
import { assertElements, assertFilled } from "../support/assertions.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds } from "../support/sequencing.ts";
import { withPassiveEpoch } from "../support/windows.ts";

const { rank } = world;
const peer = 1 - rank;

function readElements(win, target, length = 1) {
  const fetched = new Int32Array(length);
  win.get(fetched, target, 0);
  win.flush(target);
  return fetched;
}

for (const [waiterMode, competingMode] of [
  ["exclusive", "shared"],
  ["shared", "exclusive"],
  ["exclusive", "exclusive"],
  ["exclusive", "lockAll"],
  ["lockAll", "exclusive"],
]) {
  scenario(`${waiterMode} is not starved by three ranks that repeatedly acquire ${competingMode}`, { ranks: 4 }, () => {
    const win = world.allocateWindow(Int32Array, 1);
    // When the waiter calls lockAll, each of the other ranks repeatedly locks a different target.
    const target = waiterMode === "lockAll" ? rank : 0;
    const acquire = (mode) => (mode === "lockAll" ? win.lockAll() : win.lock(target, mode));
    if (rank === 3) {
      for (const other of [0, 1, 2]) world.recv(new Uint8Array(0), other);
      sleepSeconds(0.005);
      acquire(waiterMode)[Symbol.dispose]();
      for (const other of [0, 1, 2]) sendSignal(other);
    } else {
      const started = world.isend(new Uint8Array(0), 3);
      while (!world.iprobe(3)) {
        using _ = acquire(competingMode);
        sleepSeconds(0.001);
      }
      started.wait();
      receiveSignal(3);
    }
    win.free();
  });
}

scenario("disposing of a lock that was already unlocked does not release a later lock", { ranks: 1 }, () => {
  const win = world.allocateWindow(Int32Array, 1);
  for (const [acquire, release] of [
    [() => win.lock(0), () => win.unlock(0)],
    [() => win.lockAll(), () => win.unlockAll()],
  ]) {
    const first = acquire();
    release();
    acquire();
    first[Symbol.dispose]();
    assertElements(readElements(win, 0), [0]);
    release();
  }
  win.free();
});

scenario("lockAll holds no lock while it waits for one", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, 1);
  if (rank === 0) {
    using _last = win.lock(1);
    sendSignal(1);
    sleepSeconds();
    using _first = win.lock(0);
    win.put(7, 0, 0);
  } else {
    receiveSignal(0);
    using _ = win.lockAll();
    assertElements(readElements(win, 0), [7]);
  }
  win.free();
});

scenario("a flush orders a put before a later get", { ranks: 2, needs: "racing accesses" }, () => {
  const rounds = 20_000;
  const win = world.allocateWindow(Int32Array, rounds);
  const [observed, observedByAnyRank, fetched] = [new Int32Array(rounds), new Int32Array(rounds), new Int32Array(1)];
  withPassiveEpoch(win, () => {
    for (let round = 0; round < rounds; round++) {
      world.barrier();
      win.put(1, peer, round);
      win.flush(peer);
      win.get(fetched, rank, round);
      win.flush(rank);
      observed[round] = fetched[0];
    }
  });
  world.allreduce(observed, observedByAnyRank, "max");
  assertFilled(observedByAnyRank, 1, "rounds in which one rank saw the other's put");
  win.free();
});

await runScenarios();
