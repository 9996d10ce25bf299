// Builds each entry as one self-contained ES module. A bundle is a single scope, in which V8 treats module-level
// constants as compile-time constants; across modules they would be loaded at every use.
import { isBuiltin } from "node:module";
import manifest from "./package.json" with { type: "json" };

const ENTRIES = [
  "index",
  "standalone",
  "host",
  "cli",
  "doctor",
  "self-test",
  "worker",
  "supervisor-worker",
  "engine-threads",
  "engine-mpi",
  "mpi-session",
  "blocking-call-worker",
  "inspect-job",
  "inspect-thread",
];
const inputs = {
  ...Object.fromEntries(ENTRIES.map((name) => [name, `src/entries/${name}.ts`])),
  tools: "src/tools/index.ts",
};
// "mpi4ts/tools" imports the library by its name, as a user's program does.
const externalPackages = [
  manifest.name,
  ...Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }),
];

const getImportName = (id) => id.replaceAll(/\W/g, "_");

/**
 * V8 assumes that a top-level function or class of an ES module may be reassigned, and loads it at every call, which
 * slows small operations by about 20%. The body of an engine's module is therefore wrapped in a function.
 */
const FUNCTION_SCOPED = {
  transform: { define: { "import.meta.url": "moduleUrl" } },
  output: {
    format: "iife",
    name: "moduleExports",
    globals: getImportName,
    postBanner: ({ imports }) =>
      `${imports.map((id) => `import ${getImportName(id)} from "${id}";`).join("")}const moduleUrl = import.meta.url;`,
    postFooter: ({ exports }) => `export const { ${exports} } = moduleExports;`,
  },
};

export default Object.entries(inputs).map(([name, path]) => {
  const { transform, output } = name.startsWith("engine-") ? FUNCTION_SCOPED : {};
  return {
    input: { [name]: path },
    platform: "node",
    external: (id) => isBuiltin(id) || externalPackages.includes(id),
    transform,
    treeshake: { moduleSideEffects: "no-external" },
    optimization: { inlineConst: { mode: "all", pass: 4 } },
    // Every rank holds the source text in memory, so comments are left out.
    output: { dir: "dist", format: "esm", comments: false, sourcemap: true, ...output },
  };
});
