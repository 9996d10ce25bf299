// The sweep's `scale` section: collectives and neighbor RMA on any number of ranks, and the job's peak memory.
import { alloc, world } from "mpi4ts";
import { formatTime } from "../../harness/table.ts";
import { createLoop, measureNanoseconds, printOnRankZero } from "./measure.ts";

export async function sweepAtScale(): Promise<void> {
  using grid = world.cartesian([0, 0], { periodic: true });
  using win = grid.allocateWindow(Float64Array, 1024);
  const neighbors = [...new Set([0, 1].flatMap((axis) => Object.values(grid.shift(axis))))];
  const [vector, blocks] = [1024, world.size].map((length) => alloc(Float64Array, length));
  const accumulateToNeighbors = (): void => {
    for (const peer of neighbors) win.accumulate(vector, peer, 0, "sum");
  };
  const calls: Record<string, () => unknown> = {
    barrier: () => world.barrier(),
    "allreduce, 8 B": () => world.allreduce(1, "sum"),
    "allreduce, 8 KiB": () => world.allreduce(vector, vector, "max"),
    "bcast, 8 KiB": () => world.bcast(vector, 0),
    "alltoall, 8 B per peer": () => world.alltoall(blocks, blocks),
    "neighbors, lockAll": () => {
      using _ = win.lockAll();
      accumulateToNeighbors();
    },
    "neighbors, post and start": () => {
      win.post(neighbors);
      win.start(neighbors);
      accumulateToNeighbors();
      win.complete();
      win.wait();
    },
    "neighbors, fence": () => {
      win.fence();
      accumulateToNeighbors();
      win.fence("nosucceed");
    },
  };
  const rows: string[][] = [];
  for (const [name, call] of Object.entries(calls))
    rows.push([name, formatTime(await measureNanoseconds(createLoop(call)))]);
  rows.push(["peak resident MiB of the process", formatTime(process.resourceUsage().maxRSS / 1024)]);
  printOnRankZero("Nanoseconds", ["call", "time"], rows);
}
