// `mpi4ts doctor`: which launchers and libraries this machine has, and whether two ranks work under each.

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { getBundleUrl } from "#platform";
import { VERSION } from "../core/version.ts";
import { findLauncher } from "../engines/mpi/startup/launcher.ts";

const LAUNCHERS = ["mpiexec", "mpirun", "mpiexec.openmpi", "mpiexec.mpich", "mpiexec.hydra", "srun"];
const SELF_TEST_TIMEOUT_SECONDS = 60;
const SELF_TEST_COMMAND = ["cli", "self-test"].map((name) => fileURLToPath(getBundleUrl(name)));

/** Returns the launchers in PATH order. An executable that has several names is listed under the first. */
function findInstalledLaunchers(): string[] {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const paths = directories.flatMap((directory) => LAUNCHERS.map((name) => join(directory, name))).filter(existsSync);
  return paths.filter(
    (path, index) => paths.findIndex((other) => realpathSync(other) === realpathSync(path)) === index,
  );
}

function runCommand(program: string, args: readonly string[]): { passed: boolean; output: string } {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
    timeout: SELF_TEST_TIMEOUT_SECONDS * 1000,
  });
  return {
    passed: status === 0,
    output: `${stdout ?? ""}${status === 0 ? "" : `${stderr ?? ""}${error ?? ""}`}`.trim(),
  };
}

function printResult(title: string, { passed, output }: ReturnType<typeof runCommand>): void {
  console.log(`\n${title}\n${output.replace(/^/gm, "  ")}\n  self-test on 2 ranks: ${passed ? "passed" : "FAILED"}`);
  if (!passed) process.exitCode = 1;
}

export function runDoctor(): void {
  const { execPath, version, env } = process;
  console.log(`mpi4ts ${VERSION}, Node ${version}`);
  console.log(`Started as this command was, a program runs ${findLauncher() ? "on the mpi engine" : "on threads"}.`);
  if (env.MPI4TS_LIBRARY) console.log(`MPI4TS_LIBRARY is ${env.MPI4TS_LIBRARY}.`);
  printResult("No launcher", runCommand(execPath, [SELF_TEST_COMMAND[0], "-n", "2", SELF_TEST_COMMAND[1]]));
  const launchers = findInstalledLaunchers();
  if (launchers.length === 0) console.log("\nThere is no mpiexec or srun on PATH. Only a cluster needs one.");
  for (const launcher of launchers) {
    const title = `${launcher} (${realpathSync(launcher)})`;
    // Outside an allocation, srun would queue a job and charge it to the user's account.
    if (launcher.endsWith("srun") && !env.SLURM_JOB_ID) console.log(`\n${title}\n  not tested outside an allocation`);
    else printResult(title, runCommand(launcher, ["-n", "2", execPath, ...SELF_TEST_COMMAND]));
  }
}
