// A worker that makes blocking MPI calls for a rank; see engines/mpi/blocking.ts.

import { workerData } from "node:worker_threads";
import { serveDelegatedCalls } from "../engines/mpi/startup/progress-thread.ts";

serveDelegatedCalls(workerData);
