// Absolute paths of the project's files and of the benchmark's output files.
import { mkdirSync } from "node:fs";
import { join } from "node:path";

const PROJECT_ROOT = join(import.meta.dirname, "../..");

/** The `mpi4ts` command of the build under test. */
export const CLI_PATH = getProjectPath("dist/cli.js");

export function getProjectPath(relativePath: string): string {
  return join(PROJECT_ROOT, relativePath);
}

/** Returns the path for a compiled baseline or a log file, and creates the output directory. */
export function getOutputPath(fileName: string): string {
  const outputDirectory = getProjectPath("build/bench");
  mkdirSync(outputDirectory, { recursive: true });
  return join(outputDirectory, fileName);
}
