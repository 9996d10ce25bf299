// The bundle that sets up the library on a thread that no supervisor started: a program run by plain `node`.

import { isMainThread } from "node:worker_threads";
import { runAfterExitListeners } from "#platform";
import type { RankApi } from "../api/rank-api.ts";
import { threadIdentity } from "../core/thread-identity.ts";
import { findLauncher, type Launcher } from "../engines/mpi/startup/launcher.ts";
import { setMainStreamsBlocking } from "../runtime/node/streams.ts";
import { supervisorClient } from "../runtime/node/supervisor-client.ts";
import { loadEngine, loadMpiSession } from "./bundles.ts";
import { installLibrary, type Library } from "./library.ts";

let api: RankApi | undefined;

function getApi(): RankApi {
  api ??= loadEngine().startEngine(supervisorClient, undefined);
  return api;
}

/** Under `mpiexec node`, the main thread is one rank of the launcher's job. */
function joinLauncherJob(launcher: Launcher): RankApi {
  const { Session, abortJob } = loadMpiSession();
  supervisorClient.prepareForMpiInit();
  const session = new Session(launcher);
  threadIdentity.processInfo = session.processInfo;
  const rankApi = getApi();
  supervisorClient.failJobOnUncaughtError();
  runAfterExitListeners((exitCode) => (exitCode === 0 ? session.finalize() : abortJob(session.processInfo, exitCode)));
  return rankApi;
}

/** Returns a proxy for the object that `getTarget` creates on first use. */
function createLazyProxy<T extends object>(getTarget: () => T): T {
  const boundMethods = new Map<PropertyKey, unknown>();
  return new Proxy({} as T, {
    get(_, key) {
      const value = Reflect.get(getTarget(), key);
      if (typeof value !== "function" || key === "constructor") return value;
      return boundMethods.getOrInsertComputed(key, () => value.bind(getTarget()));
    },
    has: (_, key) => key in getTarget(),
    getPrototypeOf: () => Object.getPrototypeOf(getTarget()),
  });
}

/** Without a launcher, the world of one rank is created on first use, because a host of `launch` may never need it. */
export function installStandaloneLibrary(): Library {
  setMainStreamsBlocking(true);
  const launcher = isMainThread ? findLauncher() : undefined;
  if (launcher !== undefined) return installLibrary(joinLauncherJob(launcher));
  const calls = new Proxy({} as RankApi["calls"], {
    get:
      (_, name: keyof RankApi["calls"]) =>
      (...args: unknown[]) =>
        Reflect.apply(getApi().calls[name], undefined, args),
  });
  return installLibrary({
    world: createLazyProxy(() => getApi().world),
    commSelf: createLazyProxy(() => getApi().commSelf),
    calls,
  });
}
