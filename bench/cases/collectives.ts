// Collective cases, on any number of ranks. The root changes in every iteration, so that no rank can run ahead.
import { type Comm, type Persistent, world } from "mpi4ts";
import { type Loop, runCase } from "../harness/measure.ts";
import { type Buffers, getBuffers } from "./buffers.ts";
import { KiB, MiB } from "./payloads.ts";

const ALLREDUCE_SIZES = [8, 8 * KiB, MiB];
const { size } = world;

function repeatBarrier(iterations: number): void {
  for (let i = 0; i < iterations; i++) world.barrier();
}

function createAllreduceLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.allreduce(src, dst, "sum");
  };
}

/** Each result is the next input, so the data is always freshly written. */
function createAllreduceChainLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.allreduce(i & 1 ? dst : src, i & 1 ? src : dst, "max");
  };
}

function createIallreduceLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.iallreduce(src, dst, "sum").wait();
  };
}

function createStartAndWaitLoop(request: Persistent): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) {
      request.start();
      request.wait();
    }
  };
}

function createPersistentRunLoop(request: Persistent): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) request.run();
  };
}

function createBcastLoop({ dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.bcast(dst, i % size);
  };
}

function createAlltoallLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.alltoall(src, dst);
  };
}

function createReduceLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.reduce(src, dst, "sum", i % size);
  };
}

function createAllgatherLoop({ src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) world.allgather(src, dst);
  };
}

function createNeighborAlltoallLoop(ring: Comm, { src, dst }: Buffers): Loop {
  return (iterations) => {
    for (let i = 0; i < iterations; i++) ring.neighborAlltoall(src, dst);
  };
}

function runPersistentCases(bytes: number): void {
  const { src, dst } = getBuffers(bytes);
  using request = world.allreduceInit(src, dst, "sum");
  runCase("allreduce-persistent", bytes, createStartAndWaitLoop(request));
  runCase("allreduce-run", bytes, createPersistentRunLoop(request));
}

export function runCollectiveCases(): void {
  runCase("barrier", 0, repeatBarrier);
  for (const bytes of ALLREDUCE_SIZES) runCase("allreduce", bytes, createAllreduceLoop(getBuffers(bytes)));
  for (const bytes of [8 * KiB, MiB]) runCase("allreduce-chain", bytes, createAllreduceChainLoop(getBuffers(bytes)));
  runCase("iallreduce", 8, createIallreduceLoop(getBuffers(8)));
  for (const bytes of ALLREDUCE_SIZES) runPersistentCases(bytes);
  for (const bytes of [8, MiB]) runCase("bcast", bytes, createBcastLoop(getBuffers(bytes)));
  for (const bytes of [KiB, 64 * KiB]) runCase("alltoall", bytes, createAlltoallLoop(getBuffers(bytes * size)));
  for (const bytes of [8, MiB]) runCase("reduce", bytes, createReduceLoop(getBuffers(bytes)));
  for (const bytes of [KiB, 64 * KiB])
    runCase("allgather", bytes, createAllgatherLoop(getBuffers(bytes, bytes * size)));
  using ring = world.cartesian([size], { periodic: true });
  runCase("neighbor-alltoall", KiB, createNeighborAlltoallLoop(ring, getBuffers(2 * KiB)));
}
