// The requests that a thread's module hooks send to the supervisor, and the global name that compiled code calls.

/** The `Symbol.for` key under which each thread's `ModuleRuntime` is stored on `globalThis`. */
export const MODULE_RUNTIME_KEY = "mpi4ts.moduleRuntime";

/** The functions that compiled modules call. */
export interface ModuleRuntime {
  /** Called by the first statement of each compiled ES module. */
  initializeImportMeta(meta: ImportMeta): void;
  /** Called before a `using` scope disposes of its resources. If `hasError`, the scope is unwinding `error`. */
  recordUnwinding(hasError: boolean, error: unknown): void;
}

export interface CompiledModule {
  readonly format: "module" | "commonjs";
  /** JavaScript with an inline source map. Undefined for CommonJS JavaScript, which Node reads itself. */
  readonly source: string | undefined;
  /** The file URL of each statically imported specifier, by TypeScript's rules. Unresolved specifiers are absent. */
  readonly importUrls: ReadonlyMap<string, string>;
}

/** A module and its transitive static imports, so that a thread needs one request for all of them. */
export interface ModuleGraph {
  readonly rootUrl: string;
  /** By file path. An import that failed to compile is absent: a separate request for it throws the error. */
  readonly modules: ReadonlyMap<string, CompiledModule>;
}

/** The response is a `ModuleGraph`. */
interface CompileRequest {
  readonly operation: "compile";
  readonly url: string;
}

/** The response is a map from each specifier that resolves by TypeScript's rules to its file URL. */
interface ResolveRequest {
  readonly operation: "resolve";
  readonly specifiers: readonly string[];
  readonly importerPath: string | undefined;
}

/** The response is a `TransformResult`. */
interface TransformRequest {
  readonly operation: "transform";
  readonly path: string;
}

/** The requests that esbuild's service process serves. */
export type EsbuildRequest = ResolveRequest | TransformRequest;

export type LoaderRequest = CompileRequest | EsbuildRequest;
