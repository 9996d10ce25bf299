// Builds dist/ for an installed package that has only its sources. The build runs in a temporary copy, so that the
// development dependencies are not installed into the user's project.
import { execSync } from "node:child_process";
import { cpSync, existsSync, mkdtempDisposableSync, renameSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import manifest from "../package.json" with { type: "json" };

const packageDirectory = dirname(import.meta.dirname);
const distDirectory = join(packageDirectory, "dist");

console.error("mpi4ts: the package was installed without dist/. Building it once, with build tools from npm.");
try {
  // The staging directory is on the file system of dist/, as renameSync requires.
  using stagingDirectory = mkdtempDisposableSync(join(packageDirectory, "build-"));
  using buildDirectory = mkdtempDisposableSync(join(tmpdir(), "mpi4ts-build-"));
  for (const name of ["package.json", ...manifest.files].filter((name) => name !== "dist")) {
    cpSync(join(packageDirectory, name), join(buildDirectory.path, name), { recursive: true });
  }
  execSync("npm run setup", { cwd: buildDirectory.path, stdio: "pipe" });
  const stagedDist = join(stagingDirectory.path, "dist");
  cpSync(join(buildDirectory.path, "dist"), stagedDist, { recursive: true });
  // Several processes may build concurrently. The rename is atomic, so none of them sees a partial dist/.
  renameSync(stagedDist, distDirectory);
} catch (error) {
  // If dist/ exists, another process completed the build first.
  if (!existsSync(distDirectory)) {
    console.error(`mpi4ts: the build in ${packageDirectory} failed: ${error.message}${error.stdout ?? ""}`);
    process.exit(1);
  }
}
