// The bundle for a host application: `launch` and `pool`.

import { resolveModuleUrl } from "../core/runtime-services.ts";
import { ArgumentSerializer } from "../runtime/node/arguments.ts";
import { checkRanks, type JobSettings } from "../runtime/node/job.ts";
import {
  checkOptions,
  getValidatedSignal,
  type JobOptions,
  type LaunchOptions,
  type Pool,
} from "../runtime/node/options.ts";
import { RankPool } from "../runtime/node/pool.ts";
import { WorkerGroup } from "../runtime/node/worker-group.ts";
import type { InspectOptions } from "../runtime/protocol.ts";
import { diagnostics } from "./diagnostics.ts";

function createSettings(call: string, options: JobOptions | undefined): Omit<JobSettings, "argv"> {
  checkOptions(call, options);
  const { check, trace, clusterProcess }: InspectOptions = options ?? {};
  return { ranks: checkRanks(call, options?.ranks), check, trace, clusterProcess, diagnostics };
}

export async function launch(module: unknown, options?: LaunchOptions): Promise<unknown[]> {
  const url = resolveModuleUrl("launch", module);
  using serializer = new ArgumentSerializer();
  const arg = serializer.serialize("launch", options?.arg);
  const settings = createSettings("launch", options);
  const signal = getValidatedSignal("launch", options);
  const workers = new WorkerGroup(settings);
  const results = await workers.run({ url, arg }, signal);
  await workers.terminate().finally(() => workers.hasUnterminatedRank && serializer.retainForever());
  return results;
}

export function pool(module: unknown, options?: JobOptions): Pool<unknown> {
  return new RankPool(resolveModuleUrl("pool", module), createSettings("pool", options));
}
