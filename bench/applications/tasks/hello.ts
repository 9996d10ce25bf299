// A minimal program, for measuring start-up time.
import { world } from "mpi4ts";

console.log(`rank ${world.rank} of ${world.size}`);
