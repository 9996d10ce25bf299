// Starts jobs and other child processes, and collects their output. The fuzzer copies this file next to its own build
// of the package, so it may import Node's built-in modules only.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/** How long a job may outlive its timeout before it is killed. */
export const GRACE_SECONDS = 10;

/** Setting `launcher` runs tests that were written for the threads engine on the mpi engine. */
export const defaults = { launcher: undefined };

/**
 * Spawns `command` with `env` added to this process's environment, and sends it `killSignal` after `timeout` seconds.
 * - `ended` resolves to `{ code, stdout, stderr }`; `code` is null if a signal killed the process.
 * - `waitForOutput(text)` resolves once stdout contains `text`, and rejects if the process exits first.
 * - `sendInput(input)` writes `input` to stdin, closes stdin and returns `ended`.
 * - `kill()` sends `killSignal` now.
 */
export function startProcess([command, ...args], { cwd, env, timeout, killSignal = "SIGKILL" }) {
  const timeoutMs = Math.ceil(timeout * 1000);
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, timeout: timeoutMs, killSignal });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const { promise: ended, resolve, reject } = Promise.withResolvers();
  child.on("error", reject).on("close", (code) => resolve({ code, ...output }));

  const waitForOutput = (text) =>
    new Promise((resolve, reject) => {
      const checkOutput = () => output.stdout.includes(text) && resolve();
      child.stdout.on("data", checkOutput);
      checkOutput();
      ended.then(() => reject(new Error(`"${text}" was never printed:\n${output.stderr}`)), reject);
    });
  const sendInput = (input) => {
    // EPIPE means that the process exited without reading its input, which is allowed.
    child.stdin.on("error", (error) => error.code === "EPIPE" || reject(error)).end(input);
    return ended;
  };
  return { child, ended, waitForOutput, sendInput, kill: () => child.kill(killSignal) };
}

function startCommand(argv, { env, timeout = 60, launcher }) {
  return startProcess(argv, {
    env: { ...launcher?.env, ...env },
    // The job's own --timeout is under test, so the process is killed only after a further grace period.
    timeout: timeout + GRACE_SECONDS,
    // SIGKILL would not let a launcher terminate its ranks.
    killSignal: launcher ? (launcher.killSignal ?? "SIGTERM") : "SIGKILL",
  });
}

/** Runs the command line `argv`, and resolves to `{ code, stdout, stderr }`. The options are those of `runJob`. */
export function runCommand(argv, { input = "", ...options } = {}) {
  return startCommand(argv, options).sendInput(input);
}

/** Like `runJob`, but leaves stdin open and returns what `startProcess` returns. */
export function startJob(program, options = {}) {
  const { ranks = 1, args = [], flags = [], timeout = 60, env, launcher = defaults.launcher } = options;
  const path = program instanceof URL ? fileURLToPath(program) : program;
  const rankFlag = ["-n", `${ranks}`];
  const prefix = launcher
    ? [...launcher.argv, ...rankFlag, process.execPath, CLI]
    : [process.execPath, CLI, ...rankFlag];
  return startCommand([...prefix, "--timeout", `${timeout}`, ...flags, path, ...args], { env, timeout, launcher });
}

/**
 * Runs `program`, a path or a file URL, on `ranks` ranks, and resolves to `{ code, stdout, stderr }`.
 * `flags` go to the mpi4ts command, `args` to the program and `input` to its stdin. `timeout` is in seconds.
 * With a `launcher` from mpi-libraries.js, the job runs on the mpi engine.
 */
export function runJob(program, { input = "", ...options } = {}) {
  return startJob(program, options).sendInput(input);
}
