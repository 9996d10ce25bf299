// One iteration of each data-movement call, by name.
import { type Numbers, type Win, world } from "mpi4ts";

const { rank, size } = world;
const nextRank = (rank + 1) % size;
const previousRank = (rank + size - 1) % size;
const ring = world.cartesian([size], { periodic: true });

export interface Operands {
  readonly a: Numbers;
  readonly b: Numbers;
  /** `allA` and `allB` are `a` and `b` truncated to one block per rank; `blockA` and `blockB` are the first blocks. */
  readonly allA: Numbers;
  readonly allB: Numbers;
  readonly blockA: Numbers;
  readonly blockB: Numbers;
  /** A window in a `lockAll` epoch, at least as long as `a`. */
  readonly win: Win<Numbers>;
}

export function createOperands(a: Numbers, b: Numbers, win: Win<Numbers>): Operands {
  const blockLength = Math.floor(a.length / (2 * size)) * 2;
  const [allA, allB, blockA, blockB] = [size, 1].flatMap((blockCount) =>
    [a, b].map((array) => array.subarray(0, blockCount * blockLength)),
  );
  return { a, b, allA, allB, blockA, blockB, win };
}

function withFlush(access: (operands: Operands) => void): (operands: Operands) => void {
  return (operands) => {
    access(operands);
    operands.win.flush(nextRank);
  };
}

export const CALLS: Record<string, (operands: Operands) => unknown> = {
  "send, recv": ({ a, b }) => {
    if (rank === 0) world.send(a, nextRank);
    world.recv(b, previousRank);
    if (rank !== 0) world.send(a, nextRank);
  },
  sendrecv: ({ a, b }) => world.sendrecv(a, nextRank, b, previousRank),
  "issend, irecv": ({ a, b }) => {
    const receiveRequest = world.irecv(b);
    world.issend(a, nextRank).wait();
    receiveRequest.wait();
  },
  put: withFlush(({ a, win }) => win.put(a, nextRank, 0)),
  get: withFlush(({ b, win }) => win.get(b, nextRank, 0)),
  accumulate: withFlush(({ a, win }) => win.accumulate(a, nextRank, 0, "sum")),
  getAccumulate: withFlush(({ a, b, win }) => win.getAccumulate(a, b, nextRank, 0, "sum")),
  bcast: ({ b }) => world.bcast(b, 0),
  reduce: ({ a, b }) => world.reduce(a, b, "sum", 0),
  allreduce: ({ a, b }) => world.allreduce(a, b, "sum"),
  reduceScatter: ({ allA, blockB }) => world.reduceScatter(allA, blockB, "sum"),
  scan: ({ a, b }) => world.scan(a, b, "sum"),
  gather: ({ blockA, allB }) => world.gather(blockA, allB, 0),
  scatter: ({ allA, blockB }) => world.scatter(allA, blockB, 0),
  allgather: ({ blockA, allB }) => world.allgather(blockA, allB),
  alltoall: ({ allA, allB }) => world.alltoall(allA, allB),
  neighborAlltoall: ({ allA, allB }) => ring.neighborAlltoall(allA, allB),
};
