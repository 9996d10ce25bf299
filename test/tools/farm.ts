// Scenarios for `farm`.
import assert from "node:assert/strict";
import { MpiError, world } from "mpi4ts";
import { Counter, type FarmError, farm } from "mpi4ts/tools";
import { assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { sleepSeconds, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;

scenario("each task runs once, and rank 0 gets the results in order", { ranks: [1, 4] }, () => {
  for (const count of [0, 1, 3, 50_000]) {
    const task = (index) => (index % 1000 === 2 ? { index, big: BigInt(index) } : index / 2);
    let localTaskCount = 0;
    const results = farm(world, count, (index) => {
      localTaskCount++;
      return task(index);
    });
    assert.deepEqual(results, rank === 0 ? range(count).map(task) : undefined);
    assert.equal(world.allreduce(localTaskCount, "sum"), count);
  }
});

scenario("every rank runs tasks, and a long task does not delay the others", { ranks: 4 }, () => {
  const startedTasks = new Counter(world);
  const workers = farm(world, size, () => {
    startedTasks.next();
    spinUntil(() => startedTasks.next(0) === size);
    return rank;
  });
  if (workers) assert.deepEqual(workers.sort(), range(size));
  const count = 1000;
  farm(world, count, (index) => {
    startedTasks.next();
    if (index === 0) spinUntil(() => startedTasks.next(0) === size + count);
  });
  startedTasks.free();
});

scenario("invalid arguments are rejected", { ranks: 4 }, () => {
  assertFails("ERR_MISMATCH", () => farm(world, rank, () => 0), /count is \d on this rank/);
  assertFails("ERR_COUNT", () => farm(world, 2 ** 25 + 1, () => 0), /33554432/);
  assertFails("ERR_ARG", () => farm(world, 1, undefined));
});

scenario("an error message describes an invalid argument of any type", { ranks: 1 }, () => {
  const cyclic = [1];
  cyclic.push(cyclic);
  for (const [count, pattern] of [
    ["3", /not "3"$/],
    [3n, /not 3n$/],
    [Symbol("count"), /not Symbol\(count\)$/],
    [Object.create(null), /not Object$/],
    [new Int32Array(1), /not Int32Array$/],
    [cyclic, /not \[1, Array\]$/],
    [range(9), /not \[0, 1, 2, 3, 4, 5, 6, 7, \.\.\.\]$/],
  ]) {
    assertFails("ERR_COUNT", () => farm(world, count, () => 0), pattern);
  }
});

/** Collective. Returns the error that `farm` throws, after checking that all ranks agree and can use `world` again. */
function catchFarmError(count, task) {
  let error: FarmError;
  assert.throws(
    () => farm(world, count, task),
    (thrown: FarmError) => {
      error = thrown;
      return thrown instanceof MpiError;
    },
  );
  const summary = [error.code, error.rank, error.taskIndex, error.message];
  assert.deepEqual(world.allgatherObject(summary), new Array(size).fill(summary));
  assert.deepEqual(farm(world, 5, Number), rank === 0 ? range(5) : undefined);
  return error;
}

scenario("a task's error is thrown on every rank, with its index and its cause", { ranks: [1, 4] }, () => {
  const original = Object.assign(new RangeError("invalid parameter"), { code: "E_USER", retry() {} });
  const error = catchFarmError(12, (index) => {
    if (index === 7) throw original;
  });
  assert.equal(error.message, `rank ${error.rank}: farm: task 7 threw RangeError: invalid parameter`);
  assert.deepEqual([error.code, error.taskIndex], ["ERR_OTHER", 7]);
  const cause = error.cause as typeof original;
  assert.ok(cause instanceof RangeError);
  assert.deepEqual([cause.code, cause.stack], ["E_USER", original.stack]);
  assert.equal(cause === original, rank === error.rank);
});

scenario("a task can throw any value, on several ranks at once", { ranks: 4 }, () => {
  for (const [thrown, expectedCopy] of [
    [undefined, undefined],
    [
      { line: 3, retry() {} },
      { line: 3, retry: "[Function: retry]" },
    ],
    [Symbol("reason"), "Symbol(reason)"],
  ]) {
    const error = catchFarmError(100, () => {
      throw thrown;
    });
    assert.deepEqual([error.taskIndex, error.cause], [0, rank === error.rank ? thrown : expectedCopy]);
  }
  assert.equal(catchFarmError(3, () => world.send(new Int8Array(1), size)).code, "ERR_RANK");
});

scenario("a result that cannot be sent fails its task on every rank", { ranks: [1, 4] }, () => {
  for (const taskIndex of [0, 777, 1999]) {
    const error = catchFarmError(2000, (index) => ({ body: index === taskIndex ? new Blob([]) : "" }));
    assert.deepEqual([error.code, error.taskIndex], ["ERR_ARG", taskIndex]);
    assert.match(error.message, new RegExp(`farm: the result of task ${taskIndex} .*value\\.body .*Blob`));
  }
  assert.match(catchFarmError(8, async () => 0).message, /farm: task must be synchronous, but task 0 returned/);
});

scenario("a failure to encode or decode the gathered results is thrown on every rank", { ranks: 4 }, () => {
  // This depth is within the limit for one result, but not for the record that contains it.
  const list = range(8192).reduce((next) => ({ next }), {});
  assert.match(catchFarmError(1, () => list).message, /farm: .*cannot pass value/);
  const error = catchFarmError(4, () => {
    world.gatherObject = (value, root) => {
      delete world.gatherObject;
      if (world.gatherObject(value, root)) throw new RangeError("Maximum call stack size exceeded");
    };
    // Each rank runs one task, so the root installs the mock too.
    world.barrier();
  });
  assert.deepEqual([error.rank, error.taskIndex, error.cause.name], [0, -1, "RangeError"]);
});

// If the remaining tasks ran, this scenario would exceed its deadline by hours.
scenario("the remaining tasks are abandoned after a failure", { ranks: 4 }, () => {
  for (const fail of [() => assert.fail("failed"), () => Symbol("uncloneable")]) {
    assert.equal(catchFarmError(2 ** 25, (index) => (index === 0 ? fail() : sleepSeconds(0.001))).taskIndex, 0);
  }
});

const STACK_REPORTED_ONCE =
  "^(?!(.|\\n)*at failTask(.|\\n)*at failTask)(.|\\n)*task 2 threw(.|\\n)*at failTask .*farm\\.ts";

scenario("an uncaught error reports the task's stack once", { ranks: 4, endsJob: STACK_REPORTED_ONCE }, () => {
  function failTask() {
    throw new Error("invalid parameter");
  }
  farm(world, 8, (index) => index === 2 && failTask());
});

await runScenarios();
