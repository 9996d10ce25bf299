// The resources of one job in the process that hosts it: its heap, supervisor, output and inspector.

import { setTimeout as delay } from "node:timers/promises";
import { getUsableCoreCount } from "#platform";
import { formatValue, isCount, throwMpiError } from "../../core/errors.ts";
import { checkJobFits } from "../../core/memory-budget.ts";
import type { ThreadDescriptor } from "../../core/thread-identity.ts";
import { Heap } from "../../shm/heap.ts";
import { MAX_RANKS } from "../../shm/heap-layout.ts";
import { adjustWorkCount, createThreadDescriptor } from "../../shm/thread-descriptor.ts";
import type { Diagnostics, InspectOptions, Inspector, JobFailure, ProgressService } from "../protocol.ts";
import { Output } from "./output.ts";
import { Supervisor } from "./supervisor.ts";
import { getStartingWorkerCount } from "./worker-factory.ts";

/** How long `terminate` waits for the threads to exit, plus 2 ms per rank. */
const STOP_TIMEOUT_MS = 500;

/** V8 is slow to collect shared memory, so a host that runs many jobs reuses its heaps. */
const freeHeaps: Heap[] = [];

/** Throws ERR_NO_MEM unless the heap and the workers of `ranks` ranks fit in the process's limits. */
function acquireHeap(ranks: number): Heap {
  const workerCount = getStartingWorkerCount() + ranks;
  if (freeHeaps.length === 0) return Heap.reserve(ranks, workerCount);
  checkJobFits(ranks, workerCount, 0);
  return freeHeaps.pop() as Heap;
}

export function checkRanks(call: string, ranks: unknown = getUsableCoreCount()): number {
  if (isCount(ranks) && ranks >= 1 && ranks <= MAX_RANKS) return ranks;
  throwMpiError("ERR_ARG", `${call}: ranks must be an integer from 1 to ${MAX_RANKS}, not ${formatValue(ranks)}`);
}

export interface JobSettings extends InspectOptions {
  readonly ranks: number;
  readonly argv: readonly string[];
  readonly diagnostics: Diagnostics;
  readonly tagOutput?: boolean;
  /** Under an MPI launcher: starts the progress thread on the job's heap. */
  readonly createProgressService?: (heap: Heap) => ProgressService;
}

export class Job {
  readonly heap: Heap;
  readonly supervisor: Supervisor;
  /** The main thread of each rank. */
  readonly descriptors: readonly ThreadDescriptor[];
  private readonly output: Output;
  private readonly inspector: Inspector | undefined;

  constructor(settings: JobSettings) {
    const { ranks, argv, diagnostics } = settings;
    // The inspector may reject its options, so it is created before anything that would have to be undone.
    this.inspector = diagnostics.createInspector(settings, { ranks, fail: (failure) => this.supervisor.fail(failure) });
    this.heap = acquireHeap(ranks);
    this.heap.initialize(ranks);
    this.descriptors = Array.from({ length: ranks }, (_, rank) => createThreadDescriptor(this.heap, rank, true));
    this.output = new Output(settings.tagOutput === true);
    this.supervisor = new Supervisor({
      heap: this.heap,
      output: this.output,
      argv,
      inspector: this.inspector,
      formatWaitTable: diagnostics.formatWaitTable,
      progressService: settings.createProgressService?.(this.heap),
    });
  }

  /** Counts a unit of work for every rank. Must precede sending the work, or a waiting rank would appear deadlocked. */
  markRanksBusy(): void {
    for (const { block } of this.descriptors) adjustWorkCount(this.heap.int32, block, 1);
  }

  /** Writes everything that the ranks have printed so far. */
  flushOutput(): void {
    this.output.flushAll();
  }

  /** Stops the ranks and writes the rest of their output. `stopped` is false if one is blocked in a system call. */
  async terminate(
    cause: JobFailure | undefined,
    reuseHeap: boolean,
  ): Promise<{ stopped: boolean; failure: JobFailure | undefined }> {
    const timeout = delay(STOP_TIMEOUT_MS + 2 * this.descriptors.length, false, { ref: false });
    const stopped = await Promise.race([this.supervisor.stop().then(() => true), timeout]);
    this.output.close();
    const failure = this.inspector ? await this.inspector.close(cause) : cause;
    if (stopped && reuseHeap) {
      this.heap.reset();
      freeHeaps.push(this.heap);
      this.output.recycle();
    }
    return { stopped, failure };
  }
}
