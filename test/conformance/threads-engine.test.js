// Runs the conformance scenarios on the threads engine.
import { defineSuite } from "../support/suite.js";

await defineSuite(new URL("./", import.meta.url), { timeout: 60, shareJobs: true });
