// Prints the engine's name, so that a test can verify that its launcher selects the mpi engine.
import { engine } from "mpi4ts";

console.log(engine);
