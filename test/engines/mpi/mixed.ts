// Rank 0 of a job whose rank 1 is mixed.c.
import assert from "node:assert/strict";
import { Layout, world } from "mpi4ts";

world.send(Layout.strided({ count: 3, stride: 2 }).of(Float64Array.of(1, 0, 2, 0, 4)), 1, 7);
assert.deepEqual(world.recvArray(Int32Array), { value: Int32Array.of(3, 6), source: 1, tag: 8 });

world.bcast(Float32Array.of(2.5), 0);
assert.equal(world.allreduce(1, "sum"), 26);

const received = new Int32Array(2);
await world.iallgather(Int32Array.of(20), received);
assert.deepEqual([...received], [20, 21]);
world.gather(Int32Array.of(5), received.fill(0), 0);
assert.deepEqual([...received], [5, 21]);
world.alltoall(Int32Array.of(30, 31), received);
assert.deepEqual([...received], [30, 3]);
world.barrier();

console.log("TypeScript passed");
