// Creating, duplicating, splitting and freeing communicators.
import assert from "node:assert/strict";
import { commSelf, waitAll, world } from "mpi4ts";
import { assertElements, assertFails, assertStatus } from "../support/assertions.ts";
import { range, sum } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";
import { createAndFreeRepeatedly } from "../support/workloads.ts";

const { rank, size } = world;

/** Asserts that messages, collectives and windows on `comm` all number the world ranks `members` in that order. */
function assertMembers(comm, members) {
  assert.deepEqual([comm.size, comm.rank], [members.length, members.indexOf(rank)]);
  assert.deepEqual(comm.group.translate(range(comm.size), world.group), members);
  assert.equal(comm.allreduce(rank, "sum"), sum(members));
  assert.equal(comm.bcastObject(rank, comm.size - 1), members.at(-1));

  const [left, right] = [(comm.rank + comm.size - 1) % comm.size, (comm.rank + 1) % comm.size];
  const request = comm.isend(Int32Array.of(rank), right, 2);
  const received = new Int32Array(1);
  assertStatus(comm.recv(received), [left, 2, 1]);
  assertElements(received, [members[left]]);
  request.wait();

  const win = comm.allocateWindow(Int32Array, 1);
  win.fence();
  win.put(rank + 1, right, 0);
  win.fence();
  assertElements(win.local, [members[left] + 1]);
  win.free();
}

scenario("a duplicate has the same ranks", { ranks: [2, 5] }, () => {
  const first = world.dup();
  const second = first.dup({ mixedCollectives: true });
  first.free();
  assertMembers(second, range(size));
  second.free();
  using selfCopy = commSelf.dup();
  assertMembers(selfCopy, [rank]);
});

scenario("a message matches only receives on its own communicator", { ranks: 2 }, () => {
  const comms = [world, world.dup(), world.dup(), world.split(0)];
  if (rank === 0) waitAll(comms.map((comm, i) => comm.isend(Int32Array.of(i), 1)));
  else for (const i of [3, 1, 2, 0]) assertElements(comms[i].recvArray(Int32Array).value, [i]);
  for (const comm of comms.slice(1)) comm.free();
});

scenario("collectives on two communicators may begin in opposite orders", { ranks: [2, 5] }, () => {
  const comms = [world.dup(), world.dup()];
  const values = [Int32Array.of(1), Int32Array.of(10)];
  waitAll((rank % 2 ? [0, 1] : [1, 0]).map((i) => comms[i].iallreduce(values[i], values[i], "sum")));
  assert.deepEqual([values[0][0], values[1][0]], [size, 10 * size]);
  for (const comm of comms) comm.free();
});

scenario("dupLocal needs no other rank, and succeeds on all or none", { ranks: [2, 5] }, () => {
  if (rank > 0) receiveSignal(rank - 1);
  const comm = world.dupLocal();
  if (rank < size - 1) sendSignal(rank + 1);
  assert.equal(world.allreduce(comm ? 1 : 0, "sum"), comm ? size : 0);
  if (comm) assertMembers(comm, range(size));
  comm?.free();
});

scenario(
  "a message can be sent on a duplicate before the receiver has created it",
  { ranks: 2, needs: "local duplicates" },
  () => {
    for (const duplicate of [() => world.dup(), () => world.dupLocal()]) {
      if (rank === 1) receiveSignal(0);
      const comm = duplicate();
      if (rank === 0) {
        const request = comm.isend(Int32Array.of(4), 1);
        sendSignal(1);
        request.wait();
      } else {
        assertElements(comm.recvArray(Int32Array).value, [4]);
      }
      comm.free();
    }
  },
);

scenario("split orders each color by key, then by rank", { ranks: [2, 5] }, () => {
  const sameColor = range(size).filter((other) => other % 2 === rank % 2);
  const color = 1000 * (rank % 2);
  const [unkeyed, tied, reversed] = [world.split(color), world.split(color, 7), world.split(color, -rank)];
  assertMembers(unkeyed, sameColor);
  assertMembers(tied, sameColor);
  assertMembers(reversed, [...sameColor].reverse());
  for (const comm of [unkeyed, tied, reversed]) comm.free();
});

scenario("split excludes a rank without a color, and the result can be split again", { ranks: 5 }, () => {
  const outer = world.split(rank === 2 ? undefined : 0, -rank);
  assert.equal(outer === undefined, rank === 2);
  if (!outer) return;
  assertMembers(outer, [4, 3, 1, 0]);
  const inner = outer.split(outer.rank >> 1);
  assertMembers(inner, rank > 2 ? [4, 3] : [1, 0]);
  inner.free();
  outer.free();
});

scenario("ranks that have created different numbers of communicators can create one together", { ranks: 5 }, () => {
  const half = world.split(rank % 2);
  const extras = range(rank % 2 ? 3 : 1).map(() => half.dup());
  const worldCopy = world.dup();
  assertMembers(worldCopy, range(size));
  for (const comm of [worldCopy, ...extras, half]) comm.free();
});

scenario("create uses a group's ranks, in the group's order", { ranks: 5 }, () => {
  const members = [4, 0, 3];
  const comm = world.create(world.group.include(members));
  assert.equal(comm !== undefined, members.includes(rank));
  if (comm) assertMembers(comm, members);
  comm?.free();
  assert.equal(world.create(world.group.include([])), undefined);
});

scenario("splitShared groups ranks by node", { ranks: [2, 5] }, () => {
  const nodeComm = world.splitShared();
  const leaders = world.allgatherObject(nodeComm.bcastObject(rank, 0));
  const members = range(size).filter((other) => leaders[other] === leaders[rank]);
  assertMembers(nodeComm, members);
  nodeComm.free();
});

scenario("splitShared contains every rank", { ranks: 5, needs: "one machine" }, () => {
  using nodeComm = world.splitShared();
  assert.equal(nodeComm.size, size);
});

scenario("pending requests and windows outlive their communicator", { ranks: 2 }, () => {
  const comm = world.dup();
  const received = new Int32Array(1);
  const win = comm.allocateWindow(Int32Array, 1);
  const requests = [comm.irecv(received, 1 - rank), comm.isend(Int32Array.of(rank + 1), 1 - rank)];
  comm.free();
  waitAll(requests);
  win.fence();
  win.put(received, 1 - rank, 0);
  win.fence();
  assertElements(win.local, [rank + 1]);
  win.free();
});

scenario("communicators and persistent requests are created and freed 3,000 times", { ranks: 2 }, () =>
  createAndFreeRepeatedly(3000),
);

scenario("a freed communicator is ERR_COMM", { ranks: 2 }, () => {
  const [freed, disposed] = [world.dup(), world.dup()];
  freed.free();
  disposed[Symbol.dispose]();
  const data = new Int32Array(1);
  for (const comm of [freed, disposed]) {
    assertFails("ERR_COMM", () => comm.send(data, 0));
    assertFails("ERR_COMM", () => comm.irecv(data));
    assertFails("ERR_COMM", () => comm.barrier());
    assertFails("ERR_COMM", () => comm.allreduce(1, "sum"));
    assertFails("ERR_COMM", () => comm.bcastInit(data, 0));
    assertFails("ERR_COMM", () => comm.dup());
    assertFails("ERR_COMM", () => comm.allocateWindow(Int32Array, 1));
  }
});

scenario("world cannot be freed, and a color must be a non-negative integer", { ranks: 2 }, () => {
  assertFails("ERR_COMM", () => world.free());
  for (const color of [-5, 0.5, NaN]) assertFails("ERR_ARG", () => world.split(color));
});

await runScenarios();
