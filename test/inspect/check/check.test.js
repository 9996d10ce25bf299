// Runs the erroneous and the corrected variant of each case in this directory; see test-case.ts. ROUNDS=20 repeats them.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { launch } from "../../../dist/index.js";

const ROUNDS = Number(process.env.ROUNDS ?? 1);

function launchFile(file, options) {
  return launch(join(import.meta.dirname, file), { ...options, signal: AbortSignal.timeout(60_000) });
}

/** Returns the numbers of the marked lines of the case `name`, of the task before it, and of its shared function. */
function findMarkedLines(lines, name) {
  const starts = lines.flatMap((line, index) => (/^define(Case|AccessCase|Task)\(/.test(line) ? [index] : []));
  const caseIndex = starts.findIndex((start) => `${lines[start]}${lines[start + 1]}`.includes(`"${name}"`));
  const hasTask = lines[starts[caseIndex - 1]]?.startsWith("defineTask");
  const [start, end] = [starts[hasTask ? caseIndex - 1 : caseIndex], starts[caseIndex + 1] ?? lines.length];
  const isMarked = (line, index) =>
    line.endsWith("// !*") ? name.includes(": ") : line.endsWith("// !") && index >= start && index < end;
  return lines.flatMap((line, index) => (isMarked(line, index) ? [index + 1] : []));
}

/** One case for each form of message. Source locations are omitted, because every case checks those. */
const EXPECTED_MESSAGES = {
  "a barrier instead of the closing fence before a load":
    "rank 1: load conflicts with put (origin rank 0, target rank 1, index 0): no synchronization orders the put's completion before this load",
  "withPendingPut: set":
    "rank 0: set conflicts with put (origin rank 0, target rank 0, index 5): no synchronization orders the put's completion before this set",
  "an ibcast's data is written at the root":
    "rank 0: store conflicts with ibcast: the ibcast may read its buffer until it is complete",
  "a freed array is indexed": "rank 0: store uses memory that was freed by free",
  "nostore at a post after a fill":
    'rank 0: post asserts "nostore", but fill wrote to the local window since the last synchronization',
  "a start that is never completed": "rank 0: start has no matching complete",
};

const files = globSync("*.ts", { cwd: import.meta.dirname, exclude: ["test-case.ts"] }).sort();
const listings = await Promise.all(files.map((file) => launchFile(file, { ranks: 1 })));

describe("--check", { concurrency: 4 }, () => {
  for (const [fileIndex, file] of files.entries()) {
    const lines = readFileSync(join(import.meta.dirname, file), "utf8").split("\n");
    const [cases] = listings[fileIndex];
    for (const { name, code, ranks } of cases) {
      const runVariant = (hasError) => launchFile(file, { ranks, check: true, arg: { name, hasError } });
      const validateError = ({ code: actualCode, message, stack }) => {
        assert.equal(actualCode, code, stack);
        const reportedLines = message.matchAll(new RegExp(`check/${file}:(\\d+)`, "g")).map((match) => +match[1]);
        assert.deepEqual(new Set(reportedLines), new Set(findMarkedLines(lines, name)), message);
        if (name in EXPECTED_MESSAGES)
          assert.equal(message.replace(/ at .+?\.ts:\d+:\d+/g, ""), EXPECTED_MESSAGES[name]);
        return true;
      };
      test(`${file}: ${name}`, async () => {
        for (let round = 0; round < ROUNDS; round++) {
          await assert.rejects(runVariant(true), validateError);
          await runVariant(false);
        }
      });
    }
  }

  test("every expected message belongs to a case", () => {
    const names = new Set(listings.flatMap(([cases]) => cases.map(({ name }) => name)));
    assert.deepEqual(new Set(Object.keys(EXPECTED_MESSAGES)).difference(names), new Set());
  });
});
