// The entry point of every worker that a supervisor starts: a rank, or an additional thread of a rank.

import { getWorkerData, interceptBeforeExit, loadBundle, withoutWakeSourceTracking } from "#platform";
import { createMpiError } from "../core/errors.ts";
import { pendingError } from "../core/pending-error.ts";
import { getWorldRank, threadIdentity } from "../core/thread-identity.ts";
import { InvocationRunner, type LeftoverFinder } from "../runtime/node/invocation-runner.ts";
import { ModuleLoader } from "../runtime/node/loader/module-loader.ts";
import { replaceStdin } from "../runtime/node/stdin.ts";
import { redirectOutput } from "../runtime/node/streams.ts";
import { supervisorClient } from "../runtime/node/supervisor-client.ts";
import { SyncMessagePort } from "../runtime/node/sync-message-port.ts";
import type { WorkerData } from "../runtime/protocol.ts";
import { getThreadDescriptor } from "../shm/thread-descriptor.ts";
import { loadEngine, loadThreadsEngine } from "./bundles.ts";
import type * as InspectThread from "./inspect-thread.ts";
import { installLibrary } from "./library.ts";

const { invocations, program, inherited, output, argv, inspection, reportsLeftovers } = getWorkerData() as WorkerData;
const descriptor = getThreadDescriptor();

process.argv = [...argv];
redirectOutput(output);
supervisorClient.failJobOnUncaughtError();

const inspector =
  inspection === undefined
    ? undefined
    : loadBundle<typeof InspectThread>("inspect-thread").inspectThread(inspection, {
        descriptor,
        checkerSupport: threadIdentity.processInfo ? undefined : loadThreadsEngine().checkerSupport,
        notifyInspector: (message) => supervisorClient.notify({ type: "inspector", message }),
        setObserver(observer) {
          supervisorClient.observer = observer;
        },
      });
const api = loadEngine().startEngine(supervisorClient, inherited, inspector?.wrapEngine);
// This precedes `installLibrary`, so that the program gets the wrapped calls.
inspector?.interceptApi(api);
installLibrary(api);

const loader = new ModuleLoader({
  sendRequest: (request) => supervisorClient.request({ type: "loader", request }),
  recordUnwinding(hasError, error) {
    pendingError.unwinding = hasError ? { error } : undefined;
  },
});
loader.installHooks();

function createLeftoverFinder(): LeftoverFinder {
  const { enableHandleTracking, findOpenHandle, findPendingRequest, findUnreceivedMessage } = loadThreadsEngine();
  enableHandleTracking();
  return {
    findOpenState: () => findOpenHandle(descriptor.isRankMain) ?? findPendingRequest(),
    findUnreceivedMessage,
    getWorldSequenceNumber: api.getWorldSequenceNumber,
  };
}

const runner =
  invocations &&
  new InvocationRunner(
    SyncMessagePort.fromDescriptor(invocations),
    api,
    descriptor.isRankMain,
    (url) => loader.importModule(url),
    reportsLeftovers ? createLeftoverFinder() : undefined,
  );
let isProgramRunning = program !== undefined;
const isRunning = (): boolean => runner?.isRunning ?? isProgramRunning;

// This runs before the API's own hook, which would block the thread or call the `onIdle` callbacks.
interceptBeforeExit(() => {
  // A wake source may depend on a peer, which may in turn wait for a send that the program does not await.
  if (isRunning()) return api.keepAliveForWakeSources(() => api.engine.progress());
  runner?.handleEmptyEventLoop();
  return runner !== undefined;
});
api.onIdle(() => {
  if (!isRunning()) return;
  supervisorClient.failJob(createMpiError("ERR_DEADLOCK", "the program awaits a promise that nothing can settle"), 1);
});

if (program !== undefined) {
  // The input's port is ref'd whenever it can deliver data to the program.
  if (getWorldRank() === 0)
    withoutWakeSourceTracking(() => replaceStdin((port) => supervisorClient.notify({ type: "stdin", port }, [port])));
  loader.runProgram(program).then(
    () => {
      isProgramRunning = false;
      api.cancelKeepAlive();
    },
    (error) => supervisorClient.failJob(error, 1),
  );
}
