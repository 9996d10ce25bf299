// Tests jobs under srun and salloc, on a real single-node Slurm cluster.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { CLI, runCommand } from "../../support/job.js";
import { describeIfAvailable, findMissingInstallation, getLibrary, isInstalled } from "../../support/mpi-libraries.js";

const [SLURM_SCRIPT, JOBS] = ["slurm.sh", "jobs.js"].map((file) => fileURLToPath(new URL(file, import.meta.url)));
const [openMpi, mpich] = ["openmpi", "mpich"].map(getLibrary);
const env = { ...openMpi.local, ...mpich.local };
const canRunSlurm = process.getuid() === 0 && ["slurmctld", "slurmd", "srun", "munged", "ip"].every(isInstalled);
const skipReason = canRunSlurm
  ? undefined
  : "Slurm needs root and: apt-get install slurmctld slurmd slurm-client munge iproute2";

const SELF_TEST = fileURLToPath(new URL("../../../dist/self-test.js", import.meta.url));

const runUnderSlurm = (slurmCommand, ...args) =>
  runCommand([SLURM_SCRIPT, ...slurmCommand, process.execPath, CLI, ...args], { env });

describeIfAvailable("Slurm", skipReason ?? findMissingInstallation(openMpi) ?? findMissingInstallation(mpich), () => {
  for (const [plugin, library] of [
    ["pmix", "Open MPI"],
    ["pmi2", "MPICH"],
  ]) {
    const srun = ["srun", `--mpi=${plugin}`, "-n", "2"];

    test(`srun --mpi=${plugin} finds ${library}, and passes the self-test`, async () => {
      const { code, stdout, stderr } = await runUnderSlurm(srun, SELF_TEST);
      assert.equal(code, 0, stderr);
      assert.match(stdout, new RegExp(`^engine: mpi\nlibrary: ${library} `));
    });

    test(`under srun --mpi=${plugin} an error terminates the job`, async () => {
      const { code, stderr } = await runUnderSlurm(srun, JOBS, "throwOnRank");
      assert.ok(code > 0, `exit code ${code}`);
      assert.match(stderr, /\[ERR_RANK\]: rank 1: send/);
    });
  }

  test("srun with no MPI plugin is an error, not two singleton jobs", async () => {
    const { code, stdout, stderr } = await runUnderSlurm(["srun", "--mpi=none", "-n", "2"], JOBS, "printHello");
    assert.deepEqual([code > 0, stdout], [true, ""]);
    assert.match(stderr, /Slurm's srun does not match .*: it started 2 ranks, but the library sees 1/);
  });

  test("in an allocation without srun, the ranks are threads", async () => {
    const { stdout, stderr } = await runUnderSlurm(["salloc", "-n", "2"], "-n", "2", JOBS, "printHello");
    assert.match(stdout, /rank 1 of 2 on threads/, stderr);
  });
});
