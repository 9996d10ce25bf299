// A thread's side of module loading: synchronous module hooks that get compiled code from the supervisor.

import { readFileSync } from "node:fs";
import {
  createRequire,
  type LoadFnOutput,
  type LoadHookSync,
  type ResolveFnOutput,
  type ResolveHookSync,
  registerHooks,
  runMain,
} from "node:module";
import { fileURLToPath } from "node:url";
import { createModuleNotFoundError } from "./errors.ts";
import { defineOpaqueGlobal, preserveInterruptChecksInScript } from "./interrupt-checks.ts";
import {
  DIST_URL,
  getExtension,
  isInNodeModules,
  PACKAGE_ENTRY_URLS,
  shouldCompileImport,
  shouldCompileRequire,
} from "./module-classification.ts";
import {
  type CompiledModule,
  type LoaderRequest,
  MODULE_RUNTIME_KEY,
  type ModuleGraph,
  type ModuleRuntime,
} from "./protocol.ts";

export interface LoaderOptions {
  /** Sends `request` to the supervisor, blocks, and returns the response or throws the supervisor's error. */
  readonly sendRequest: (request: LoaderRequest) => unknown;
  readonly recordUnwinding: ModuleRuntime["recordUnwinding"];
}

function getFilePath(url: string | undefined): string | undefined {
  return url?.startsWith("file:") ? fileURLToPath(url) : undefined;
}

/** Node deprecates some resolutions that TypeScript's rules allow, such as a `main` field without an extension. */
function suppressDeprecationWarnings<T>(callback: () => T): T {
  if (process.noDeprecation) return callback();
  process.noDeprecation = true;
  try {
    return callback();
  } finally {
    process.noDeprecation = false;
  }
}

/** Applies the one rewrite that the project's JavaScript needs even when Node loads it. Packages are left unchanged. */
function patchScript(path: string, loaded: LoadFnOutput): LoadFnOutput {
  if (!/^\.[cm]?js$/.test(getExtension(path)) || isInNodeModules(path) || path.startsWith(fileURLToPath(DIST_URL)))
    return loaded;
  const source = readFileSync(path, "utf8");
  const patchedSource = preserveInterruptChecksInScript(source);
  return patchedSource === source ? loaded : { ...loaded, source: patchedSource };
}

export class ModuleLoader {
  private readonly options: LoaderOptions;
  /** The modules received from the supervisor, by file path. */
  private readonly modules = new Map<string, CompiledModule>();
  /** The resolved URL of each URL that was passed to `importModule` or `runProgram`. */
  private readonly entryUrls = new Map<string, string>();
  private programUrl: string | undefined = undefined;

  constructor(options: LoaderOptions) {
    this.options = options;
  }

  /** Must be called once in the thread, before `importModule` and `runProgram`. */
  installHooks(): void {
    const runtime: ModuleRuntime = {
      initializeImportMeta: (meta) => {
        meta.main = meta.url === this.programUrl;
        Object.defineProperty(meta, "$require", { value: createRequire(meta.url) });
      },
      recordUnwinding: this.options.recordUnwinding,
    };
    Object.defineProperty(globalThis, Symbol.for(MODULE_RUNTIME_KEY), { value: runtime });
    defineOpaqueGlobal();
    process.setSourceMapsEnabled(true);
    registerHooks({ resolve: this.resolveSpecifier.bind(this), load: this.loadModule.bind(this) });
  }

  async importModule(url: string): Promise<Record<string, unknown>> {
    return import(this.resolveEntry(url));
  }

  /** Runs the module at `url` as the main module, which `import.meta.main` and `require.main` identify. */
  async runProgram(url: string): Promise<void> {
    this.programUrl = this.resolveEntry(url);
    const path = fileURLToPath(this.programUrl);
    if (getExtension(path) === ".cjs" || this.modules.get(path)?.format === "commonjs") runMain(path);
    else await import(this.programUrl);
  }

  private resolveEntry(url: string): string {
    return this.entryUrls.getOrInsertComputed(url, () => this.fetchGraph(url));
  }

  /** Gets the module at `url` and its static imports from the supervisor, and returns the module's resolved URL. */
  private fetchGraph(url: string): string {
    const { rootUrl, modules } = this.options.sendRequest({ operation: "compile", url }) as ModuleGraph;
    for (const [path, module] of modules) this.modules.getOrInsert(path, module);
    return rootUrl;
  }

  private resolveSpecifier(...[specifier, context, nextResolve]: Parameters<ResolveHookSync>): ResolveFnOutput {
    if (context.parentURL?.startsWith(DIST_URL)) return nextResolve(specifier, context);
    const importerPath = getFilePath(context.parentURL);
    const isCompiledImporter = importerPath !== undefined && this.modules.get(importerPath)?.source !== undefined;
    const isRequire = context.conditions.includes("require");
    const packageUrl = PACKAGE_ENTRY_URLS.get(specifier);
    if (packageUrl && isCompiledImporter) return { url: packageUrl, shortCircuit: true };

    let result: ResolveFnOutput;
    try {
      const resolveWithNode = (): ResolveFnOutput => nextResolve(specifier, context);
      result = isCompiledImporter ? suppressDeprecationWarnings(resolveWithNode) : resolveWithNode();
    } catch (error) {
      if (packageUrl) return { url: packageUrl, shortCircuit: true };
      // TypeScript's rules apply in compiled modules, and to `import` anywhere outside installed packages.
      if (importerPath === undefined || (!isCompiledImporter && (isRequire || isInNodeModules(importerPath))))
        throw error;
      const url = this.resolveWithTypeScriptRules(specifier, importerPath);
      if (url === undefined) {
        const { code, url: missingUrl } = error as { code?: string; url?: string };
        if (code !== "ERR_MODULE_NOT_FOUND") throw error;
        // `import.meta.resolve` returns the error's `url` for a file that does not exist.
        throw Object.defineProperty(createModuleNotFoundError(specifier, importerPath), "url", { value: missingUrl });
      }
      result = { url, shortCircuit: true };
    }
    if (!isCompiledImporter || isRequire || !result.url.startsWith("file:")) return result;
    const aliasUrl = this.findAliasUrl(specifier, importerPath);
    if (aliasUrl !== undefined && aliasUrl !== result.url) result = { url: aliasUrl, shortCircuit: true };
    // esbuild removes the attributes of static imports. Removing the others gives each JSON file a single instance.
    return { ...result, importAttributes: {} };
  }

  /** A `paths` or `baseUrl` mapping to the project's own files overrides an installed package of the same name. */
  private findAliasUrl(specifier: string, importerPath: string): string | undefined {
    if (/^[./]/.test(specifier) || URL.canParse(specifier)) return undefined;
    const url = this.resolveWithTypeScriptRules(specifier, importerPath);
    return url === undefined || isInNodeModules(fileURLToPath(url)) ? undefined : url;
  }

  private resolveWithTypeScriptRules(specifier: string, importerPath: string): string | undefined {
    const staticImportUrl = this.modules.get(importerPath)?.importUrls.get(specifier);
    if (staticImportUrl !== undefined) return staticImportUrl;
    const urls = this.options.sendRequest({ operation: "resolve", specifiers: [specifier], importerPath });
    return (urls as Map<string, string>).get(specifier);
  }

  private loadModule(...[url, context, nextLoad]: Parameters<LoadHookSync>): LoadFnOutput {
    const path = getFilePath(url);
    // An import that still has a `type` attribute comes from a module that was not compiled.
    if (path === undefined || context.importAttributes?.type !== undefined) return nextLoad(url, context);
    const isRequire = context.conditions.includes("require");
    if (isRequire && !shouldCompileRequire(path)) return patchScript(path, nextLoad(url, context));
    let module = this.modules.get(path);
    if (module === undefined && shouldCompileImport(path))
      module = this.modules.get(fileURLToPath(this.fetchGraph(url)));
    if (module?.source === undefined) return patchScript(path, nextLoad(url, context));
    return { format: module.format, source: module.source, shortCircuit: true };
  }
}
