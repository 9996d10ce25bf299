// Every collective in every form, on many rank counts. The scenarios are in collectives/.
import { runScenarios } from "../support/scenario.ts";
import "./collectives/barrier.ts";
import "./collectives/bcast.ts";
import "./collectives/reduce.ts";
import "./collectives/allreduce.ts";
import "./collectives/reduce-scatter.ts";
import "./collectives/scan.ts";
import "./collectives/gather.ts";
import "./collectives/scatter.ts";
import "./collectives/allgather.ts";
import "./collectives/alltoall.ts";
import "./collectives/neighbor.ts";
import "./collectives/scalars.ts";
import "./collectives/objects.ts";

await runScenarios();
