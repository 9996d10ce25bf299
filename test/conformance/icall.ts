// icall, which runs a module's default export on one thread of each rank, with a duplicate of the communicator.
import assert from "node:assert/strict";
import { alloc, free, isRankMain, world } from "mpi4ts";
import { assertElements } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const { rank, size } = world;

const FUNCTIONS = {
  describe: (comm) => ({ rank: comm.rank, members: comm.allgatherObject(world.rank), isRankMain }),
  sum: (comm, value) => comm.allreduce(value, "sum"),
  sumInPlace: (comm, array) => comm.allreduce(array, array, "sum"),
  sendRight(comm, value) {
    const request = comm.isendObject(value, (comm.rank + 1) % comm.size);
    const received = comm.recvObject().value;
    request.wait();
    return received;
  },
  fail() {
    throw new RangeError("on purpose");
  },
};

export default (comm, { name, value }) => FUNCTIONS[name](comm, value);

const icall = (comm, name, value = undefined) => comm.icall(import.meta.url, { name, value });

scenario("the module gets the ranks of the communicator, on other threads", { ranks: 3 }, async () => {
  const reversed = world.split(0, -rank);
  assert.deepEqual(await icall(reversed, "describe"), { rank: 2 - rank, members: [2, 1, 0], isRankMain: false });
  reversed.free();
});

scenario("icall returns before the other ranks have called it", { ranks: 3 }, () => {
  if (rank > 0) receiveSignal(rank - 1);
  const request = icall(world, "sum", 1);
  if (rank < size - 1) sendSignal(rank + 1);
  assert.equal(request.wait(), size);
});

scenario("the module's messages do not match receives on the parent communicator", { ranks: 3 }, () => {
  const parentReceive = world.irecvObject();
  assert.equal(icall(world, "sendRight", "inner").wait(), "inner");
  world.sendObject("outer", (rank + 1) % size);
  assert.equal(parentReceive.wait().value, "outer");
});

scenario("several calls run at once, and may be waited for in any order", { ranks: 3 }, () => {
  for (const round of range(20)) {
    const requests = range(3).map((i) => icall(world, "sum", round + i));
    for (const i of range(3).map((i) => (i + rank) % 3)) assert.equal(requests[i].wait(), size * (round + i));
  }
});

scenario("a shared array in arg is passed by reference", { ranks: 3 }, () => {
  const array = alloc(Int32Array, 2).fill(rank);
  icall(world, "sumInPlace", array).wait();
  assertElements(array, [3, 3]);
  free(array);
});

scenario("an error fails the request, and the next call works", { ranks: 3 }, () => {
  assert.throws(() => icall(world, "fail").wait(), { name: "RangeError", message: /on purpose/ });
  assert.equal(icall(world, "sum", 2).wait(), 2 * size);
});

await runScenarios();
