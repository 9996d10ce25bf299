// Classifies specifiers and files: which belong to this package, which the supervisor compiles, and which Node loads.

import { extname, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** This file is bundled into dist/, so this is the directory of the running copy of the package. */
export const DIST_URL = new URL(".", import.meta.url).href;
const DIST_DIRECTORY = fileURLToPath(DIST_URL);

/** The package's public modules. A program can import them without a local install. */
export const PACKAGE_ENTRY_URLS: ReadonlyMap<string, string> = new Map([
  ["mpi4ts", `${DIST_URL}index.js`],
  ["mpi4ts/tools", `${DIST_URL}tools.js`],
]);

export function getExtension(path: string): string {
  return extname(path).toLowerCase();
}

export function isTypeScript(path: string): boolean {
  return /^\.[cm]?tsx?$/.test(getExtension(path));
}

export function isInNodeModules(path: string): boolean {
  return path.includes(`${sep}node_modules${sep}`);
}

/** Whether to compile the file at `path` when it is the module that a rank or thread runs. */
export function shouldCompileEntry(path: string): boolean {
  return !path.startsWith(DIST_DIRECTORY) && getExtension(path) !== ".cjs";
}

/** Whether to compile the file at `path` when a module imports it. Node loads the JavaScript of installed packages. */
export function shouldCompileImport(path: string): boolean {
  if (!shouldCompileEntry(path)) return false;
  const extension = getExtension(path);
  return isTypeScript(path) || extension === ".json" || (!isInNodeModules(path) && /^\.(m?js|jsx)$/.test(extension));
}

/** Whether to compile the file at `path` when it is loaded with `require`. Node loads JavaScript and JSON. */
export function shouldCompileRequire(path: string): boolean {
  return shouldCompileImport(path) && (isTypeScript(path) || getExtension(path) === ".jsx");
}
