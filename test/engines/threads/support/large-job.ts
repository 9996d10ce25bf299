// Workloads in which every rank has many peers or many windows, and a measure of the control memory that they take.
import assert from "node:assert/strict";
import { workerData } from "node:worker_threads";
import { world } from "mpi4ts";
import { POOL_TOP } from "../../../../src/shm/heap-layout.ts";

const { rank, size } = world;

/** Collective. Returns the job's peak control memory so far. */
export function getPeakControlBytes(): number {
  world.barrier();
  const bytes = 4 * new Int32Array(workerData.mpi4ts.identity.descriptor.heap.memory.buffer)[POOL_TOP];
  return world.allreduce(bytes, "max");
}

/** Collective. Runs `roundCount` all-to-alls with blocks of each size in `blockSizes`, in bytes. */
export function runAlltoalls(blockSizes: number[], roundCount: number) {
  const maxLength = Math.max(...blockSizes) / 4;
  const received = new Int32Array(size * maxLength);
  // The send blocks overlap, which halves the test's memory.
  const sent = new Int32Array(size + maxLength);
  for (const length of blockSizes.map((bytes) => bytes / 4)) {
    const sendBlocks = Array.from({ length: size }, (_, peer) => sent.subarray(peer, peer + length));
    const receiveBuffer = received.subarray(0, size * length);
    for (let round = 0; round < roundCount; round++) {
      for (let index = 0; index < sent.length; index++) sent[index] = (rank << 16) + index + round;
      world.alltoall(sendBlocks, receiveBuffer);
      for (let peer = 0; peer < size; peer++) {
        assert.equal(received[peer * length], (peer << 16) + rank + round);
        assert.equal(received[peer * length + length - 1], (peer << 16) + rank + length - 1 + round);
      }
    }
  }
}

/** Collective. Creates `count` windows, and uses each in every type of epoch with 4 neighbors on a grid. */
export function createUsedWindows(count: number) {
  const rowLength = Math.floor(Math.sqrt(size));
  // The neighbor in direction `d` has this rank as its neighbor in direction `d ^ 1`.
  const neighbors = [1, -1, rowLength, -rowLength].map((distance) => (rank + distance + size) % size);
  return Array.from({ length: count }, () => {
    const win = world.allocateWindow(Int32Array, 16);
    const putToNeighbors = (epoch: number) => {
      for (const [direction, peer] of neighbors.entries())
        win.put(Int32Array.of(rank), peer, 4 * epoch + (direction ^ 1));
    };
    win.fence();
    putToNeighbors(0);
    win.fence("nosucceed");

    win.post(neighbors);
    win.start(neighbors);
    putToNeighbors(1);
    win.complete();
    win.wait();

    for (const [direction, peer] of neighbors.entries()) {
      win.lock(peer);
      win.put(Int32Array.of(rank), peer, 8 + (direction ^ 1));
      win.unlock(peer);
    }

    win.lockAll();
    putToNeighbors(3);
    for (const peer of neighbors) win.notify(peer);
    win.unlockAll();
    for (const peer of neighbors) win.waitNotify(peer);
    assert.deepEqual([...win.local], [...neighbors, ...neighbors, ...neighbors, ...neighbors]);
    return win;
  });
}
