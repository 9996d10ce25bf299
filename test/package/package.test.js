// Tests the packed tarball and every install command of docs/installing.md. The installs need the npm registry.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdtempDisposableSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { publint } from "publint";
import { createProject, splitLines } from "../support/project.js";
import { createLinkedProject, ROOT } from "./consumer.js";

const BUNDLES = ["index.js", "tools.js", "cli.js", "engine-threads.js"];

const HELLO_PROGRAM = `
  import { world } from "mpi4ts";
  import { farm } from "mpi4ts/tools";
  const squares: number[] | undefined = farm(world, 3, (index) => index ** 2);
  console.log(world.rank, world.allreduce(1, "sum"), String(squares));`;

/** The environment without the variables that `npm test` sets, which a user's npm would not inherit. */
const userEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_|global_)?prefix|package|lifecycle)/.test(name)),
);

/** Resolves to the command's stdout. Every npm process, including the nested ones of a build, prefers its cache. */
async function runInDirectory(cwd, [program, ...args], extraEnv = {}) {
  const env = { ...userEnv, npm_config_prefer_offline: "true", ...extraEnv };
  return (await promisify(execFile)(program, args, { cwd, env, timeout: 180_000, killSignal: "SIGKILL" })).stdout;
}

// `npm pack` rebuilds dist/, which other tests use, so it runs in a copy of the checkout.
const checkout = mkdtempDisposableSync(join(tmpdir(), "mpi4ts-checkout-"));
const gitUrl = `git+${pathToFileURL(checkout.path)}`;

before(async () => {
  const files = splitLines(
    await runInDirectory(ROOT, ["git", "ls-files", "--cached", "--others", "--exclude-standard"]),
  );
  for (const file of files) cpSync(join(ROOT, file), join(checkout.path, file));
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Copy the checkout"]]) {
    await runInDirectory(checkout.path, [...git, ...args]);
  }
});
after(() => checkout.remove());

async function packTarball() {
  const stdout = await runInDirectory(checkout.path, ["npm", "pack", "--json", "--foreground-scripts=false"]);
  const [{ filename, files }] = JSON.parse(stdout);
  return { path: join(checkout.path, filename), filePaths: files.map(({ path }) => path) };
}

let tarballPromise;

/** Packs on the first call, so that the installs from git run concurrently with the packing. */
function getTarball() {
  tarballPromise ??= packTarball();
  return tarballPromise;
}

/** Creates an empty project with a private global prefix. `runInProject` runs a command in that project. */
function createInstallTarget(t) {
  const files = { "work/package.json": "{}", "work/hello.ts": HELLO_PROGRAM, "global/lib/.keep": "" };
  const directory = createProject(t, files).directory;
  const prefix = join(directory, "global");
  const env = { npm_config_prefix: prefix, PATH: join(prefix, "bin") + delimiter + process.env.PATH };
  return { prefix, runInProject: (command) => runInDirectory(join(directory, "work"), command, env) };
}

const INSTALL_FORMS = [
  "git",
  "git --ignore-scripts",
  "git --global --install-links",
  "git --global --install-links --ignore-scripts",
  "tarball",
  "tarball --ignore-scripts",
  "tarball --global",
  "tarball --global --ignore-scripts",
];

describe("the package", { concurrency: 2 }, () => {
  test("the tarball contains the bundles, source maps and documents, and no tests", async () => {
    const { filePaths } = await getTarball();
    const distFiles = [
      ...BUNDLES.flatMap((name) => [name, `${name}.map`]),
      "kernels.wasm",
      "types/entries/index.d.ts",
      "types/tools/index.d.ts",
    ];
    const expectedPaths = [...distFiles.map((name) => `dist/${name}`), "LICENSE", "CHANGELOG.md", "README.md"];
    for (const path of expectedPaths) assert.ok(filePaths.includes(path), path);
    assert.deepEqual(
      filePaths.filter((path) => /^(test|bench|build)\//.test(path)),
      [],
    );
  });

  for (const form of INSTALL_FORMS) {
    // Each install from git builds the package.
    const skip = !process.env.CI && form.startsWith("git ") && "runs in CI";
    test(`after npm install ${form}, npx mpi4ts runs a program`, { skip }, async (t) => {
      const [source, ...flags] = form.split(" ");
      const { prefix, runInProject } = createInstallTarget(t);
      await runInProject(["npm", "install", ...flags, source === "git" ? gitUrl : (await getTarball()).path]);
      if (!flags.includes("--ignore-scripts")) {
        // The command would build a missing dist/, so check that the install built it by importing from plain node.
        const specifier = flags.includes("--global") ? join(prefix, "lib/node_modules/mpi4ts/dist/index.js") : "mpi4ts";
        await runInProject([process.execPath, "--eval", `import(${JSON.stringify(specifier)})`]);
      }
      const stdout = await runInProject(["npx", "--no", "--", "mpi4ts", "-n", "4", "hello.ts"]);
      assert.deepEqual(splitLines(stdout).sort(), ["0 4 0,1,4", "1 4 undefined", "2 4 undefined", "3 4 undefined"]);
    });
  }

  test("npm install git --global fails, names --install-links and leaves no dangling link", async (t) => {
    const { prefix, runInProject } = createInstallTarget(t);
    await assert.rejects(runInProject(["npm", "install", "--global", gitUrl]), { stderr: /requires --install-links/ });
    assert.deepEqual(
      readdirSync(prefix, { recursive: true }).filter((path) => path.includes("mpi4ts")),
      [],
    );
  });

  test("publint reports no problems", async () => {
    const tarball = new Uint8Array(readFileSync((await getTarball()).path)).buffer;
    assert.deepEqual((await publint({ pack: { tarball } })).messages, []);
  });

  test("importing the package and creating a pool starts no thread and reserves no heap", async (t) => {
    const program = `
      const resources = [];
      process.on("worker", () => resources.push("thread"));
      WebAssembly.Memory = class extends WebAssembly.Memory {
        constructor(limits) { super(limits); if (limits.shared) resources.push("heap"); }
      };
      const { pool } = await import("mpi4ts");
      await import("mpi4ts/tools");
      const rankPool = pool("job.js", { ranks: 1 });
      await new Promise(setImmediate);
      console.log(resources.join());
      await rankPool.run();
      console.log(resources.join());`;
    const { stdout, stderr } = await createLinkedProject(t, { "host.js": program, "job.js": "" }).node(["host.js"]);
    assert.equal(stdout, "\nheap,thread\n", stderr);
  });
});
