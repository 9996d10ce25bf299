// Functions that order the actions of two ranks.
import { world } from "mpi4ts";

const SIGNAL_TAG = 999_999;
const emptyMessage = new Uint8Array(0);

export function sendSignal(rank) {
  world.send(emptyMessage, rank, SIGNAL_TAG);
}

export function receiveSignal(rank) {
  world.recv(emptyMessage, rank, SIGNAL_TAG);
}

/** If `condition` never holds, the scenario fails by its timeout. */
export function spinUntil(condition) {
  while (!condition());
}

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/**
 * Sleeps to give a peer time to enter a blocking call, which the peer cannot signal. A scenario must pass however long
 * the sleep takes.
 */
export function sleepSeconds(seconds = 0.02) {
  Atomics.wait(neverNotified, 0, 0, seconds * 1000);
}
