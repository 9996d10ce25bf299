// Point-to-point cases on two ranks. The ping-pong cases report the one-way time.
import { type Request, waitAll, world } from "mpi4ts";
import { type Loop, runCase } from "../harness/measure.ts";
import { type Buffers, getBuffers } from "./buffers.ts";
import { KiB, MiB, SMALL_OBJECT } from "./payloads.ts";

const BURST_LENGTH = 64;
const { rank } = world;
const peer = 1 - rank;

function createPingpongLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) {
      if (rank === 0) world.send(src, 1, 0);
      world.recv(dst, peer, 0);
      if (rank === 1) world.send(src, 0, 0);
    }
  };
}

/** Each rank sends back what it has just received, so the data is always freshly written. */
function createEchoLoop({ dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) {
      if (rank === 0) world.send(dst, 1, 0);
      world.recv(dst, peer, 0);
      if (rank === 1) world.send(dst, 0, 0);
    }
  };
}

/** Each iteration sends BURST_LENGTH nonblocking one-element messages, and receives an empty acknowledgment. */
function createStreamLoop({ src, dst }: Buffers): Loop {
  const localBuffer = rank === 0 ? src : dst;
  const elements = Array.from(localBuffer, (_, k) => localBuffer.subarray(k, k + 1));
  const empty = localBuffer.subarray(0, 0);
  const requests: Request<unknown>[] = [];
  return (iterations) => {
    for (let i = 0; i < iterations; i++) {
      let k = 0;
      for (const element of elements) {
        requests[k++] = rank === 0 ? world.isend(element, 1, 0) : world.irecv(element, 0, 0);
      }
      waitAll(requests);
      if (rank === 0) world.recv(empty, 1, 1);
      else world.send(empty, 0, 1);
    }
  };
}

function repeatObjectPingpong(iterations: number): void {
  for (let i = 0; i < iterations; i++) {
    if (rank === 0) world.sendObject(SMALL_OBJECT, 1, 0);
    world.recvObject(peer, 0);
    if (rank === 1) world.sendObject(SMALL_OBJECT, 0, 0);
  }
}

export function runPointToPointCases(): void {
  for (const bytes of [8, KiB, 64 * KiB, 4 * MiB]) runCase("pingpong", bytes, createPingpongLoop(getBuffers(bytes)), 2);
  for (const bytes of [64 * KiB, 4 * MiB]) runCase("echo", bytes, createEchoLoop(getBuffers(bytes)), 2);
  runCase("stream", 8, createStreamLoop(getBuffers(BURST_LENGTH * 8)), BURST_LENGTH);
  runCase("object-pingpong", 0, repeatObjectPingpong, 2);
}
