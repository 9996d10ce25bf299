// The supervisor of a rank that runs on a process's main thread.

import { parentPort, workerData } from "node:worker_threads";
import { exitImmediately } from "#platform";
import type { ProcessInfo } from "../engines/mpi/process-info.ts";
import { formatWaitTable } from "../inspect/deadlock/wait-table.ts";
import { startEsbuildService } from "../runtime/node/loader/esbuild-service.ts";
import { formatFailure } from "../runtime/node/report.ts";
import { redirectOutput } from "../runtime/node/streams.ts";
import { Supervisor } from "../runtime/node/supervisor.ts";
import type { SupervisorConfig } from "../runtime/node/supervisor-client.ts";
import { SyncMessagePort } from "../runtime/node/sync-message-port.ts";
import { Heap } from "../shm/heap.ts";
import { loadMpiSession } from "./bundles.ts";

function supervise({ descriptor, processInfo: clusterProcess, port, activity, argv }: SupervisorConfig): void {
  const processInfo = clusterProcess as ProcessInfo | undefined;
  const heap = new Heap(descriptor.heap);
  const progressService = processInfo && new (loadMpiSession().ProgressThread)(processInfo, heap.float64);
  const supervisor = new Supervisor({
    heap,
    output: undefined,
    argv,
    inspector: undefined,
    formatWaitTable,
    progressService,
  });
  supervisor.registerThread(descriptor, SyncMessagePort.fromDescriptor(port), activity);
  void supervisor.failure.then(async (failure) => {
    process.stderr.write(formatFailure(failure));
    await supervisor.compiler.close();
    if (processInfo) loadMpiSession().abortJob(processInfo, failure.exitCode);
    exitImmediately(failure.exitCode);
  });
}

redirectOutput(undefined, /* usesWriteLock */ false);
const { esbuildStarted } = workerData as { esbuildStarted: Int32Array | undefined };
if (esbuildStarted) {
  void startEsbuildService();
  Atomics.store(esbuildStarted, 0, 1);
  Atomics.notify(esbuildStarted, 0);
}
parentPort?.once("message", supervise);
