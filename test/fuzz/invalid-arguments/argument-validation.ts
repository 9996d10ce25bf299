// Passes every invalid value in every argument position of every call. Unless valid-calls.ts lists the value as
// accepted there, the call must throw an MpiError, write to no buffer, and then still succeed with valid arguments.
import assert from "node:assert/strict";
import { launch, MpiError, pool } from "mpi4ts";
import { runScenarios, scenario } from "../../support/scenario.ts";
import { CallFixture } from "./fixtures/call-fixture.ts";
import { buildArguments, INVALID_VALUES, listArgumentPaths } from "./fixtures/invalid-values.ts";
import { VALID_CALLS } from "./fixtures/valid-calls.ts";

/** These methods resolve their module in the new thread, so an invalid module is reported by `wait`. */
const ASYNC_LOADING_METHODS = ["thread", "icall"];

/** Makes the call with the invalid value `name` at `path`. Returns a description of the problem, if there is one. */
function checkCall(createCall, { path, acceptedNames }, name) {
  const fixture = new CallFixture();
  const [receiver, method, ...args] = createCall(fixture);
  const call = (callArguments) => {
    const result = receiver[method](...callArguments);
    if (ASYNC_LOADING_METHODS.includes(method)) result.wait();
  };
  try {
    call(buildArguments(args, path, INVALID_VALUES[name]));
  } catch (error) {
    if (!(error instanceof MpiError) && error.code !== "ERR_MODULE_NOT_FOUND") return `throws ${error}`;
    // With a single rank, deadlock detection turns a hang into this error.
    if (error.code === "ERR_DEADLOCK") return "hangs";
    fixture.verifyBuffers(true);
    // A truncated receive has consumed its message, so it cannot be repeated.
    if (error.code !== "ERR_TRUNCATE") call(buildArguments(args));
    return undefined;
  }
  fixture.verifyBuffers(false);
  return acceptedNames.includes(name) ? undefined : "is accepted";
}

function checkCallCatching(...args) {
  try {
    return checkCall(...args);
  } catch (error) {
    return `leads to ${error}`;
  }
}

function fuzzCalls(calls, names) {
  const problems = new Set();
  let callCount = 0;
  for (const createCall of calls) {
    const [, method, ...args] = createCall(new CallFixture());
    for (const position of listArgumentPaths(args)) {
      for (const name of names) {
        const problem = checkCallCatching(createCall, position, name);
        if (problem) problems.add(`${method}: ${name} as argument ${position.path.join(".")} ${problem}`);
        callCount++;
      }
    }
  }
  assert.ok(problems.size === 0, [...problems].join("\n"));
  console.log(`${callCount} calls`);
}

// The shrunk array is tested last, so that the other scenarios run on code that V8 has optimized for fixed-length
// arrays only.
const SHRUNK_ARRAY = "shrunk array";
const otherNames = Object.keys(INVALID_VALUES).filter((name) => name !== SHRUNK_ARRAY);
for (const [topic, calls] of Object.entries(VALID_CALLS))
  scenario(`invalid arguments: ${topic}`, { ranks: 1 }, () => fuzzCalls(calls, otherNames));
scenario(`a ${SHRUNK_ARRAY} in every call`, { ranks: 1 }, () =>
  fuzzCalls(Object.values(VALID_CALLS).flat(), [SHRUNK_ARRAY]),
);

scenario("invalid arguments: launch and pool options", { ranks: 1 }, async () => {
  const module = new URL("fixtures/noop.ts", import.meta.url);
  await using rankPool = pool(module, { ranks: 1 });
  for (const invalidValue of Object.values(INVALID_VALUES).filter((value) => value !== undefined)) {
    const jobs = [
      () => launch(module, { ranks: invalidValue }),
      () => launch(module, { signal: invalidValue }),
      () => rankPool.run(0, { signal: invalidValue }),
    ];
    if (typeof invalidValue !== "string")
      jobs.push(
        () => launch(invalidValue),
        () => launch(module, { trace: invalidValue }),
      );
    for (const job of jobs) await assert.rejects(job, MpiError);
  }
});

await runScenarios();
