// Runs the scenarios in this directory on the mpi engine, with each MPI library.
import { createLocalLauncher, forEachLibrary } from "../support/mpi-libraries.js";
import { defineSuite } from "../support/suite.js";

forEachLibrary((library) =>
  defineSuite(new URL("./", import.meta.url), { shareJobs: true, timeout: 60, launcher: createLocalLauncher(library) }),
);
