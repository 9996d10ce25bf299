// Invalid arguments to collectives, and collective calls that differ between ranks.
import assert from "node:assert/strict";
import { defineOp, world } from "mpi4ts";
import { assertElements, assertFails, createErrorValidator } from "../support/assertions.ts";
import { BITWISE_OPS, LOGICAL_OPS } from "../support/reduction-model.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { rank, size } = world;
const createInts = (length) => new Int32Array(length);

/**
 * Asserts that the blocking, non-blocking and persistent forms of `method` throw `code` on every rank, and that the
 * communicator still works afterwards.
 */
function assertRejected(code, method, ...args) {
  for (const form of [method, `i${method}`, `${method}Init`]) {
    assert.throws(() => world[form](...args), createErrorValidator(code), `${code} from ${form}`);
  }
  assert.equal(world.allreduce(1, "sum"), size);
}

scenario("an invalid root is ERR_ROOT", { ranks: 2 }, () => {
  for (const root of [size, -77, 0.5, NaN, undefined]) {
    assertRejected("ERR_ROOT", "bcast", createInts(1), root);
    assertRejected("ERR_ROOT", "reduce", createInts(1), createInts(1), "sum", root);
    assertRejected("ERR_ROOT", "gather", createInts(1), createInts(2), root);
    assertRejected("ERR_ROOT", "scatter", createInts(2), createInts(1), root);
    for (const method of ["bcastObject", "ibcastObject", "gatherObject", "scatterObject"]) {
      assertFails("ERR_ROOT", () => world[method]([1, 2], root));
    }
  }
});

scenario("an op that is unknown, or wrong for the type, is ERR_OP", { ranks: 2 }, () => {
  for (const op of ["average", "replace", "noop", "toString", undefined]) {
    assertRejected("ERR_OP", "allreduce", createInts(1), createInts(1), op);
  }
  for (const op of [...BITWISE_OPS, ...LOGICAL_OPS]) {
    assertRejected("ERR_OP", "allreduce", new Float64Array(1), new Float64Array(1), op);
    assertRejected("ERR_OP", "scan", new Float32Array(1), new Float32Array(1), op);
  }
  assertRejected("ERR_OP", "allreduce", new Uint8ClampedArray(1), new Uint8ClampedArray(1), "sum");
});

scenario("two element types in one call are ERR_TYPE", { ranks: 2 }, () => {
  assertRejected("ERR_TYPE", "allreduce", createInts(2), new Float32Array(2), "sum");
  assertRejected("ERR_TYPE", "allgather", createInts(1), new Uint32Array(2));
  assertRejected("ERR_TYPE", "alltoall", [createInts(1), new Float32Array(1)], createInts(2));
});

scenario("inconsistent counts are ERR_COUNT", { ranks: 2 }, () => {
  assertRejected("ERR_COUNT", "allreduce", createInts(3), createInts(2), "sum");
  assertRejected("ERR_COUNT", "allreduce", createInts(3), createInts(3), "minloc");
  assertRejected(
    "ERR_COUNT",
    "allreduce",
    createInts(6),
    createInts(6),
    defineOp(() => {}, { width: 4 }),
  );
  assertRejected("ERR_COUNT", "scan", createInts(3), createInts(2), "sum");
  assertRejected("ERR_COUNT", "reduceScatter", createInts(4), createInts(1), "sum");
  assertRejected("ERR_COUNT", "allgather", createInts(2), createInts(3));
  assertRejected("ERR_COUNT", "allgather", createInts(2), { data: createInts(4), counts: [2] });
  assertRejected("ERR_COUNT", "allgather", createInts(2), { data: createInts(3), counts: [2, 2] });
  assertRejected("ERR_COUNT", "allgather", createInts(2), { data: createInts(4), counts: [2, 2], offsets: [0, 3] });
  assertRejected("ERR_COUNT", "alltoall", createInts(3), createInts(3));
  assertRejected("ERR_COUNT", "alltoall", [createInts(1)], createInts(2));
  assertRejected("ERR_COUNT", "alltoall", { data: createInts(4), counts: [-1, 2] }, createInts(4));
  assertFails("ERR_COUNT", () => world.alltoallObject([1, 2, 3]));
});

scenario("overlapping buffers are ERR_BUFFER, unless the call is in place", { ranks: 2 }, () => {
  const array = createInts(6);
  assertRejected("ERR_BUFFER", "allreduce", array.subarray(0, 4), array.subarray(1, 5), "sum");
  assertRejected("ERR_BUFFER", "alltoall", array.subarray(0, 4), array.subarray(2, 6));
  const peerBlock = array.subarray(3 * (1 - rank), 3 * (2 - rank));
  assertRejected("ERR_BUFFER", "allgather", peerBlock, array);
});

scenario("a missing buffer is ERR_BUFFER", { ranks: 1 }, () => {
  assertRejected("ERR_BUFFER", "bcast", [1], 0);
  assertRejected("ERR_BUFFER", "reduce", createInts(1), null, "sum", 0);
  assertRejected("ERR_BUFFER", "gather", createInts(1), null, 0);
  assertRejected("ERR_BUFFER", "scatter", null, createInts(1), 0);
  assertFails(["ERR_COUNT", "ERR_ARG"], () => world.scatterObject(undefined, 0));
});

scenario("defineOp rejects an invalid function or width", { ranks: 1 }, () => {
  assertFails(["ERR_ARG", "ERR_OP"], () => defineOp("sum" as never));
  for (const width of [0, 1.5]) assertFails("ERR_ARG", () => defineOp(() => {}, { width }));
});

// A communicator is unusable after a mismatch, so each scenario creates its own and does not free it.
function defineMismatchScenario(subject, messagePatterns, call) {
  scenario(
    `a different ${subject} on each rank is ERR_MISMATCH, and the message names both calls`,
    { ranks: 2, needs: "mismatch checks" },
    () => {
      assertFails("ERR_MISMATCH", () => call(world.dup()), ...messagePatterns);
    },
  );
}

const sumInPlace = (comm, array) => comm.allreduce(array, array, "sum");

defineMismatchScenario("collective", [/allgather/, /allreduce/], (comm) =>
  rank ? comm.allgather(createInts(1), createInts(2)) : sumInPlace(comm, createInts(1)),
);
defineMismatchScenario("op", [/max/, /sum/], (comm) =>
  comm.allreduce(createInts(1), createInts(1), rank ? "max" : "sum"),
);
defineMismatchScenario("element type", [/Float32/, /Int32/], (comm) =>
  sumInPlace(comm, rank ? new Float32Array(1) : createInts(1)),
);
defineMismatchScenario("length", [/\b5\b/, /\b3\b/], (comm) => sumInPlace(comm, createInts(rank ? 5 : 3)));

scenario("a non-blocking or persistent collective reports a mismatch", { ranks: 2, needs: "mismatch checks" }, () => {
  const op = rank ? "max" : "sum";
  assertFails("ERR_MISMATCH", () => world.dup().iallreduce(createInts(1), createInts(1), op).wait());
  assertFails("ERR_MISMATCH", () => world.dup().allreduceInit(createInts(1), createInts(1), op).run());
});

// Both ranks only send in the bcast, so the error may be raised by the next call, and on one rank only.
const ENDS_JOB_WITH_MISMATCH = { ranks: 2, needs: "mismatch checks", endsJob: "ERR_MISMATCH|ERR_DEADLOCK" };

scenario("a different root on each rank ends the job, and never gives a wrong result", ENDS_JOB_WITH_MISMATCH, () => {
  const [data, all] = [Int32Array.of(10 + rank), createInts(2)];
  world.bcast(data, rank);
  assertElements(data, [10 + rank]);
  world.allgather(Int32Array.of(rank + 1), all);
  assertElements(all, [1, 2]);
});

scenario(
  "a rank that only polls with test also detects a mismatch",
  { ranks: 2, needs: "mismatch checks", endsJob: "ERR_MISMATCH" },
  () => {
    const request = rank === 0 ? world.ibarrier() : world.igather(createInts(1), null, 0);
    while (!request.test());
    request.wait();
  },
);

// Mismatched collectives leave unmatched messages and communicators that cannot be freed.
await runScenarios({ isolated: true });
