// Loops that the conformance suite runs briefly and the stress tests run for longer.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { sleepSeconds } from "./sequencing.ts";

/**
 * Rank 0 sends `count` messages continuously. Rank 1 sleeps ten times while receiving them, and calls `onWakeup` after
 * each sleep.
 */
export function floodSlowReceiver(count, onWakeup = () => {}) {
  const message = new Float64Array(8);
  for (let i = 0; i < count; i++) {
    if (world.rank === 0) {
      message[0] = i;
      world.send(message, 1);
      continue;
    }
    if (i % (count / 10) === 0) {
      sleepSeconds(count * 1e-7);
      onWakeup();
    }
    world.recv(message, 0);
    assert.equal(message[0], i);
  }
}

/** Creates, uses and frees a communicator and three persistent requests in each round. */
export function createAndFreeRepeatedly(rounds) {
  const { rank, size } = world;
  const [contribution, total, received] = [new Float64Array(1), new Float64Array(1), new Float64Array(1)];
  for (let round = 0; round < rounds; round++) {
    const comm = round % 16 === 0 ? world.split(0) : world.dup();
    const handles = [
      comm.allreduceInit(contribution, total, "sum"),
      comm.sendInit(contribution, (rank + 1) % size),
      comm.recvInit(received, (rank + size - 1) % size),
    ];
    contribution[0] = round;
    for (const handle of handles) handle.start();
    for (const handle of handles) handle.wait();
    assert.equal(total[0], round * size);
    assert.equal(received[0], round);
    for (const handle of handles) handle.free();
    comm.free();
  }
}
