// The `mpi4ts` command as one rank of an MPI launcher's job.

import { createJobError } from "../core/errors.ts";
import type { ProcessInfo } from "../engines/mpi/process-info.ts";
import { findLauncher } from "../engines/mpi/startup/launcher.ts";
import type { Session } from "../engines/mpi/startup/session.ts";
import type { InspectOptions } from "../runtime/protocol.ts";
import { loadMpiSession } from "./bundles.ts";

type Options = InspectOptions & { readonly ranks?: number };

/** Starts the MPI library, unless the job is to run on threads. */
export function startMpiSession({ ranks, check }: Options): Session | undefined {
  const launcher = findLauncher();
  // One process that asks for its own ranks, as in "srun -n 1 -c 8 mpi4ts -n 8", gets threads.
  if (launcher === undefined || (ranks !== undefined && launcher.size === 1)) return undefined;
  if (ranks !== undefined && ranks !== launcher.size) {
    const started = `${launcher.name} started ${launcher.size ?? "the"} ranks`;
    throw createJobError("ERR_ARG", 0, `-n ${ranks} was given, but ${started}; omit -n`);
  }
  if (check) throw createJobError("ERR_ARG", 0, `--check needs the threads engine; run it without ${launcher.name}`);
  return new (loadMpiSession().Session)(launcher);
}

/** Each process has one rank, and writes its own part of a trace. */
export function getRankOptions<O extends Options>(options: O, { rank, size }: ProcessInfo): O {
  return { ...options, ranks: 1, clusterProcess: { rank, size } };
}
