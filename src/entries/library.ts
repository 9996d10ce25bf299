// The values behind the public exports. They are kept on `globalThis`, so that two copies of the package in one thread
// find the same rank.

import { loadBundle, now } from "#platform";
import type { RankApi } from "../api/rank-api.ts";
import { ANY_SOURCE, ANY_TAG, PROC_NULL } from "../core/constants.ts";
import type { EngineName } from "../core/engine.ts";
import { MpiError } from "../core/errors.ts";
import { Layout } from "../core/layout.ts";
import { defineOp } from "../core/ops.ts";
import { threadIdentity } from "../core/thread-identity.ts";
import { VERSION } from "../core/version.ts";
import { setMainStreamsBlocking } from "../runtime/node/streams.ts";
import { supervisorClient } from "../runtime/node/supervisor-client.ts";
import type * as Host from "./host.ts";

const constants = { version: VERSION, ANY_SOURCE, ANY_TAG, PROC_NULL, MpiError, Layout, defineOp, now };

export type Library = typeof constants &
  Pick<RankApi, "world" | "commSelf" | "calls"> & {
    readonly engine: EngineName;
    readonly isRankMain: boolean;
    readonly abort: (exitCode?: number, reason?: string) => never;
    /** Loads `launch` and `pool`. */
    readonly loadHost: () => typeof Host;
  };

export function installLibrary({ world, commSelf, calls }: Pick<RankApi, "world" | "commSelf" | "calls">): Library {
  const library: Library = {
    ...constants,
    world,
    commSelf,
    calls,
    engine: threadIdentity.processInfo ? "mpi" : "threads",
    isRankMain: threadIdentity.descriptor?.isRankMain ?? true,
    abort: (exitCode, reason) => supervisorClient.abort(exitCode, reason),
    loadHost() {
      setMainStreamsBlocking(false);
      return loadBundle("host");
    },
  };
  Object.defineProperty(globalThis, Symbol.for("mpi4ts"), { value: library });
  return library;
}
