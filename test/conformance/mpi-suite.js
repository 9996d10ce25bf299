// Defines the conformance tests of the mpi engine, once for each MPI library.
import { createLocalLauncher, forEachLibrary } from "../support/mpi-libraries.js";
import { defineSuite } from "../support/suite.js";

/** Each rank is a process that starts and compiles on its own, so larger jobs take minutes on two cores. */
export const MAX_QUICK_RANKS = 5;

export function defineMpiSuite(includesRanks) {
  forEachLibrary((library) =>
    defineSuite(new URL("./", import.meta.url), {
      timeout: 60,
      shareJobs: true,
      includesRanks,
      launcher: createLocalLauncher(library),
    }),
  );
}
