// The bundle with the API over the mpi engine. Like the threads engine's, it is a single scope.

import { createRankApi, type RankApi } from "../api/rank-api.ts";
import type { Engine } from "../core/engine.ts";
import type { RuntimeServices } from "../core/runtime-services.ts";
import type { SerializedValue } from "../core/serialization.ts";
import { createMpiEngine } from "../engines/mpi/index.ts";
import { threadsEngine } from "../engines/threads/index.ts";

/** `wrapEngine` lets `--check` and `--trace` interpose between the API and the engine. */
export function startEngine(
  services: RuntimeServices,
  inherited: SerializedValue | undefined,
  wrapEngine = (engine: Engine): Engine => engine,
): RankApi {
  return createRankApi(wrapEngine(createMpiEngine(threadsEngine)), services, inherited);
}
