// Runs the scenarios of the rank programs in this directory.
import { defineSuite } from "../../support/suite.js";

await defineSuite(new URL("./", import.meta.url), { timeout: 60 });
