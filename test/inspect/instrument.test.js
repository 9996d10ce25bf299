// The instrumentation of `--check` and `--trace` must not change a program's behavior or its stack traces.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createProject } from "../support/project.js";

const TEMPLATE = `\`a.b(\${twice(\`\${box.size()}\`)}) \\\` $ {a.b(c)}\``;
const FILES = {
  "cycle.ts": `import { first } from "./a.ts";\nexport const early = first(Int32Array.of(4));\nexport const twice = (x) => 2 * x;`,
  "data.json": `{ "list": [1, 2] }`,
  "a.ts": String.raw`import { alloc, world } from "mpi4ts";
import { early, twice } from "./cycle.ts";
import data from "./data.json";
export function first(array) { return [array][0][0]; }
const order = [], note = (value) => (order.push(value), value);
const a = alloc(Float64Array, 8), none = null, box = { a, twice(x) { return x; }, size() { return this.a.length; } };
class Base { at(i) { return i; } get 0() { return "base"; } }
class Derived extends Base { #own() { return 1; } field = box.a[0]; m(p = box.a[1]) { return [super.at(p), super[0], this.#own()]; } }
function* counted() { box.a[yield 1] = yield 2; }
const generator = counted(); generator.next(); generator.next(2); generator.next(5);
note(a)[note(3)] = note(7);
(0, box).a[0, 1]++;
[a[4], { x: a[5] = 9 }] = [8, {}];
for (a[6] of [1, 2]);
for (let i = 0; i < 0; i++) none.missing[i] = 1;
for (let i = 0n; i < 2n; i++) order.push(a[i]);
for (let i = -2; i <= 9; i++) a[i + 1] += 0;
outer: for (let i = 0; i < 2; i++) for (let j = 0; j < 2; j++) { if (j) continue outer; a[i + 7]--; }
const fill = (i) => box.a[i] = twice(i) / twice(1) / 2;
const keyed = new Map().set(a, 1), object = { 1: 1, 2: 2 }; delete object[1];
const texts = ["a.b(c, d)", 'say "a.b(', ${TEMPLATE}, "(,a.b(".replace(/[/(]a\.b\(|,/g, ")"), " /".split(/ \//)];
console.log(JSON.stringify([
  early, data.list[1], [...a], order.map(String), fill(7), none?.a[0].b(), box?.size(), box.size?.(), new Derived().m(), keyed.get(a), object,
  texts, "abc"[1], a["length"], a[1.5], a[-1], Array.from(a.subarray(6)), a.fill(1, 7) === a, box.twice(...[3]), 1.5.toFixed(),
  Atomics.add(alloc(Int32Array, 1), 0, 1), await Promise.resolve(a).then((x) => x[2]), { ...[1] },
]));
try { a.at(0); twice(a[0]); box.a[0] += world.recv(a, 5); } catch (error) { console.log(error.stack.match(/a\.ts:\d+:\d+/g).at(-1)); }
`,
};

function testOutput(name, programLines, expectedOutput) {
  test(`preserves the behavior of ${name}`, async (t) => {
    const { mpi4ts } = createProject(t, { "a.ts": programLines.join("\n") });
    const { stdout, stderr } = await mpi4ts(["-n", "1", "--check", "a.ts"]);
    assert.deepEqual({ stdout, stderr }, { stdout: `${expectedOutput}\n`, stderr: "" });
  });
}

describe("instrumentation", { concurrency: 3 }, () => {
  test("preserves a program's results and the source locations of its errors", async (t) => {
    const { mpi4ts } = createProject(t, FILES);
    const runProgram = (...flags) => mpi4ts(["-n", "1", ...flags, "a.ts"]);
    const expected = await runProgram();
    assert.match(expected.stdout, /^\[4,2,.*\na\.ts:27:47\n$/, expected.stderr);
    assert.deepEqual(await runProgram("--check"), expected);
    assert.deepEqual(await runProgram("--trace", "t.json"), expected);
  });

  testOutput(
    "a loop with var inside one with let",
    [
      "const a = [1, 2], b = [0, 0];",
      "for (let i = 0; i < 2; i++) { a[i] = i; for (var j = 0; j < 2; j++) b[j] += 1; }",
      "console.log(a, b);",
    ],
    "[ 0, 1 ] [ 2, 2 ]",
  );

  testOutput(
    "comments among arguments",
    ["const o = [];", "o.push(", "// nothing", ");", "o.push(", "// all", "...[1, 2]", ");", "console.log(o);"],
    "[ 1, 2 ]",
  );

  testOutput(
    "properties that a loop modifies through an alias",
    [
      "const rows = [], same = rows; let sum = 0;",
      "for (let i = 0; i < 2; i++) { rows[0] = { v: [1, 2] }; sum += same[0].v[i]; }",
      "for (let i = 0; i < 2; i++) { class K { static v = [1, 2]; } sum += K[i] ?? K.v[i]; }",
      "console.log(sum);",
    ],
    "6",
  );

  testOutput(
    "getters in a loop",
    [
      "let reads = 0; const o = [0, 0, 0];",
      "const q = { get next() { return [reads, reads, reads++]; }, get length() { return reads++, 3; } };",
      "for (let i = 0; i < q.length; i++) o[i] = q.next[i];",
      "for (let i = 0; i < q.length; i++) o[i]++;",
      "console.log(o, reads);",
    ],
    "[ 2, 4, 6 ] 11",
  );

  testOutput(
    "methods that a subclass of a typed array overrides",
    [
      "class V extends Float64Array { *[Symbol.iterator]() { yield 7; } set(_, index) { this[index] = 1; } }",
      "const v = new V(new SharedArrayBuffer(16)), seen = [];",
      "for (const x of v) seen.push(x);",
      "v.set(null, 0);",
      "console.log(seen, v[0]);",
    ],
    "[ 7 ] 1",
  );

  testOutput(
    "calls with a sequence, a spread or no arguments",
    [
      "const o = [], box = { Pair: class { size = 2; }, id: (x) => x };",
      "o.push((0, 1), ...(0, [2]));",
      "console.log(o, box.id((3, 4)), new box.Pair().size, box?.id?.(), box.none?.(), o.slice().reverse().pop());",
    ],
    "[ 1, 2 ] 4 2 undefined undefined 1",
  );

  test("preserves the columns of stack frames that follow inserted text", async (t) => {
    const { mpi4ts } = createProject(t, {
      "a.ts": [
        "const a = [[1]], none = null, box = { fail() { throw new Error(); }, self() { return this; } };",
        "const print = (f) => { try { f(); } catch ({ stack }) { console.log(...stack.match(/a\\.ts:\\d+:\\d+/g)); } };",
        "print(() => a[0][0] + box.self().self().fail());",
        "print(() => a.at(a[0].at(0) - 1).map((x) => box.fail(a[0][x], 'é')));",
        "print(() => a[0].at(0) + none.missing());",
      ].join("\n"),
    });
    const runProgram = (...flags) => mpi4ts(["-n", "1", ...flags, "a.ts"]);
    const expected = await runProgram();
    assert.match(expected.stdout, /^a\.ts:1:\d+ a\.ts:3:41 .*\n.* a\.ts:4:49 .*\na\.ts:5:31 .*\n$/, expected.stderr);
    assert.deepEqual(await runProgram("--check"), expected);
    assert.deepEqual(await runProgram("--trace", "t.json"), expected);
  });
});
