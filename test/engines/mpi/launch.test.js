// Tests how a job starts and terminates under the mpiexec of each MPI library.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { CLI, runCommand } from "../../support/job.js";
import {
  compileC,
  createLocalLauncher,
  describeIfAvailable,
  findMissingInstallation,
  forEachLibrary,
  getLibrary,
} from "../../support/mpi-libraries.js";

const JOBS = join(import.meta.dirname, "jobs.js");
const CLI_COMMAND = [process.execPath, CLI, JOBS];
const RANK_COMMANDS = { "mpi4ts command": CLI_COMMAND, "plain node": [process.execPath, JOBS] };
const HELLO_LINES = ["rank 0 of 2 on mpi, sum 3", "rank 1 of 2 on mpi, sum 3"];

function runOnTwoRanks(launcher, rankCommand, env) {
  return runCommand([...launcher.argv, "-n", "2", ...rankCommand], { launcher, env });
}

/** Asserts exit code 0, an empty stderr, and that the sorted lines of stdout are `expectedLines`. */
function assertSucceeded({ code, stdout, stderr }, expectedLines) {
  assert.deepEqual([code, stderr, stdout.split("\n").sort()], [0, "", ["", ...expectedLines]]);
}

/** Asserts that the job failed with `expectedError`, and that no rank ran as a singleton instead. */
function assertFailed({ code, stdout, stderr }, expectedError) {
  assert.ok(code > 0, `exit code ${code}\n${stderr}`);
  assert.match(stderr, expectedError);
  assert.doesNotMatch(stdout, /rank 0 of 1/);
}

forEachLibrary((library) => {
  const launcher = createLocalLauncher(library);
  const runWithCli = (jobName, env) => runOnTwoRanks(launcher, [...CLI_COMMAND, jobName], env);

  for (const [title, rankCommand] of Object.entries(RANK_COMMANDS)) {
    const runJobs = (...jobNames) => runOnTwoRanks(launcher, [...rankCommand, ...jobNames]);

    describe(title, { concurrency: 2 }, () => {
      test("the ranks form one world, and finalize without messages", async () =>
        assertSucceeded(await runJobs("printHello"), HELLO_LINES));

      test("a job with open windows, communicators and requests finalizes cleanly", async () =>
        assertSucceeded(await runJobs("leaveHandlesOpen"), ["found 3"]));

      test("RMA completes on a target that makes no MPI calls, and a thread shares a window's memory", async () =>
        assertSucceeded(await runJobs("putToComputingTarget", "shareWindowWithThread"), ["saw 1,1"]));

      test("a user-defined op progresses during a barrier, and a thread's receives outlive its function", async () =>
        assertSucceeded(await runJobs("reduceDuringBarrier", "leaveReceivesOnThread"), []));

      test("a failed thread's pending send is delivered", async () =>
        assertSucceeded(await runJobs("leaveSendOnFailedThread"), ["got 7"]));

      test("an error terminates the job", async () =>
        assertFailed(await runJobs("throwOnRank"), /\[ERR_RANK\]: rank 1: send/));

      test("a thread's error terminates the job", async () =>
        assertFailed(await runJobs("throwOnThread"), /rank 1 failed: Error: error in a thread/));

      test("abort terminates the job with its exit code", async () => {
        const result = await runJobs("abortJob");
        assertFailed(result, /rank 1: abort with exit code 7: no more input/);
        assert.equal(result.code, 7);
      });

      test("process.exit terminates the job with its exit code", async () =>
        assert.equal((await runJobs("exitRank")).code, 5));
    });
  }

  // Runs alone, because a concurrent job would have a directory in /dev/shm too.
  test("a killed rank leaves no directory in /dev/shm", async () => {
    const listDirectories = () => readdirSync("/dev/shm").filter((name) => name.startsWith("mpi4ts-"));
    const initialDirectories = listDirectories();
    assert.notEqual((await runWithCli("killRank")).code, 0);
    assert.deepEqual(listDirectories(), initialDirectories);
  });

  describe("startup and finalization", { concurrency: 2 }, () => {
    test("a collective completes although its root never waits for it", async () =>
      assertSucceeded(await runWithCli("broadcastWithoutRootWait"), ["got 7"]));

    test("only rank 0 receives stdin", async () => assertSucceeded(await runWithCli("readStdin"), ["read 0"]));

    test("a thread's error terminates the job while its rank is blocked in a wait", async () =>
      assertFailed(await runWithCli("throwOnUnawaitedThread"), /rank 0 failed: Error: error in a thread/));

    test("a rank's child process does not join the job", async () =>
      assertSucceeded(await runWithCli("spawnChild"), ["rank 0 of 1 on threads, sum 1"]));

    test("a C heap that cannot grow does not shrink", async () => {
      const preload = join(import.meta.dirname, "block-heap-growth.cjs");
      const rankCommand = [process.execPath, "--require", preload, JOBS, "printHello"];
      assertSucceeded(await runOnTwoRanks(launcher, rankCommand), HELLO_LINES);
    });

    test("with MPI4TS_SERIALIZED, windows work and thread() is rejected", async () => {
      const env = { MPI4TS_SERIALIZED: "1" };
      assertSucceeded(await runWithCli("putToComputingTarget", env), ["saw 1,1"]);
      assertFailed(await runWithCli("shareWindowWithThread", env), /unset MPI4TS_SERIALIZED/);
    });

    test("an MPI4TS_LIBRARY that does not exist is rejected", async () => {
      const result = await runWithCli("printHello", { MPI4TS_LIBRARY: "/no/libmpi.so" });
      assertFailed(result, /mpiexec, but no MPI library could be loaded.*\n.*\/no\/libmpi\.so/);
    });

    test("a -n that differs from the launcher's rank count is rejected", async () => {
      const result = await runOnTwoRanks(launcher, [process.execPath, CLI, "-n", "3", JOBS, "printHello"]);
      assertFailed(result, /-n 3 was given, but .* started 2/);
    });

    test("a C rank and a TypeScript rank communicate in one job", async () => {
      const cRank = ["-n", "1", compileC(library, join(import.meta.dirname, "mixed.c"))];
      const typeScriptRank = ["-n", "1", process.execPath, CLI, join(import.meta.dirname, "mixed.ts")];
      const result = await runCommand([...launcher.argv, ...typeScriptRank, ":", ...cRank], { launcher });
      assertSucceeded(result, ["C passed", "TypeScript passed"]);
    });
  });
});

const [openMpi, mpich] = ["openmpi", "mpich"].map(getLibrary);

describeIfAvailable("two libraries", findMissingInstallation(openMpi) ?? findMissingInstallation(mpich), () => {
  const helloCommand = [...CLI_COMMAND, "printHello"];

  test("Open MPI's library under MPICH's mpiexec is an error that names both", async () => {
    const result = await runOnTwoRanks(createLocalLauncher(mpich), helloCommand, { MPI4TS_LIBRARY: "libmpi.so.40" });
    assertFailed(result, /MPICH's mpiexec does not match Open MPI v/);
  });

  test("MPICH's library under Open MPI's mpiexec is an error that names both", async () => {
    const env = { MPI4TS_LIBRARY: "libmpich.so.12", ...mpich.local };
    const result = await runOnTwoRanks(createLocalLauncher(openMpi), helloCommand, env);
    assertFailed(result, /Open MPI's mpiexec does not match MPICH/);
  });

  test("mpi4ts doctor tests each launcher and names its library", async () => {
    const hydraEnv = { HYDRA_IFACE: "lo", HYDRA_LAUNCHER: "fork" };
    const env = {
      ...createLocalLauncher(openMpi).env,
      ...mpich.local,
      ...hydraEnv,
      OMPI_MCA_rmaps_base_oversubscribe: "1",
    };
    const { code, stdout } = await runCommand([process.execPath, CLI, "doctor"], { env, timeout: 180 });
    assert.equal(code, 0, stdout);
    for (const name of ["Open MPI", "MPICH"]) assert.match(stdout, new RegExp(`library: ${name} .*\n.*\n.*: passed`));
  });
});

test("inside a Slurm allocation but without srun, the ranks are threads", async () => {
  const batchEnv = { SLURM_JOB_ID: "1", SLURM_NTASKS: "4", SLURM_PROCID: "0" };
  for (const env of [batchEnv, { ...batchEnv, SLURM_STEP_NUM_TASKS: "1" }]) {
    const result = await runCommand([process.execPath, CLI, "-n", "2", JOBS, "printHello"], { env });
    assertSucceeded(result, ["rank 0 of 2 on threads, sum 3", "rank 1 of 2 on threads, sum 3"]);
  }
});
