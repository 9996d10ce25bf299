// Runs the scenarios in this directory on the threads engine.
import { defineSuite } from "../support/suite.js";

await defineSuite(new URL("./", import.meta.url), { shareJobs: true, timeout: 60 });
