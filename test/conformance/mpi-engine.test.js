// Runs the conformance scenarios on the mpi engine. The stress tests run those with more ranks.
import { defineMpiSuite, MAX_QUICK_RANKS } from "./mpi-suite.js";

defineMpiSuite((ranks) => ranks <= MAX_QUICK_RANKS);
