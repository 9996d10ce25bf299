// A job that uses `alloc`, a communicator, a window and a collective. It frees every resource, because a pool's ranks
// keep unfreed resources for later jobs.
import { alloc, free, world } from "mpi4ts";

export default (round) => {
  free(alloc(Float64Array, 100_000).fill(round));
  using comm = world.dup();
  using win = comm.allocateWindow(Int32Array, 1000);
  win.fence();
  win.put(round, 1 - world.rank, 0);
  win.fence();
  return world.allreduce(win.local[0], "sum");
};
