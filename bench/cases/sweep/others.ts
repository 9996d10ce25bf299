// The sweep's `others` section: the calls that the other sections omit, each with typical arguments.
import { alloc, bundle, type Completion, defineOp, free, Layout, waitAny, waitSome, world } from "mpi4ts";
import { formatTime } from "../../harness/table.ts";
import { createLoop, type Loop, measureAfterWarmUp, printOnRankZero } from "./measure.ts";

const GRID_SIDE = 500;
const LONG_LIST_LENGTH = 10_000;
const { rank, size } = world;
const nextRank = (rank + 1) % size;
const previousRank = (rank + size - 1) % size;

export async function sweepOtherCalls(filter: string): Promise<void> {
  using win = world.allocateWindow(Float64Array, GRID_SIDE * GRID_SIDE);
  using dynamicWin = world.createDynamicWindow(Float64Array);
  const [sendValue, receiveValue, grid, attachedArray] = [1, 1, GRID_SIDE * GRID_SIDE, GRID_SIDE * GRID_SIDE].map(
    (length) => alloc(Float64Array, length),
  );
  const attachedOffset = world.allgatherObject(dynamicWin.attach(attachedArray))[nextRank];
  using _ = win.lockAll();
  using _dynamic = dynamicWin.lockAll();
  const nonSharedGrid = new Float64Array(GRID_SIDE * GRID_SIDE);
  const gridRow = grid.subarray(0, GRID_SIDE);
  const column = Layout.strided({ count: GRID_SIDE, stride: GRID_SIDE });
  const scattered = Layout.indexed(
    Array.from(gridRow, (_value, index) => (index * index * 31) % (GRID_SIDE * GRID_SIDE)),
  );
  const box = Layout.box({ shape: [64, 64, 64], start: [1, 1, 1], extent: [10, 5, 10] });
  const sum = defineOp<Float64Array>((left, right) => {
    for (let index = 0; index < left.length; index++) right[index] += left[index];
  });
  const counts = new Array<number>(size).fill(1);
  const halo = bundle([world.recvInit(receiveValue, previousRank), world.sendInit(sendValue, nextRank)]);
  const createAsyncLoop =
    (start: () => PromiseLike<unknown>): Loop =>
    async (iterations) => {
      for (let iteration = 0; iteration < iterations; iteration++) await start();
    };

  const longListBuffers = Array.from({ length: LONG_LIST_LENGTH }, (_value, index) => grid.subarray(index, index + 1));
  /** Each rank sends its next message once it has received one, so the requests complete one at a time. */
  const createLongListLoop = (waitAndCount: (requests: Completion<unknown>[]) => number): Loop =>
    createLoop(() => {
      const requests = longListBuffers.map((buffer) => world.irecv(buffer, previousRank));
      for (let sentCount = 0, receivedCount = 0; sentCount < LONG_LIST_LENGTH; sentCount++) {
        world.send(sendValue, nextRank);
        if (receivedCount <= sentCount) receivedCount += waitAndCount(requests);
      }
    });

  const loops: Record<string, Loop> = {
    "put, 500 contiguous": createLoop(() => win.put(gridRow, nextRank, 0)),
    "put, 500 strided": createLoop(() => win.put(gridRow, nextRank, 0, column)),
    "put, 500 strided, from non-shared": createLoop(() => win.put(column.of(nonSharedGrid), nextRank, 0, column)),
    "put, 500 indexed": createLoop(() => win.put(gridRow, nextRank, 0, scattered)),
    "put, 500 in a box": createLoop(() => win.put(gridRow, nextRank, 0, box)),
    "accumulate, 500 strided": createLoop(() => win.accumulate(gridRow, nextRank, 0, "sum", column)),
    "accumulate, 500 indexed": createLoop(() => win.accumulate(gridRow, nextRank, 0, "sum", scattered)),
    "put, a value": createLoop(() => win.put(1, nextRank, 0)),
    "put, a new subarray of 64": createLoop(() => win.put(grid.subarray(8, 72), nextRank, 0)),
    "put, dynamic window": createLoop(() => dynamicWin.put(sendValue, nextRank, attachedOffset)),
    "rget and wait": createLoop(() => win.rget(sendValue, nextRank, 0).wait()),
    "sendrecv, 500 strided": createLoop(() =>
      world.sendrecv(column.of(grid), nextRank, column.of(grid, 1), previousRank),
    ),
    "isend, irecv, waitAny": createLoop(() => {
      const requests = [world.irecv(receiveValue, previousRank), world.isend(sendValue, nextRank)];
      while (waitAny(requests) >= 0);
    }),
    "10,000 irecv, then send and waitAny for each": createLongListLoop((requests) => Number(waitAny(requests) >= 0)),
    "10,000 irecv, then send and waitSome for each": createLongListLoop((requests) => waitSome(requests).length),
    "send, probe, recvArray": createLoop(() => {
      world.send(sendValue, nextRank);
      world.recvArray(Float64Array, world.probe().source);
    }),
    "a bundle of two requests": createLoop(() => halo.run()),
    "send, await irecv": createAsyncLoop(() => {
      world.send(sendValue, nextRank);
      return world.irecv(receiveValue, previousRank);
    }),
    "await iallreduce": createAsyncLoop(() => world.iallreduce(sendValue, receiveValue, "sum")),
    "allreduce, a value": createLoop(() => world.allreduce(1, "sum")),
    "allreduce, new subarrays": createLoop(() => world.allreduce(grid.subarray(0, 1), grid.subarray(1, 2), "sum")),
    "allreduce, 500 with defineOp": createLoop(() => world.allreduce(gridRow, gridRow, sum)),
    "allgather, unequal blocks": createLoop(() => world.allgather(sendValue, { data: gridRow, counts })),
    bcastObject: createLoop(() => world.bcastObject({ step: 1 }, 0)),
    allgatherObject: createLoop(() => world.allgatherObject({ rank })),
    "dup and free": createLoop(() => world.dup().free()),
    "split and free": createLoop(() => world.split(0)?.free()),
    "allreduceInit and free": createLoop(() => world.allreduceInit(sendValue, receiveValue, "sum").free()),
    "alloc and free, 1 KiB": createLoop(() => free(alloc(Float64Array, 128))),
  };
  const rows: string[][] = [];
  for (const [name, loop] of Object.entries(loops).filter(([key]) => key.includes(filter))) {
    rows.push([name, formatTime(await measureAfterWarmUp(loop))]);
  }
  printOnRankZero("Nanoseconds", ["call", "time"], rows);
}
