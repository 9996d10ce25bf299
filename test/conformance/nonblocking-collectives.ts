// Non-blocking collectives: progress, ordering and concurrency.
import assert from "node:assert/strict";
import { waitAll, world } from "mpi4ts";
import { assertFilled } from "../support/assertions.ts";
import { LARGE_LENGTH, range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;
const rankSum = (size * (size - 1)) / 2;

scenario("a blocking allreduce can run between an iallreduce and its wait", { ranks: [2, 5] }, () => {
  for (const length of [1, LARGE_LENGTH]) {
    const [outer, inner] = [new Float64Array(length).fill(rank), new Float64Array(length).fill(1)];
    const request = world.iallreduce(outer, outer, "sum");
    world.allreduce(inner, inner, "sum");
    request.wait();
    assertFilled(outer, rankSum);
    assertFilled(inner, size);
  }
});

scenario("no non-blocking collective call blocks on a rank that has not started it", { ranks: [2, 5] }, () => {
  const createBlock = () => new Int32Array(20_000);
  const createAllBlocks = () => new Int32Array(20_000 * size);
  if (rank > 0) receiveSignal(rank - 1);
  const requests = [
    world.ibarrier(),
    world.ibcast(createBlock(), size - 1),
    world.ibcastObject("text", size - 1),
    world.ireduce(createBlock(), createBlock(), "sum", 0),
    world.iallreduce(createBlock(), createBlock(), "sum"),
    world.ireduceScatter(createAllBlocks(), createBlock(), "sum"),
    world.iscan(createBlock(), createBlock(), "sum"),
    world.iexscan(createBlock(), createBlock(), "sum"),
    world.igather(createBlock(), createAllBlocks(), 0),
    world.iscatter(createAllBlocks(), createBlock(), size - 1),
    world.iallgather(createBlock(), createAllBlocks()),
    world.ialltoall(createAllBlocks(), createAllBlocks()),
  ];
  if (rank < size - 1) sendSignal(rank + 1);
  waitAll(requests);
});

scenario("300 collectives are in flight at once, and waited for in any order", { ranks: [2, 5] }, () => {
  const arrays = range(300).map((i) => new Int32Array(i % 50 === 1 ? 30_000 : 2).fill(rank + i));
  const requests = arrays.map((a, i) => (i % 3 ? world.iallreduce(a, a, "sum") : world.ibcast(a, i % size)));
  for (const i of new Random(rank).shuffle(range(300))) {
    requests[i].wait();
    assertFilled(arrays[i], i % 3 ? rankSum + size * i : (i % size) + i, `collective ${i}`);
  }
});

scenario("ranks may wait for, test or await the same collective", { ranks: [2, 5] }, async () => {
  const completionMethods = [
    (request) => request.wait(),
    (request) => spinUntil(() => request.test()),
    (request) => request,
  ];
  for (const round of range(3)) {
    const data = new Float64Array(40_000).fill(rank);
    await completionMethods[(rank + round) % 3](world.iallreduce(data, data, "sum"));
    assertFilled(data, rankSum);
  }
});

scenario("consecutive collectives never receive one another's data", { ranks: [2, 5] }, () => {
  const data = new Int32Array(1);
  for (const round of range(2000)) {
    const root = (round >> 6) % size;
    world.bcast(data.fill(rank + round), root);
    assert.equal(data[0], root + round);
    world.reduce(data, data, "sum", root);
    assert.equal(data[0], (rank === root ? size : 1) * (root + round));
    if (round % 100 === 0) assert.equal(world.allreduce(round, "sum"), size * round);
  }
});

scenario("send and recv may have the same base address if their blocks are disjoint", { ranks: [1, 3] }, () => {
  for (const count of [1, 1000]) {
    const counts = range(size).map(() => count);
    const offsets = range(size).map((peer) => (size + peer) * count);
    const fillBlocks = (getValue) => range(size).flatMap((peer) => range(count).map(() => getValue(peer)));
    const createData = () =>
      Float64Array.from([...fillBlocks((peer) => 10 * rank + peer), ...fillBlocks((peer) => -1 - peer)]);
    const getSecondHalf = (data) => [...data.subarray(size * count)];
    for (const prefix of ["", "i"]) {
      const call = (name, ...args) => world[prefix + name](...args)?.wait();
      let data = createData();
      call("alltoall", { data, counts }, { data, counts, offsets });
      assert.deepEqual(
        getSecondHalf(data),
        fillBlocks((peer) => 10 * peer + rank),
        `${prefix}alltoall`,
      );
      data = createData();
      call("gather", data.subarray(0, count), { data, counts, offsets }, 0);
      assert.deepEqual(
        getSecondHalf(data),
        fillBlocks((peer) => (rank === 0 ? 10 * peer : -1 - peer)),
        `${prefix}gather`,
      );
      data = createData();
      call("scatter", { data, counts, offsets }, data.subarray(0, count), 0);
      assertFilled(data.subarray(0, count), -1 - rank, `${prefix}scatter`);
      // Rank 0 contributes an empty block, at the address of its receive buffer.
      data = createData();
      const contribution = Float64Array.from(range(count), () => rank);
      call("allgather", rank === 0 ? data.subarray(0, 0) : contribution, { data, counts: counts.with(0, 0) });
      assert.deepEqual([...data.subarray(0, (size - 1) * count)], fillBlocks((peer) => peer).slice(count));
    }
  }
});

await runScenarios();
