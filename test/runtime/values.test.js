// Between a host and the ranks of `pool` and `launch`, a value arrives whole or is refused with its property path.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { launch, MpiError, pool } from "../../dist/index.js";
import { createProject } from "../support/project.js";
import { assertSameError, checkBuiltins, checkErrorsAndGetters, createErrors } from "../support/value-cases.ts";

const timeout = 60_000;

function writeRankModule(t, source) {
  return join(createProject(t, { "ranks.ts": source }).directory, "ranks.ts");
}

test("a pool delivers or refuses each built-in value", { timeout }, async (t) => {
  await using rankPool = pool(writeRankModule(t, "export default (value) => value;"), { ranks: 1 });
  const roundTrip = async (value) => (await rankPool.run(value))[0];
  await checkBuiltins(roundTrip, "arg");
  await checkErrorsAndGetters(roundTrip, "arg", MpiError);
  const errors = createErrors(MpiError);
  const [, queuedResult] = await Promise.all([roundTrip(0), roundTrip(errors)]);
  assertSameError(queuedResult, errors);
  const foreignError = runInNewContext("new (class extends TypeError { name = 'InputError'; })('invalid input')");
  assert.ok((await roundTrip(foreignError)) instanceof TypeError);
});

test("launch rejects with the whole error, even if a property is uncloneable", { timeout }, async (t) => {
  const module = writeRankModule(
    t,
    `export default (errors) => {
      throw Object.assign(new SuppressedError(errors, errors[0]), { url: new URL("file:///data"), rank: "gold" });
    };`,
  );
  const errors = createErrors(MpiError);
  await assert.rejects(launch(module, { ranks: 1, arg: errors }), (error) => {
    assert.ok(error instanceof SuppressedError);
    assertSameError([error.error, error.suppressed], [errors, errors[0]]);
    assert.match(error.url, /file:\/\/\/data/);
    assert.equal(error.rank, "gold");
    return true;
  });
});

test("a result arrives up to the depth limit, and is refused beyond it", { timeout }, async (t) => {
  const module = writeRankModule(
    t,
    `const wrappers = [(cause) => new Error("", { cause }), (inner) => new Map([[0, inner]]), (inner) => [inner]];
    export default (depth) => wrappers.map((wrap) => new Array(depth - 1).fill(0).reduce(wrap, {}));`,
  );
  await using rankPool = pool(module, { ranks: 1 });
  assert.equal((await rankPool.run(1000))[0].length, 3);
  await assert.rejects(rankPool.run(5000), { code: "ERR_ARG", message: /result\[0\]\.cause.*1000 levels/ });
});
