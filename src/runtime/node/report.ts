// Formats a job's failure for standard error, without the stack frames of Node and of this package.

import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { MpiError } from "../../core/errors.ts";
import type { JobFailure } from "../protocol.ts";

/** A frame of this package names its bundle by URL or by path, or its source file if a source map applies. */
const PACKAGE_LOCATIONS = [new URL(".", import.meta.url), new URL("../src/", import.meta.url)].flatMap((url) => [
  url.href,
  fileURLToPath(url),
]);

export function isFrame(line: string): boolean {
  return /^\s+at /.test(line);
}

export function isUserFrame(line: string): boolean {
  const isPackageFrame = PACKAGE_LOCATIONS.some((location) => line.includes(location)) || line.includes("mpi4ts:");
  return isFrame(line) && !isPackageFrame && !/[( ]node:|\((<anonymous>|index \d+)\)|__callDispose/.test(line);
}

function removeInternalFrames(text: string): string {
  const lines = text.split("\n").flatMap((line) => {
    if (!isFrame(line) || isUserFrame(line)) return [line];
    // `inspect` puts the opening brace of an error's properties on the line of its last frame.
    return line.endsWith(" {") ? ["{"] : [];
  });
  return lines.join("\n").replace(/\n\{\n/g, " {\n");
}

export function formatFailure({ error: thrown, rank }: JobFailure): string {
  let error = thrown;
  // `using` throws a SuppressedError if a disposal fails after an error. The suppressed error is the root cause.
  const visited = new Set<unknown>();
  while (error instanceof SuppressedError && !visited.has(error)) {
    visited.add(error);
    error = error.suppressed;
  }
  if (error instanceof MpiError) {
    const frames = (error.stack ?? "").replace(error.message, "").split("\n").filter(isUserFrame);
    const causeLines = "cause" in error ? [`Caused by: ${removeInternalFrames(inspect(error.cause))}`] : [];
    return [`MpiError [${error.code}]: ${error.message}`, ...frames, ...causeLines, ""].join("\n");
  }
  return `mpi4ts: ${rank === undefined ? "" : `rank ${rank} failed: `}${removeInternalFrames(inspect(error))}\n`;
}
