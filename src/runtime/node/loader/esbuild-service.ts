// The calling thread's esbuild service: a child process that esbuild spawns on first use, keeps until the thread ends,
// and never restarts. The service keeps the event loop alive only while a request is pending.

import { transform } from "esbuild";
import type { EsbuildRequest } from "./protocol.ts";
import { resolveSpecifiers } from "./resolve.ts";
import { transformFile } from "./transform.ts";

/**
 * Spawns the service, synchronously, unless it is running. Must be called before `MPI_Init`: a later `fork` aborts the
 * process on libfabric's EFA provider. A failure to spawn is reported by the first request.
 */
export async function startEsbuildService(): Promise<void> {
  try {
    // Unlike `initialize`, `transform` may be called when the service is already running.
    await transform("");
  } catch {}
}

export function handleEsbuildRequest(request: EsbuildRequest): Promise<unknown> {
  return request.operation === "resolve"
    ? resolveSpecifiers(request.specifiers, request.importerPath)
    : transformFile(request.path);
}
