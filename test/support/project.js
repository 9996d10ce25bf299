// Creates a user's project in a temporary directory, and runs Node or the mpi4ts command in it.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { CLI, startProcess } from "./job.js";

export { CLI };
export const INDEX = new URL("../../dist/index.js", import.meta.url).href;
const TIMEOUT_SECONDS = 60;

/**
 * Writes `files`, a map from relative path to contents, into a new directory that is removed when the test `t` ends.
 * The directory's name contains spaces and a quote, to expose quoting bugs.
 */
export function createProject(t, files) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "a user's project ")));
  t.after(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }

  /** Starts Node with `args`, and returns what `startProcess` returns. */
  const start = (args, env) =>
    startProcess([process.execPath, ...args], { cwd: directory, env, timeout: TIMEOUT_SECONDS });
  const node = (args, { input = "", env } = {}) => start(args, env).sendInput(input);
  return { directory, start, node, mpi4ts: (args, options) => node([CLI, ...args], options) };
}

/** The newline-terminated lines of `text`. */
export function splitLines(text) {
  return text.split("\n").slice(0, -1);
}
