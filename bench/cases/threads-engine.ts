// The rank program that runs the cases on the threads engine, and prints "name<TAB>nanoseconds" for each. To run it
// without the harness: mpi4ts -n 2 bench/cases/threads-engine.ts [--filter SUBSTRING] [--arrays alloc|non-shared]
import { world } from "mpi4ts";
import { runBlockingCases } from "./blocking.ts";
import { runCollectiveCases } from "./collectives.ts";
import { runMemcpyCases } from "./memcpy.ts";
import { runOneSidedCases } from "./one-sided.ts";
import { runPointToPointCases } from "./point-to-point.ts";
import { runThreadCases } from "./threads.ts";

if (world.size === 2) {
  runPointToPointCases();
  runOneSidedCases();
  runMemcpyCases();
}
runCollectiveCases();
runBlockingCases();
// These cases run last, because starting a thread permanently changes how a rank matches messages.
if (world.size === 2) runThreadCases();
