// Finds the API call that a blocked thread is in, from its stack.

import type { CallSite } from "#platform";
import type { BlockingCall } from "../protocol.ts";

const PACKAGE_DIRECTORY_URL = new URL(".", import.meta.url).href;

/** Code that the package generates has a "mpi4ts:" URL. */
function isUserFrame({ file }: CallSite): boolean {
  return file !== "" && !["node:", "mpi4ts:", PACKAGE_DIRECTORY_URL].some((prefix) => file.startsWith(prefix));
}

/** `[Symbol.dispose]`, or the compiler's helper for `using`. */
export function isDisposalFrame({ functionName }: CallSite): boolean {
  return /dispose/i.test(functionName);
}

/** `frames` is the stack, innermost first. */
export function findBlockingCall(frames: readonly CallSite[]): BlockingCall | undefined {
  const userIndex = frames.findIndex(isUserFrame);
  if (userIndex < 1) return undefined;
  const { file, line, column, isAsync } = frames[userIndex];
  // At the end of a `using` scope, disposal frames lie between the program and the call that blocks.
  const callee = frames
    .slice(0, userIndex)
    .findLast((frame) => frame.file.startsWith(PACKAGE_DIRECTORY_URL) && frame.functionName && !isDisposalFrame(frame));
  return { name: isAsync ? "await" : (callee?.functionName ?? "a call"), file, line, column };
}
