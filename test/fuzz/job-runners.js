// A job runner is a function `(programUrl, { ranks, args, env, timeout })` that runs one job on a given engine or
// build, and resolves to `{ code, stdout, stderr }`.
import { fileURLToPath } from "node:url";
import { runCommand, runJob } from "../support/job.js";
import { createLocalLauncher, getLibrary } from "../support/mpi-libraries.js";
import { createJitterBuild } from "./jitter-build.js";

/** Returns a job runner for the threads engine of the build whose CLI is at `cliPath`. */
export function createCliRunner(cliPath) {
  return (programUrl, { ranks, args, env, timeout }) => {
    const flags = ["-n", `${ranks}`, "--timeout", `${timeout}`];
    return runCommand([process.execPath, cliPath, ...flags, fileURLToPath(programUrl), ...args], { env, timeout });
  };
}

/** `engine` is "threads" (the release build), "jitter" (the jitter build), or the name of an MPI library. */
export async function createJobRunner(engine) {
  if (engine === "threads") return runJob;
  if (engine === "jitter") return createCliRunner(await createJitterBuild());
  const launcher = createLocalLauncher(getLibrary(engine));
  return (programUrl, options) => runJob(programUrl, { ...options, launcher });
}
