// The site table: the calls and array accesses of the user's source that the instrumented code identifies by index.

import { relative } from "node:path";

/** The name of the global object through which instrumented modules call the hooks; see ../thread.ts. */
export const HOOKS_GLOBAL = "$mpi4ts";

/** The site of code that is not instrumented. */
export const UNKNOWN_SITE = 0;

/** Returns `path` relative to the working directory, or unchanged if it is outside that directory. */
export function shortenPath(path: string): string {
  const relativePath = relative(process.cwd(), path);
  return relativePath.startsWith("..") ? path : relativePath;
}

export interface Site {
  /** The name of the called function, or "load" or "store". */
  readonly operation: string;
  /** For example, "heat.ts:31:7". */
  readonly sourceLocation: string;
}

/** Returns a table that contains only UNKNOWN_SITE. */
export function createSiteTable(): Site[] {
  return [{ operation: "call", sourceLocation: "an unknown line" }];
}
