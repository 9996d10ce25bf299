// The supervisor's side of module loading: compiles each file once, in memory, for all the threads of a job.

import { realpathSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { createModuleNotFoundError } from "./errors.ts";
import { PACKAGE_ENTRY_URLS, shouldCompileEntry, shouldCompileImport } from "./module-classification.ts";
import type { CompiledModule, EsbuildRequest, LoaderRequest, ModuleGraph } from "./protocol.ts";
import { mapHelperFunctions } from "./source-maps.ts";
import type { TransformResult } from "./transform.ts";

function isFileSpecifier(specifier: string): boolean {
  return !PACKAGE_ENTRY_URLS.has(specifier) && !isBuiltin(specifier) && !specifier.startsWith("data:");
}

export class ModuleCompiler {
  private readonly sendToEsbuild: (request: EsbuildRequest) => Promise<unknown>;
  private readonly instrument: (code: string, path: string) => string;
  /** By file path. */
  private readonly modules = new Map<string, Promise<CompiledModule>>();
  /** By serialized request, since every thread of the job sends the same requests. */
  private readonly responses = new Map<string, Promise<unknown>>();

  /** `instrument` rewrites the compiled `code` of the file at `path`. Its input and output have inline source maps. */
  constructor(sendToEsbuild: ModuleCompiler["sendToEsbuild"], instrument: ModuleCompiler["instrument"]) {
    this.sendToEsbuild = sendToEsbuild;
    this.instrument = instrument;
  }

  handleRequest(request: LoaderRequest): Promise<unknown> {
    const key = JSON.stringify(request);
    const cached = this.responses.get(key);
    if (cached) return cached;
    const response = request.operation === "compile" ? this.compileGraph(request.url) : this.sendToEsbuild(request);
    this.responses.set(key, response);
    // Only compiled graphs are cached: a file that is missing now may be created later.
    const evict = (): boolean => this.responses.delete(key);
    response.then(request.operation === "compile" ? undefined : evict, evict);
    return response;
  }

  /** Starts to compile the module at `url` and its imports. An error is reported to the threads that request `url`. */
  precompile(url: string): void {
    void this.handleRequest({ operation: "compile", url });
  }

  /** Resolves when no request is pending, so that the process does not exit while esbuild writes a response. */
  async close(): Promise<void> {
    await Promise.allSettled(this.responses.values());
  }

  private async compileGraph(url: string): Promise<ModuleGraph> {
    const modules = new Map<string, CompiledModule>();
    if (!url.startsWith("file:")) return { rootUrl: url, modules };
    const rootPath = await this.resolveRoot(fileURLToPath(url));
    const visitedPaths = new Set<string>();
    const visitModule = async (path: string): Promise<void> => {
      if (visitedPaths.has(path)) return;
      visitedPaths.add(path);
      const module = await this.modules.getOrInsertComputed(path, () => this.compileFile(path));
      modules.set(path, module);
      const importPaths = module.importUrls.values().map((importUrl) => fileURLToPath(importUrl));
      // An error in an import is ignored here, because Node's resolver may select a different file.
      await Promise.allSettled(importPaths.filter(shouldCompileImport).map(visitModule));
    };
    if (shouldCompileEntry(rootPath)) await visitModule(rootPath);
    return { rootUrl: pathToFileURL(rootPath).href, modules };
  }

  private async resolveRoot(path: string): Promise<string> {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) return realpathSync(path);
    const url = (await this.resolveSpecifiers([path], undefined)).get(path);
    if (url === undefined) throw createModuleNotFoundError(path, undefined);
    return fileURLToPath(url);
  }

  private async resolveSpecifiers(
    specifiers: readonly string[],
    importerPath: string | undefined,
  ): Promise<Map<string, string>> {
    return (await this.sendToEsbuild({ operation: "resolve", specifiers, importerPath })) as Map<string, string>;
  }

  private async compileFile(path: string): Promise<CompiledModule> {
    const { format, source, specifiers } = (await this.sendToEsbuild({
      operation: "transform",
      path,
    })) as TransformResult;
    return {
      format,
      source: source && mapHelperFunctions(this.instrument(source, path)),
      importUrls: await this.resolveSpecifiers(specifiers.filter(isFileSpecifier), path),
    };
  }
}
