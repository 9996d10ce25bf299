// Transforms one TypeScript, JavaScript or JSON file to JavaScript with esbuild, using the nearest tsconfig.json.

import { extname } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Loader } from "esbuild";
import { createCompileError } from "./errors.ts";
import { ARRAY_PLACEHOLDER_DEFINE, preserveInterruptChecks } from "./interrupt-checks.ts";
import { getExtension, isTypeScript } from "./module-classification.ts";
import { type CompiledModule, MODULE_RUNTIME_KEY } from "./protocol.ts";
import { makeSourcesAbsolute } from "./source-maps.ts";

const MODULE_RUNTIME = `globalThis[Symbol.for("${MODULE_RUNTIME_KEY}")]`;

/** Lets TypeScript use these CommonJS variables although it is compiled to an ES module. */
const COMMONJS_VARIABLES = {
  require: "import.meta.$require",
  __dirname: "import.meta.dirname",
  __filename: "import.meta.filename",
};

/** The first line of esbuild's helper for `using`. Its parameters are the resource stack, `error` and `hasError`. */
const DISPOSE_HELPER = /^var __callDispose\d* = \(\w+, (\w+), (\w+)\) => \{$/m;

/** The first lines of the function in which esbuild wraps a file that has `import` statements and uses `module`. */
const COMMONJS_WRAPPER = /^var require_\S+ = __commonJS\d*\(\{\n.*\(\w+, (\w+)\) \{$/m;

type Format = CompiledModule["format"];

export interface TransformResult extends Pick<CompiledModule, "format" | "source"> {
  /** The specifiers of the static imports and re-exports. */
  readonly specifiers: readonly string[];
}

interface EsbuildOutput {
  readonly code: string;
  /** Undefined if the file has neither ES module syntax nor a use of `module` or `exports`. */
  readonly inputFormat: "cjs" | "esm" | undefined;
  readonly specifiers: readonly string[];
}

function selectLoader(path: string): Loader {
  const extension = getExtension(path);
  if (extension === ".json") return "json";
  if (extension.endsWith("x")) return "tsx";
  return isTypeScript(path) ? "ts" : "js";
}

async function runEsbuild(path: string, format: Format): Promise<EsbuildOutput> {
  const isModule = format === "module";
  const { outputFiles = [], metafile = { inputs: {}, outputs: {} } } = await build({
    entryPoints: [path],
    // Never written. The source map's paths are relative to its directory.
    outfile: `${path}.js`,
    write: false,
    loader: { [extname(path)]: selectLoader(path) },
    format: isModule ? "esm" : "cjs",
    target: `node${process.versions.node}`,
    // `using` is lowered so that `patchHelpers` can record the error that a scope is unwinding.
    supported: { using: false, "import-attributes": false, "import-assertions": false },
    define: { ...ARRAY_PLACEHOLDER_DEFINE, ...(isModule && isTypeScript(path) ? COMMONJS_VARIABLES : {}) },
    banner: isModule ? { js: `${MODULE_RUNTIME}.initializeImportMeta(import.meta);` } : {},
    sourcemap: "inline",
    sourcesContent: false,
    metafile: true,
    logLevel: "silent",
  }).catch((failure) => Promise.reject(createCompileError(failure)));
  const { imports } = Object.values(metafile.outputs)[0];
  return {
    code: outputFiles[0].text,
    inputFormat: Object.values(metafile.inputs)[0]?.format,
    specifiers: imports.filter(({ kind }) => kind === "import-statement").map((record) => record.path),
  };
}

/** Each patch appends to a line, so the source map stays valid. */
function patchHelpers(code: string): string {
  return code
    .replace(DISPOSE_HELPER, `$& ${MODULE_RUNTIME}.recordUnwinding($2, $1);`)
    .replace(COMMONJS_WRAPPER, "$& if (import.meta.main) import.meta.$$require.main = $1;");
}

function createResult(path: string, format: Format, { code, specifiers }: EsbuildOutput): TransformResult {
  const source = makeSourcesAbsolute(preserveInterruptChecks(patchHelpers(code)), pathToFileURL(path));
  return { format, source, specifiers };
}

export async function transformFile(path: string): Promise<TransformResult> {
  const output = await runEsbuild(path, "module");
  const { code, inputFormat, specifiers } = output;
  if (isTypeScript(path)) {
    // Only esbuild's parser can tell that a file is CommonJS, so such a file needs a second pass.
    if (inputFormat === "cjs" && specifiers.length === 0)
      return createResult(path, "commonjs", await runEsbuild(path, "commonjs"));
  } else if (getExtension(path) !== ".json") {
    if (inputFormat === "cjs" || (inputFormat === undefined && /\brequire\(/.test(code)))
      return { format: "commonjs", source: undefined, specifiers: [] };
  }
  return createResult(path, "module", output);
}
