// The bundle with the API over the threads engine. It is a single scope, in which V8 treats the heap's views and the
// kernels as constants.

import { createRankApi, type RankApi } from "../api/rank-api.ts";
import type { Engine } from "../core/engine.ts";
import type { RuntimeServices } from "../core/runtime-services.ts";
import type { SerializedValue } from "../core/serialization.ts";
import { threadsEngine } from "../engines/threads/index.ts";

export { enableHandleTracking, findOpenHandle } from "../api/open-handles.ts";
export { checkerSupport } from "../engines/threads/checker-support.ts";
export { findPendingRequest, findUnreceivedMessage } from "../engines/threads/pending-operations.ts";

/** `wrapEngine` lets `--check` and `--trace` interpose between the API and the engine. */
export function startEngine(
  services: RuntimeServices,
  inherited: SerializedValue | undefined,
  wrapEngine = (engine: Engine): Engine => engine,
): RankApi {
  return createRankApi(wrapEngine(threadsEngine), services, inherited);
}
