// Tests jobs whose ranks run on two simulated hosts (network namespaces) and communicate over TCP.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { runJob } from "../../support/job.js";
import { describeIfAvailable, forEachLibrary, getRankFlags, isInstalled } from "../../support/mpi-libraries.js";

const skipReason =
  process.getuid() !== 0 || !isInstalled("ip") ? "network namespaces need root and iproute2" : undefined;
const JOBS = new URL("jobs.js", import.meta.url);

/** [command line, rank count, expected stdout]. Each example also verifies its own result. */
const EXAMPLES = [
  ["schedule-board.ts", 4, /^board 100\nboard 110\nboard 111\n$/],
  ["skewed-epochs.ts", 3, /^allocated window: .*\ncreated window: .*\n$/],
  ["sparse-reduction.ts --rounds 1", 4, /every element is right/],
  ["persistent-collectives.ts", 6, /100 iterations each/],
  ["threaded-collectives.ts", 3, /ran on threads/],
  ["notified-halo.ts", 2, /identical to serial/],
];

forEachLibrary((library) =>
  describeIfAvailable("on two hosts", skipReason, () => {
    const script = fileURLToPath(new URL("two-hosts.sh", import.meta.url));
    // Open MPI cannot detect that the two hosts share cores, so it would spin without yielding.
    const env = { ...library.env, OMPI_MCA_mpi_yield_when_idle: "1" };
    const launcher = { argv: [script, library.mpiexec, ...getRankFlags(library)], env, killSignal: "SIGKILL" };

    async function assertJobOutput(program, ranks, args, expectedOutput) {
      const { code, stdout, stderr } = await runJob(program, { launcher, ranks, args });
      assert.equal(code, 0, stderr);
      assert.match(stdout, expectedOutput);
    }

    test("the ranks are divided between the hosts", () =>
      assertJobOutput(JOBS, 4, ["printNodeSize"], /^2 of 4 on this node\n$/));
    test("lock, put and unlock complete while the target computes", () =>
      assertJobOutput(JOBS, 2, ["putToComputingTarget"], /saw 1,1/));

    test("a rank may exit long before the others", () => assertJobOutput(JOBS, 3, ["exitEarly"], /^$/));

    for (const [command, ranks, expectedOutput] of EXAMPLES) {
      const [name, ...args] = command.split(" ");
      test(name, () =>
        assertJobOutput(new URL(`../../../examples/${name}`, import.meta.url), ranks, args, expectedOutput),
      );
    }

    test("killing one rank terminates the job", async () => {
      const { code, stderr } = await runJob(JOBS, { launcher, ranks: 2, args: ["killRank"] });
      assert.ok(code > 0, `exit code ${code}`);
      assert.doesNotMatch(stderr, /timed out/);
    });
  }),
);
