// RMA synchronization cases: an 8-byte put under each synchronization mode, and the cost of creating a window.
import { type Win, world } from "mpi4ts";
import { type Loop, restrictToRankZero, runCase } from "../harness/measure.ts";
import { type Buffers, getBuffers } from "./buffers.ts";
import { getDoubleCount, KiB } from "./payloads.ts";

const CYCLED_WINDOW_BYTES = 8 * KiB;
const { rank } = world;
const peer = 1 - rank;

function createLockPutLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  return restrictToRankZero((iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.lock(1, "exclusive");
      win.put(src, 1, 0);
      win.unlock(1);
    }
  });
}

function createFencePutLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  return (iterations) => {
    win.fence();
    for (let i = 0; i < iterations; i++) {
      win.put(src, peer, 0);
      win.fence();
    }
    win.fence("nosucceed");
  };
}

function createPscwPutLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  const peerGroup = world.group.include([peer]);
  return (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.post(peerGroup);
      win.start(peerGroup);
      win.put(src, peer, 0);
      win.complete();
      win.wait();
    }
  };
}

/** MPI has no notified put, so the C baseline puts the data and then increments a flag. */
function createNotifyPingpongLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  return (iterations) => {
    win.lockAll();
    for (let i = 0; i < iterations; i++) {
      if (rank === 0) win.putNotify(src, 1, 0);
      win.waitNotify(peer);
      if (rank === 1) win.putNotify(src, 0, 0);
    }
    win.unlockAll();
  };
}

function repeatAllocateAndFree(iterations: number): void {
  const length = getDoubleCount(CYCLED_WINDOW_BYTES);
  for (let i = 0; i < iterations; i++) world.allocateWindow(Float64Array, length).free();
}

export function runSynchronizationCases(win: Win<Float64Array>): void {
  runCase("lock-put", 8, createLockPutLoop(win, getBuffers(8)));
  runCase("fence-put", 8, createFencePutLoop(win, getBuffers(8)));
  runCase("pscw-put", 8, createPscwPutLoop(win, getBuffers(8)));
  runCase("notify-pingpong", 8, createNotifyPingpongLoop(win, getBuffers(8)), 2);
  runCase("window-cycle", CYCLED_WINDOW_BYTES, repeatAllocateAndFree);
}
