// The errors of module loading. Their stacks have no frames of the loader, which would not help the user.

import type { BuildFailure } from "esbuild";

export function createModuleNotFoundError(specifier: string, importerPath: string | undefined): Error {
  const error = new Error(`Cannot find module '${specifier}'${importerPath ? ` imported from ${importerPath}` : ""}`);
  return Object.assign(error, { code: "ERR_MODULE_NOT_FOUND", stack: `Error: ${error.message}` });
}

/** Converts the first diagnostic of a failed build to a `SyntaxError` that shows the source line. */
export function createCompileError({ errors, message }: BuildFailure): Error {
  const diagnostic = errors?.[0];
  if (!diagnostic?.location) return new Error(message);
  const { file, line, column, lineText } = diagnostic.location;
  const error = new SyntaxError(diagnostic.text);
  const excerpt = `${lineText}\n${" ".repeat(column)}^`;
  error.stack = `SyntaxError: ${diagnostic.text}\n    at ${file}:${line}:${column + 1}\n\n${excerpt}`;
  return error;
}
