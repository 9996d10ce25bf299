// The rank program that runs the cases on the mpi engine. To run it without the harness:
// mpiexec -n 2 mpi4ts bench/cases/mpi-engine.ts [--filter SUBSTRING]

import { runBlockingCases } from "./blocking.ts";
import { runCollectiveCases } from "./collectives.ts";
import { runOneSidedCases } from "./one-sided.ts";
import { runPointToPointCases } from "./point-to-point.ts";

runPointToPointCases();
runOneSidedCases();
runCollectiveCases();
runBlockingCases();
