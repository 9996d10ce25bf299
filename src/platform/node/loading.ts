// Synchronous, on-demand loading of the package's own bundles, its dependencies and its kernels.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { withTerminationDeferred } from "./termination-guard.ts";

const require = createRequire(import.meta.url);

/** Returns the URL of the bundle that is built from `src/entries/${name}.ts`. */
export function getBundleUrl(name: string): URL {
  return new URL(`${name}.js`, import.meta.url);
}

export function loadBundle<T>(name: string): T {
  return require(fileURLToPath(getBundleUrl(name)));
}

/** Loads an npm package that may include a native addon. */
export function loadPackage<T>(name: string): T {
  return withTerminationDeferred(() => require(name));
}

export function compileKernels(): WebAssembly.Module {
  return new WebAssembly.Module(readFileSync(require.resolve("#kernels")));
}
