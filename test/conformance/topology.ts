// Cartesian and graph topologies.
import assert from "node:assert/strict";
import { PROC_NULL, world } from "mpi4ts";
import { assertElements, assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { rank, size } = world;
const [row, column] = [Math.floor(rank / 3), rank % 3];

function assertShift({ source, dest }, expected) {
  assert.deepEqual([source, dest], expected);
}

scenario("a grid numbers its ranks row by row", { ranks: 6 }, () => {
  const grid = world.cartesian([2, 3]);
  assert.deepEqual([grid.rank, grid.size, grid.dims, grid.coords], [rank, 6, [2, 3], [row, column]]);
  for (const other of range(6)) {
    const coords = [Math.floor(other / 3), other % 3];
    assert.deepEqual(grid.coordsOf(other), coords);
    assert.equal(grid.rankAt(coords), other);
  }
  grid.free();
});

scenario("zeros in dims are replaced by balanced factors, in descending order", { ranks: 6 }, () => {
  const resolveDims = (dims) => {
    using grid = world.cartesian(dims);
    return grid.dims;
  };
  assert.deepEqual(resolveDims([0]), [6]);
  assert.deepEqual(resolveDims([0, 0]), [3, 2]);
  assert.deepEqual(resolveDims([0, 0, 0]), [3, 2, 1]);
  assert.deepEqual(resolveDims([0, 3, 0]), [2, 3, 1]);
});

scenario(
  "shift wraps around a periodic dimension, and returns PROC_NULL past the end of any other",
  { ranks: 6 },
  () => {
    const grid = world.cartesian([2, 3], { periodic: [false, true] });
    const getRankInRow = (displacement) => 3 * row + ((column + displacement + 9) % 3);
    assertShift(grid.shift(0), row === 0 ? [PROC_NULL, rank + 3] : [rank - 3, PROC_NULL]);
    assertShift(grid.shift(0, 2), [PROC_NULL, PROC_NULL]);
    assertShift(grid.shift(1), [getRankInRow(-1), getRankInRow(1)]);
    for (const displacement of [0, -1, 2, 7])
      assertShift(grid.shift(1, displacement), [getRankInRow(-displacement), getRankInRow(displacement)]);
    assert.deepEqual([grid.rankAt([1, -1]), grid.rankAt([0, 4])], [5, 1]);
    grid.free();
  },
);

scenario("sub and dup keep a grid's dimensions and periods", { ranks: 6 }, () => {
  const grid = world.cartesian([2, 3], { periodic: [false, true] });
  const [rows, columns, copy] = [grid.sub([false, true]), grid.sub([true, false]), grid.dup()];
  assert.deepEqual([rows.dims, rows.coords, columns.dims, columns.coords], [[3], [column], [2], [row]]);
  assert.deepEqual(rows.allgatherObject(rank), [3 * row, 3 * row + 1, 3 * row + 2]);
  assert.deepEqual(columns.allgatherObject(rank), [column, column + 3]);
  assertShift(rows.shift(0), [(column + 2) % 3, (column + 1) % 3]);
  assertShift(columns.shift(0), row === 0 ? [PROC_NULL, 1] : [0, PROC_NULL]);
  assert.deepEqual([copy.dims, copy.coords, copy.shift(1)], [grid.dims, grid.coords, grid.shift(1)]);
  const point = grid.sub([false, false]);
  assert.equal(point.size, 1);
  for (const comm of [point, rows, columns, copy, grid]) comm.free();
});

scenario("on a periodic dimension of size 1 or 2, block s arrives as block s xor 1", { ranks: 2 }, () => {
  const grid = world.cartesian([1, 2], { periodic: true });
  const [localBase, peerBase] = [10 * rank, 10 * (1 - rank)];
  const [send, recv] = [Int32Array.from(range(4), (s) => localBase + s), new Int32Array(4)];
  const handle = grid.neighborAlltoallInit(send, recv);
  const forms = [
    () => grid.neighborAlltoall(send, recv),
    () => grid.ineighborAlltoall(send, recv).wait(),
    () => handle.run(),
  ];
  for (const exchange of forms) {
    recv.fill(-1);
    exchange();
    assertElements(recv, [localBase + 1, localBase, peerBase + 3, peerBase + 2]);
  }
  handle.free();
  grid.free();
});

scenario("repeated edges of a graph match in order", { ranks: 2 }, () => {
  const peer = 1 - rank;
  const graph = world.graph({ sources: [peer, rank, peer], destinations: [peer, peer, rank] });
  const recv = new Int32Array(3);
  graph.neighborAlltoall(Int32Array.of(10 * rank, 10 * rank + 1, 10 * rank + 2), recv);
  assertElements(recv, [10 * peer, 10 * rank + 2, 10 * peer + 1]);
  graph.free();
});

scenario("dims whose product is not the communicator's size are ERR_DIMS", { ranks: 6 }, () => {
  for (const dims of [[2, 2], [7], [4, 0], [-2, -3], [1.5, 4]]) assertFails("ERR_DIMS", () => world.cartesian(dims));
});

scenario("invalid coordinates and neighbors are rejected", { ranks: 2 }, () => {
  const grid = world.cartesian([2]);
  const invalidCoordinateCodes = ["ERR_ARG", "ERR_DIMS", "ERR_TOPOLOGY"];
  assertFails("ERR_RANK", () => grid.coordsOf(size));
  assertFails(invalidCoordinateCodes, () => grid.rankAt([2]));
  assertFails(invalidCoordinateCodes, () => grid.rankAt([0, 0]));
  assertFails(invalidCoordinateCodes, () => grid.shift(1));
  assertFails(invalidCoordinateCodes, () => grid.sub([true, true]));
  assertFails("ERR_COUNT", () => grid.neighborAllgather(new Int32Array(1), new Int32Array(3)));
  assertFails("ERR_RANK", () => world.graph({ sources: [size], destinations: [] }));
  grid.free();
});

scenario("a neighbor collective without a topology is ERR_TOPOLOGY", { ranks: 2 }, () => {
  assertFails("ERR_TOPOLOGY", () => world.neighborAllgather(new Int32Array(1), new Int32Array(2)));
  assertFails("ERR_TOPOLOGY", () => world.neighborAlltoall(new Int32Array(2), new Int32Array(2)));
});

await runScenarios();
