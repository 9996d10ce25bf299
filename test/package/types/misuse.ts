// Never run. Each line after "@ts-expect-error" must fail to compile, and every other line must compile.
import { alloc, defineOp, Layout, pool, world } from "mpi4ts";
import { farm, GlobalArray, sparseReduce } from "mpi4ts/tools";

const doubles = new Float64Array(4);
const floats = new Float32Array(4);
const halves = alloc(Float16Array, 4);
const integers = new Int32Array(4);
const bigints = new BigInt64Array(4);
const shared = alloc(Float64Array, 4);
const layout = Layout.strided({ count: 2, stride: 2 });

world.allreduce(doubles, shared, "sum");
world.allreduce(shared, doubles, "maxloc");
world.allreduce(layout.of(doubles), layout.of(shared), "max");
world.allreduce(integers, integers, "bxor");
world.allreduce(halves, new Float16Array(4), "sum");
world.allreduce(1n, "bxor") satisfies bigint;
// @ts-expect-error: a plain array
world.send([1, 2], 0);
// @ts-expect-error: mismatched element types
world.allreduce(doubles, floats, "sum");
// @ts-expect-error: mismatched element types, in regions
world.iallreduce(layout.of(doubles), layout.of(integers), "sum");
// @ts-expect-error: mismatched element types, in blocks
world.gatherInit(doubles, { data: integers, counts: [4] }, 0);
// @ts-expect-error: mismatched element types, in lists
world.alltoall([doubles], [floats]);
// @ts-expect-error: a bitwise op on floats
world.allreduce(doubles, doubles, "bxor");
// @ts-expect-error: a bitwise op on half-precision floats
world.allreduce(halves, halves, "bxor");
// @ts-expect-error: mismatched precisions
world.allreduce(halves, floats, "sum");
// @ts-expect-error: a logical op on floats
world.scan(floats, floats, "land");
// @ts-expect-error: an op that is valid only in RMA calls
world.reduce(integers, integers, "replace", 0);
// @ts-expect-error: the sum of bigints is a bigint
world.allreduce(1n, "sum") satisfies number;
// @ts-expect-error: the received array has the requested type
world.recvArray(Int32Array).value satisfies Float64Array;
// @ts-expect-error: not a typed array constructor
alloc(Array, 4);

const win = world.allocateWindow(Float64Array, 4);
const bigWin = world.createWindow(alloc(BigInt64Array, 4));
win.put(doubles, 0, 0);
win.accumulate(1, 0, 0, "replace");
bigWin.accumulate(bigints, 0, 0, "bor");
bigWin.compareAndSwap(0n, 1n, 0, 0) satisfies bigint;
// @ts-expect-error: mismatched element type
win.put(floats, 0, 0);
// @ts-expect-error: mismatched element type, in a region
win.get(layout.of(integers), 0, 0);
// @ts-expect-error: a bigint for doubles
win.put(1n, 0, 0);
// @ts-expect-error: a number for bigints
bigWin.fetchAndOp(1, 0, 0, "sum");
// @ts-expect-error: a bitwise op on floats
win.accumulate(doubles, 0, 0, "band");
const userOp = defineOp(() => {});
// @ts-expect-error: a user-defined op is valid only in collectives
win.accumulate(doubles, 0, 0, userOp);
// @ts-expect-error: mismatched element type
world.createDynamicWindow(Int32Array).attach(shared);

const matrix = new GlobalArray(world, Float64Array, [2, 2]);
matrix.put(matrix.get([0, 0], [2, 2], doubles), [0, 0], [2, 2]);
sparseReduce(world, 4, integers, doubles, shared) satisfies Float64Array;
farm(world, 4, String) satisfies string[] | undefined;
// @ts-expect-error: mismatched element type
matrix.put(integers, [0, 0], [2, 2]);
// @ts-expect-error: a bitwise op on floats
matrix.accumulate(doubles, [0, 0], [2, 2], "bor");
// @ts-expect-error: mismatched element types
sparseReduce(world, 4, integers, doubles, floats);
// @ts-expect-error: only rank 0 has results
farm(world, 4, String).length;
// @ts-expect-error: the array has the requested type
pool("job.ts").alloc(Int32Array, 4) satisfies Float64Array;
