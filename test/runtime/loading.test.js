// Module loading: which files and specifiers load, how errors are reported, and which system calls a job must not make.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { runCommand } from "../support/job.js";
import { createLocalLauncher, describeIfAvailable, forEachLibrary, isInstalled } from "../support/mpi-libraries.js";
import { CLI, createProject, INDEX, splitLines } from "../support/project.js";

/** Asserts that the job succeeded without a warning, and returns its output lines. */
function getOutputLines({ code, stdout, stderr }) {
  assert.deepEqual([code, stderr], [0, ""]);
  return splitLines(stdout);
}

async function runProgram(t, files, entry = "main.ts") {
  return getOutputLines(await createProject(t, files).mpi4ts(["-n", "1", entry]));
}

function createTsconfig(compilerOptions) {
  return JSON.stringify({ compilerOptions });
}

test("imports, import.meta and dynamic import refer to the source files", async (t) => {
  const output = await runProgram(t, {
    "main.ts": `import { basename } from "node:path";
      import { count, moduleUrl } from "./lib/count.js";
      import { even } from "./lib/even";
      import data from "./data.json" with { type: "json" };
      import legacy from "./legacy.cjs";
      import { greet } from "greeter";
      import { aliased } from "@lib/aliased";
      enum Color { Red = 3 }
      const name = "count";
      const reimported = await import(\`./lib/\${name}.ts\`);
      console.log(count(), reimported.count(), even(10), data.n, legacy, greet, aliased, Color.Red);
      console.log(moduleUrl.endsWith("/lib/count.ts"), basename(import.meta.filename), import.meta.resolve("./lib/count.ts") === moduleUrl);
      console.log("import(x) and import.meta.url stay text");
      await import("./missing.ts").catch((error) => console.log(error.code));`,
    "lib/count.ts":
      "let calls = 0; export const count = (): number => ++calls; export const moduleUrl = import.meta.url;",
    "lib/even.ts": 'import { odd } from "./odd.ts"; export function even(n) { return n === 0 || odd(n - 1); }',
    "lib/odd.ts": 'import { even } from "./even.ts"; export function odd(n) { return n !== 0 && even(n - 1); }',
    "lib/aliased.ts": 'export const aliased = "aliased";',
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@lib/*": ["./lib/*"] } } }',
    "data.json": '{ "n": 5 }',
    "legacy.cjs": 'module.exports = require("node:path").basename(__filename);',
    "node_modules/greeter/package.json": '{ "type": "module", "exports": { "import": "./in.js" } }',
    "node_modules/greeter/in.js": 'export const greet = "hello";',
  });
  assert.deepEqual(output, [
    "1 2 true 5 legacy.cjs hello aliased 3",
    "true main.ts true",
    "import(x) and import.meta.url stay text",
    "ERR_MODULE_NOT_FOUND",
  ]);
});

for (const entry of ["main.ts", "main.mts", "main.js", "main.mjs", "MAIN.TS"]) {
  test(`${entry} may have a BOM, CRLF, a #! line, using and top-level await`, async (t) => {
    const text =
      '#!/usr/bin/env mpi4ts\nimport { world } from "mpi4ts";\nusing comm = world.dup();\nawait comm.ibarrier();\nconsole.log(comm.size);\n';
    const files = {
      [entry]: text.replaceAll("\n", "\r\n"),
      [`bom-${entry}`]: `\ufeff${text.slice(text.indexOf("import"))}`,
    };
    assert.deepEqual(await runProgram(t, files, entry), ["1"]);
    assert.deepEqual(await runProgram(t, files, `bom-${entry}`), ["1"]);
  });
}

test("a CommonJS program runs", async (t) => {
  const files = { "main.js": 'console.log(require("./four.js"), typeof __dirname);', "four.js": "module.exports = 4;" };
  assert.deepEqual(await runProgram(t, files, "main.js"), ["4 string"]);
});

test("a stack trace shows source positions, and a default export is not called", async (t) => {
  const output = await runProgram(t, {
    "main.ts":
      'import { f } from "./f.ts";\n\ntype Unused = 1;\nconsole.log(f());\nexport default () => console.log("called");',
    "f.ts": "interface A {\n  a: 1;\n}\nexport function f(): unknown {\n  return new Error().stack;\n}",
  });
  assert.match(output[1], /at f \(.*project .*\/f\.ts:5:10\)/);
  assert.match(output[2], /\/main\.ts:4:13/);
  assert.ok(!output.includes("called"));
});

for (const [errorType, source, expectedReport] of [
  ["a syntax error", "\nconst = 1;", /SyntaxError: .*\n.*lib\.ts:2:7/],
  ["a missing import", 'import "./missing.ts";', /Cannot find module '\.\/missing\.ts' imported from .*lib\.ts/],
]) {
  test(`${errorType} is reported once, before anything runs`, async (t) => {
    const files = { "main.ts": 'import "./lib.ts"; console.log("ran");', "lib.ts": source };
    const { code, stdout, stderr } = await createProject(t, files).mpi4ts(["-n", "3", "main.ts"]);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, expectedReport);
    assert.equal(stderr.match(/failed/g).length, 1);
  });
}

test("a second copy of the package shares the rank, unless its version differs", async (t) => {
  const { directory, mpi4ts } = createProject(t, {
    "main.ts":
      'import { world } from "mpi4ts"; import { solverWorld } from "solver"; console.log(world === solverWorld);',
    "node_modules/solver/index.mjs": 'export { world as solverWorld } from "mpi4ts";',
    "node_modules/solver/package.json": '{ "main": "index.mjs" }',
  });
  const copyDirectory = join(directory, "node_modules/mpi4ts");
  for (const name of ["dist", "package.json"])
    cpSync(new URL(`../../${name}`, import.meta.url), join(copyDirectory, name), { recursive: true });
  assert.equal((await mpi4ts(["-n", "2", "main.ts"])).stdout, "true\ntrue\n");

  const { version } = JSON.parse(readFileSync(join(copyDirectory, "package.json"), "utf8"));
  const indexPath = join(copyDirectory, "dist/index.js");
  writeFileSync(indexPath, readFileSync(indexPath, "utf8").replace(`"${version}"`, '"0.0.0"'));
  const { code, stderr } = await mpi4ts(["-n", "2", "main.ts"]);
  assert.equal(code, 1);
  assert.match(stderr, new RegExp(`mpi4ts 0\\.0\\.0 .* runs mpi4ts ${version}`));
});

// In each case the first file is the program.
for (const [feature, expected, files] of [
  [
    "tsconfig paths and baseUrl, inherited through extends",
    "1 2 3",
    {
      "main.ts": `import a from "@/a"; import b from "lib/b"; console.log(a, b, (await import("@/" + "c")).default);`,
      "tsconfig.json": '{ /* comment */ "extends": "./config/base.json", }',
      "config/base.json": createTsconfig({ baseUrl: "../src", paths: { "@/*": ["lib/*"] } }),
      "src/lib/a.ts": "export default 1;",
      "src/lib/b.ts": "export default 2;",
      "src/lib/c.ts": "export default 3;",
    },
  ],
  [
    "a tsconfig path in preference to an installed package of the same name",
    "source source",
    {
      "main.ts": 'import a from "solver"; console.log(a, (await import("solver/" + "index.js")).default);',
      "tsconfig.json": createTsconfig({ paths: { solver: ["./src/index.ts"], "solver/*": ["./src/*"] } }),
      "src/index.ts": 'export default "source";',
      "node_modules/solver/index.js": 'module.exports = "installed";',
    },
  ],
  [
    "standard decorators",
    "run",
    {
      "main.ts": "const log = (_, context) => console.log(context.name); class A { @log run() {} }",
    },
  ],
  [
    "experimentalDecorators",
    "run",
    {
      "main.ts": "const log = (_, key) => console.log(key); class A { @log run() {} }",
      "tsconfig.json": createTsconfig({ experimentalDecorators: true }),
    },
  ],
  [
    "useDefineForClassFields",
    "false",
    {
      "main.ts": 'class A { field?: number } console.log("field" in new A());',
      "tsconfig.json": createTsconfig({ useDefineForClassFields: false }),
    },
  ],
  [
    "enums, namespaces and parameter properties",
    "2 3 4",
    {
      "main.ts": `const enum E { A = 2 } namespace N { export const b = 3; }
      class P { constructor(readonly c: number) {} } console.log(E.A, N.b, new P(4).c);`,
    },
  ],
  [
    ".tsx and .jsx, with the jsx options of tsconfig",
    "a b",
    {
      "main.tsx": 'import b from "./b"; console.log(<a />, b);',
      "b.jsx": "export default <b />;",
      "tsconfig.json": createTsconfig({ jsx: "react-jsx", jsxImportSource: "tags" }),
      "node_modules/tags/jsx-runtime.js": "exports.jsx = (tag) => tag;",
    },
  ],
  [
    "directories, omitted extensions, and JavaScript extensions for TypeScript files",
    "1 2 3 4 5",
    {
      "main.js": `import a from "./a"; import b from "./b.mjs"; import c from "./c.cjs"; import d from "./d";
      import e from "./e 100%.js"; console.log(a, b, c, d, e);`,
      "package.json": "{}",
      "a/index.ts": "export default 1;",
      "b.mts": "export default 2;",
      "c.cts": "export = 3;",
      "d.js": "export default 4;",
      "e 100%.ts": "export default 5;",
    },
  ],
  [
    "ES module syntax in a CommonJS package, and upper-case extensions",
    "1 2 3",
    {
      "main.ts": 'import a from "./a.js"; import b from "./B.TS"; import { c } from "./C.JSON"; console.log(a, b, c);',
      "package.json": '{ "type": "commonjs" }',
      "a.js": "export default 1;",
      "B.TS": "export default 2 as number;",
      "C.JSON": '{ "c": 3 }',
    },
  ],
  [
    "JSON, with or without attributes, and with named imports",
    "5 true true 5 5",
    {
      "main.ts": `import plain, { n } from "./data.json"; import typed from "./data.json" with { type: "json" };
      import fromPackage from "reader";
      const options = { with: { type: "json" } };
      const dynamic = await import("./data.json", options);
      console.log(n, plain === typed, dynamic.default === plain, require("./data.json").n, fromPackage);`,
      "data.json": '{ "n": 5 }',
      "node_modules/reader/package.json": '{ "type": "module", "main": "index.js" }',
      "node_modules/reader/index.js": 'import data from "./data.json" with { type: "json" }; export default data.n;',
      "node_modules/reader/data.json": '{ "n": 5 }',
    },
  ],
  [
    "named imports from CommonJS, which runs once",
    "1 true",
    {
      "main.ts": 'import all, { a } from "./a.js"; console.log(a, all === require("./a.js"));',
      "a.js": "exports.a = 1;",
    },
  ],
  [
    "require, __dirname and __filename in TypeScript",
    "true true true",
    {
      "main.ts": `import path = require("node:path");
      console.log(__dirname === process.cwd(), __filename === path.resolve("main.ts"), require.resolve("./main.ts") === __filename);`,
    },
  ],
  [
    "TypeScript through require, also in a cycle",
    "1 2",
    {
      "main.cjs": 'console.log(require("./a.ts").a, require("./b.cts").b);',
      "a.ts": "export const a: number = 1;",
      "b.cts": 'exports.base = 2 as number; exports.b = require("./c.cts").c;',
      "c.cts": 'exports.c = require("./b.cts").base as number;',
    },
  ],
  [
    "TypeScript in node_modules",
    "1",
    {
      "main.ts": 'import { E } from "typed"; console.log(E.A);',
      "node_modules/typed/package.json": '{ "exports": "./index.ts" }',
      "node_modules/typed/index.ts": 'export * from "./enum";',
      "node_modules/typed/enum.ts": "export enum E { A = 1 }",
    },
  ],
  [
    "packages with main or exports, and subpath imports",
    "1 2 3 4",
    {
      "main.ts": `import a from "a"; import b from "a/lib/b"; import c from "c/sub"; import d from "#d";
      console.log(a, b, c, d);`,
      "package.json": '{ "imports": { "#d": "./d.js" } }',
      "d.ts": "export default 4;",
      "node_modules/a/package.json": '{ "main": "lib/a", "module": "missing.js" }',
      "node_modules/a/lib/a.js": "module.exports = 1;",
      "node_modules/a/lib/b.js": "module.exports = 2;",
      "node_modules/c/package.json": '{ "exports": { "./sub": { "require": "./missing.js", "import": "./c.mjs" } } }',
      "node_modules/c/c.mjs": "export default 3;",
    },
  ],
  [
    "an ES module package whose main has no extension",
    "1",
    {
      "main.ts": 'import a from "a"; console.log(a);',
      "node_modules/a/package.json": '{ "type": "module", "main": "lib/a" }',
      "node_modules/a/lib/a.js": "export default 1;",
    },
  ],
  [
    "mpi4ts and mpi4ts/tools without a local install",
    "1 function",
    {
      "main.ts": 'import { world } from "mpi4ts"; console.log(world.size, typeof (await import("mpi4ts/tools")).farm);',
    },
  ],
  [
    "mpi4ts through require without a local install",
    "1",
    {
      "main.cjs": 'console.log(require("mpi4ts").world.size);',
    },
  ],
  [
    "data: and file: URLs",
    "1 2",
    {
      "main.ts": `import a from "data:text/javascript,export default 1";
      console.log(a, (await import(new URL("b.js", import.meta.url).href)).default);`,
      "b.ts": "export default 2;",
    },
  ],
  [
    "import.meta.dirname and import.meta.resolve",
    "true true node:fs",
    {
      "main.ts": `const { dirname, url } = import.meta;
      console.log(dirname === process.cwd(), import.meta.resolve("./main") === url, import.meta.resolve("node:fs"));`,
    },
  ],
  ["a program without an extension", "1", { main: "export const a = 1; console.log(a);" }],
  [
    "a thread's module without an extension",
    "1",
    {
      "main.ts": 'import { thread } from "mpi4ts"; console.log(await thread("task"));',
      "task.ts": "export default () => 1;",
    },
  ],
  [
    "every form of a call of Array",
    "0 20 2 3 21 1 local",
    {
      "main.ts": `const length = 21;
      const callLocal = (Array) => Array("local");
      const arrays = [new Array(), new Array(20), Array(30, 1), new Array(...[1, 2, 3]), new Array(length), Array("a")];
      console.log(...arrays.map((array) => array.length), callLocal(String));`,
    },
  ],
]) {
  test(`loads ${feature}`, async (t) => {
    assert.deepEqual(await runProgram(t, files, Object.keys(files)[0]), [expected]);
  });
}

test("loads TypeScript from a workspace package, once for both of its paths", async (t) => {
  const { directory, mpi4ts } = createProject(t, {
    "main.ts": 'import a from "solver"; import b from "./packages/solver/src/state"; console.log(a === b);',
    "packages/solver/package.json": '{ "main": "src/index.ts" }',
    "packages/solver/src/index.ts": 'export { default } from "./state.js";',
    "packages/solver/src/state.ts": "export default {} as object;",
  });
  mkdirSync(join(directory, "node_modules"));
  symlinkSync("../packages/solver", join(directory, "node_modules/solver"));
  assert.deepEqual(getOutputLines(await mpi4ts(["-n", "1", "main.ts"])), ["true"]);
});

describeIfAvailable("with a C compiler", isInstalled("cc") ? undefined : "cc is not installed", () => {
  test("loads an addon", async (t) => {
    const { directory, mpi4ts } = createProject(t, {
      "main.ts": 'import loaded from "./load.cjs"; console.log(require("./addon.node") === loaded);',
      "load.cjs": 'module.exports = require("./addon.node");',
      "addon.c": "void *napi_register_module_v1(void *env, void *exports) { return exports; }",
    });
    execFileSync("cc", ["-shared", "-fPIC", "addon.c", "-o", "addon.node"], { cwd: directory });
    assert.deepEqual(getOutputLines(await mpi4ts(["-n", "2", "main.ts"])), ["true", "true"]);
  });
});

test("import.meta.main is true only in the program, on the rank's main thread", async (t) => {
  const output = await runProgram(t, {
    "main.ts": `import { thread } from "mpi4ts"; import isLibraryMain from "./library.ts";
      export default () => import.meta.main;
      if (import.meta.main) console.log(isLibraryMain, await thread(import.meta.url));`,
    "library.ts": "export default import.meta.main;",
  });
  assert.deepEqual(output, ["false false"]);
});

for (const [entry, imports] of [
  ["main.cjs", ""],
  ["main.js", ""],
  ["main.cts", ""],
  ["main.ts", 'import "mpi4ts";'],
]) {
  test(`require.main is the module of the CommonJS program ${entry}`, async (t) => {
    const files = {
      [entry]: `${imports} console.log(require.main === module, require("./library.cjs"));`,
      "library.cjs": "module.exports = require.main === module;",
    };
    assert.deepEqual(await runProgram(t, files, entry), ["true false"]);
  });
}

test("an error inside a using scope is reported without the frames of the compiler's helpers", async (t) => {
  const { code, stderr } = await createProject(t, {
    "main.ts": 'using resource = {\n  [Symbol.dispose]() {\n    throw new Error("failed to dispose");\n  },\n};',
  }).mpi4ts(["-n", "1", "main.ts"]);
  assert.equal(code, 1);
  assert.deepEqual(stderr.match(/(?<=main\.ts:)\d+/g), ["3", "1"]);
});

test("a host terminates a rank whose optimized loop allocates arrays of constant length, and then exits", async (t) => {
  const { node } = createProject(t, {
    "host.mjs": `import { launch } from "${INDEX}";
      const iterations = new Int32Array(new SharedArrayBuffer(4));
      const controller = new AbortController();
      const timer = setInterval(() => Atomics.load(iterations, 0) > 2e6 && controller.abort(), 10);
      const options = { ranks: 1, arg: iterations, signal: controller.signal };
      await launch("loop.ts", options).catch((error) => console.log(error.name));
      clearInterval(timer);`,
    "loop.ts":
      "export default (iterations) => { for (const arrays = []; ; iterations[0]++) arrays[0] = new Array(100); };",
  });
  assert.deepEqual(getOutputLines(await node(["host.mjs"])), ["AbortError"]);
});

/** Compiles modules at each opportunity: at startup, for a dynamic import, for a thread, and for a nested job. */
const COMPILING_PROGRAM = {
  "main.mjs": `import { launch, thread } from "${INDEX}";
    const task = new URL("task.ts", import.meta.url);
    console.log([await thread(task), ...(await launch(task, { ranks: 1 }))].join(" "));`,
  "task.ts": 'export default async () => (await import("./value")).Value.One;',
  "value.ts": "export enum Value { One = 1 }",
};

describeIfAvailable("under strace", isInstalled("strace") ? undefined : "strace is not installed", () => {
  test("a job creates no file or directory", async (t) => {
    const { directory } = createProject(t, COMPILING_PROGRAM);
    const logPath = join(directory, "strace.log");
    const strace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=%file", "--output", logPath];
    const result = await runCommand([...strace, process.execPath, CLI, "-n", "1", join(directory, "main.mjs")]);
    assert.deepEqual(getOutputLines(result), ["1 1"]);
    const calls = splitLines(readFileSync(logPath, "utf8"));
    assert.ok(calls.some((call) => call.includes("value.ts")));
    assert.deepEqual(
      calls.filter((call) => /O_CREAT|O_TMPFILE|^\d+ +(mkdir|creat)/.test(call)),
      [],
    );
  });

  forEachLibrary((library) => {
    for (const [mode, command] of [
      ["the command", [process.execPath, CLI]],
      ["plain node", [process.execPath]],
    ]) {
      test(`${mode} spawns esbuild once, before it loads the MPI library, and no process later`, async (t) => {
        const { directory } = createProject(t, COMPILING_PROGRAM);
        const logPath = join(directory, "strace.log");
        const traced = "--trace=execve,fork,vfork,clone,clone3,openat";
        const strace = ["strace", "--follow-forks", "--seccomp-bpf", traced, "--output", logPath];
        const launcher = createLocalLauncher(library);
        const words = [...launcher.argv, "-n", "1", ...strace, ...command, join(directory, "main.mjs")];
        assert.deepEqual(getOutputLines(await runCommand(words, { launcher })), ["1 1"]);

        const calls = splitLines(readFileSync(logPath, "utf8"));
        const isEsbuildStart = (call) => /execve\(".*esbuild"/.test(call);
        const isFork = (call) => /^\d+ +(v?fork|clone3?)\(/.test(call) && !call.includes("CLONE_THREAD");
        const libraryLoadIndex = calls.findIndex((call) => /openat\(.*\/libmpi[^/]*\.so/.test(call));
        assert.equal(calls.filter(isEsbuildStart).length, 1);
        assert.ok(calls.findIndex(isEsbuildStart) < libraryLoadIndex);
        const lastForkIndex = calls.findLastIndex(isFork);
        assert.ok(lastForkIndex >= 0 && lastForkIndex < libraryLoadIndex, calls[lastForkIndex]);
      });
    }
  });
});
