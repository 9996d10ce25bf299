// Runs the conformance scenarios with many ranks on the mpi engine.
import { defineMpiSuite, MAX_QUICK_RANKS } from "../conformance/mpi-suite.js";

if (!("TOPIC" in process.env)) defineMpiSuite((ranks) => ranks > MAX_QUICK_RANKS);
