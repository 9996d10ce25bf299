// Merges the traces of a job that runs under an MPI launcher. Each process saves its trace in a directory next to the
// output file, and the last process merges them. No MPI call is used, so this also works when the job fails: the failing
// process creates a request file, which the other processes poll for, and waits for their traces before it aborts.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import type { ProcessTrace } from "./timeline.ts";

const REQUEST_POLL_INTERVAL_MS = 250;
const MERGE_POLL_INTERVAL_MS = 20;
const MERGE_TIMEOUT_MS = 3000;
const TRACE_FILE_PATTERN = /^\d+\.part$/;

/** Returns the result of `action`, or undefined if it fails because the merging process has renamed the directory. */
function ignoreMissingDirectory<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

export class MergeDirectory {
  private readonly rank: number;
  private readonly processCount: number;
  private readonly directory: string;
  /** The process that succeeds in renaming `directory` to this path performs the merge. */
  private readonly mergingDirectory: string;
  private readonly requestPath: string;
  private readonly localTracePath: string;
  private readonly requestPollTimer: NodeJS.Timeout;

  constructor(outputPath: string, rank: number, processCount: number, createSnapshot: () => ProcessTrace) {
    this.rank = rank;
    this.processCount = processCount;
    this.directory = `${outputPath}.mpi4ts-parts`;
    this.mergingDirectory = `${this.directory}.merging`;
    this.requestPath = join(this.directory, "request");
    this.localTracePath = join(this.directory, `${rank}.part`);
    mkdirSync(this.directory, { recursive: true });
    // A job that was killed may have left these files.
    for (const path of [this.requestPath, this.localTracePath, this.mergingDirectory])
      rmSync(path, { force: true, recursive: true });
    const saveIfRequested = (): void => {
      if (existsSync(this.requestPath)) this.saveTrace(createSnapshot());
    };
    this.requestPollTimer = setInterval(saveIfRequested, REQUEST_POLL_INTERVAL_MS).unref();
  }

  private saveTrace(trace: ProcessTrace): void {
    clearInterval(this.requestPollTimer);
    ignoreMissingDirectory(() => {
      writeFileSync(`${this.localTracePath}.new`, serialize(trace));
      renameSync(`${this.localTracePath}.new`, this.localTracePath);
    });
  }

  private listTraceFiles(directory: string): string[] {
    return readdirSync(directory).filter(
      (name) => TRACE_FILE_PATTERN.test(name) && Number.parseInt(name, 10) < this.processCount,
    );
  }

  /**
   * Saves `trace`, and calls `writeOutput` in exactly one process of the job. If `hasFailed` is set, this waits up to
   * MERGE_TIMEOUT_MS for each step of the merge, because the launcher kills all processes once a failed one exits.
   */
  async saveAndMerge(
    trace: ProcessTrace,
    hasFailed: boolean,
    writeOutput: (traces: ProcessTrace[]) => void,
  ): Promise<void> {
    const { directory, mergingDirectory } = this;
    const isIncomplete = (): boolean | undefined =>
      ignoreMissingDirectory(() => this.listTraceFiles(directory).length < this.processCount);
    const waitWhile = async (condition: () => unknown): Promise<void> => {
      const deadline = performance.now() + MERGE_TIMEOUT_MS;
      while (hasFailed && condition() && performance.now() < deadline) await delay(MERGE_POLL_INTERVAL_MS);
    };
    this.saveTrace(trace);
    if (hasFailed) ignoreMissingDirectory(() => writeFileSync(this.requestPath, `${this.rank}`));
    else if (isIncomplete()) return;
    await waitWhile(isIncomplete);
    if (ignoreMissingDirectory(() => renameSync(directory, mergingDirectory) ?? true)) {
      writeOutput(
        this.listTraceFiles(mergingDirectory).map((name) => deserialize(readFileSync(join(mergingDirectory, name)))),
      );
      rmSync(mergingDirectory, { recursive: true });
    }
    await waitWhile(() => existsSync(mergingDirectory));
  }
}
