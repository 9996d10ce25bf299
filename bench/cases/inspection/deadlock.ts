// Prints `Date.now()`, then deadlocks: every rank receives from the next rank, and no rank sends.
import { world } from "mpi4ts";

world.barrier();
if (world.rank === 0) console.log(Date.now());
world.recv(new Int32Array(1), (world.rank + 1) % world.size);
