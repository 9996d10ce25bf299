// Runs and type-checks the programs in README.md and docs/. Each program begins with a comment that gives its file name.
// A "console" code block contains commands, each followed by its expected output.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { lexer } from "marked";
import { splitLines } from "../support/project.js";
import { createLinkedProject, getTypeErrors } from "./consumer.js";

const ROOT = new URL("../../", import.meta.url);
const PAGES = ["README.md", ...readdirSync(new URL("docs", ROOT)).map((name) => `docs/${name}`)];

/** Returns the page's programs by file name, and its commands as [command, ...expectedLines]. */
function parsePage(page) {
  const blocks = lexer(readFileSync(new URL(page, ROOT), "utf8")).filter(({ type }) => type === "code");
  const programs = blocks.filter(({ lang }) => lang === "ts" || lang === "js");
  const transcripts = blocks.filter(({ lang }) => lang === "console").flatMap(({ text }) => text.split(/^\$ /m));
  return {
    files: Object.fromEntries(programs.map(({ text }) => [/^\/\/ (\S+\.m?[jt]s)\n/.exec(text)?.[1], text])),
    commands: transcripts
      .map((transcript) => transcript.trimEnd().split("\n"))
      .filter(([command]) => /^(npx mpi4ts|node) /.test(command)),
  };
}

const pages = PAGES.filter((page) => page.endsWith(".md")).map((page) => ({ page, ...parsePage(page) }));

describe("the documentation", { concurrency: 2 }, () => {
  for (const { page, files, commands } of pages.filter(({ files }) => Object.keys(files).length > 0)) {
    test(`${page}: every program is run`, () => {
      for (const [name, text] of Object.entries(files)) {
        const isRun = commands.some(([command]) => command.split(" ").includes(name));
        const isImported = Object.values(files).some((other) => other.includes(`"./${name}"`));
        assert.ok(isRun || isImported, `no command runs:\n${text}`);
      }
    });

    for (const [command, ...expected] of commands) {
      test(`${page}: ${command}`, async (t) => {
        const { mpi4ts, node } = createLinkedProject(t, files);
        const args = command.split(" ");
        const { code, stdout, stderr } = await (args[0] === "npx" ? mpi4ts(args.slice(2)) : node(args.slice(1)));
        assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
        // Ranks print in any order.
        assert.deepEqual(splitLines(stdout).sort(), expected.sort());
      });
    }
  }

  test("the programs of all pages type-check", async (t) => {
    const programs = pages.flatMap(({ page, files }) =>
      Object.entries(files).map(([name, text]) => [`${page}/${name}`, text]),
    );
    assert.equal(await getTypeErrors(createLinkedProject(t, Object.fromEntries(programs))), "");
  });

  test("docs/names.md: every name in an mpi4ts column exists", async (t) => {
    const tables = lexer(readFileSync(new URL("docs/names.md", ROOT), "utf8")).filter(
      ({ header }) => header?.at(-1).text === "mpi4ts",
    );
    const cells = tables.flatMap(({ rows }) => rows.flatMap((row) => row.at(-1).tokens));
    const names = cells.filter(({ type }) => type === "codespan").map(({ text }) => `api.${text};`);
    assert.ok(names.length > 100);
    const program = `
    import * as mpi from "mpi4ts";
    declare const api: typeof mpi & {
      comm: mpi.Comm; grid: mpi.CartesianComm; group: mpi.Group; win: mpi.DynamicWin<Int32Array>; status: mpi.Status;
      request: mpi.Request; handle: mpi.Persistent; psend: mpi.PartitionedSend; precv: mpi.PartitionedRecv;
    };
    ${names.join("\n")}`;
    assert.equal(await getTypeErrors(createLinkedProject(t, { "names.ts": program })), "");
  });
});
