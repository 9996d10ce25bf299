// The supervisor's side of `--trace`: collects the threads' trace buffers, and writes the output file when the job ends.

import { closeSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { createJobError, formatValue } from "../../core/errors.ts";
import type { InspectOptions } from "../../runtime/protocol.ts";
import type { Site } from "../instrument/sites.ts";
import { CHROME_SIGNATURE, formatChromeTrace } from "./chrome.ts";
import { measureClockOffset } from "./clock.ts";
import type { ThreadRegistration } from "./interceptor.ts";
import { MergeDirectory } from "./merge-directory.ts";
import { formatHtmlPage, PAGE_SIGNATURE } from "./page.ts";
import { buildTimeline, type ProcessTrace } from "./timeline.ts";
import { TraceBuffer } from "./trace-buffer.ts";

function throwOutputError(path: unknown, reason: string): never {
  throw createJobError(
    "ERR_ARG",
    0,
    `the trace cannot be written to ${typeof path === "string" ? path : formatValue(path)}: ${reason}`,
  );
}

/** Throws unless `path` is writable and is a new file, an empty file or an earlier trace. Creates a missing file. */
function checkOutputFile(path: string): void {
  const header = Buffer.alloc(64);
  let headerLength = 0;
  try {
    const descriptor = openSync(path, "a+");
    if (fstatSync(descriptor).isFile()) headerLength = readSync(descriptor, header, 0, header.length, 0);
    closeSync(descriptor);
  } catch (error) {
    throwOutputError(path, (error as Error).message);
  }
  if (headerLength !== 0 && ![CHROME_SIGNATURE, PAGE_SIGNATURE].some((signature) => `${header}`.startsWith(signature)))
    throwOutputError(path, "the file exists and is not an mpi4ts trace");
}

export class Tracer {
  private readonly outputPath: string;
  private readonly sites: readonly Site[];
  private readonly registrations: ThreadRegistration[] = [];
  /** Defined only under an MPI launcher. */
  private readonly mergeDirectory: MergeDirectory | undefined;

  constructor(outputPath: string, sites: readonly Site[], launchedProcess: InspectOptions["clusterProcess"]) {
    if (typeof outputPath !== "string") throwOutputError(outputPath, "the trace option must be a path string");
    checkOutputFile(outputPath);
    this.outputPath = resolve(outputPath);
    this.sites = sites;
    this.mergeDirectory =
      launchedProcess &&
      new MergeDirectory(this.outputPath, launchedProcess.rank, launchedProcess.size, () => this.createSnapshot());
  }

  registerThread(registration: unknown): void {
    this.registrations.push(registration as ThreadRegistration);
  }

  private createSnapshot(): ProcessTrace {
    const { sites } = this;
    const threads = this.registrations.map(({ arrays, ...registration }) => ({
      ...registration,
      ...new TraceBuffer(arrays).copyRecords(),
      waits: new Float64Array(arrays.waits.subarray(0, 2 * sites.length)),
      traffic: new Float64Array(arrays.traffic),
    }));
    const clockOffset = measureClockOffset();
    const stopTime = performance.now() + clockOffset;
    return { host: hostname(), wallClockOffset: performance.timeOrigin - clockOffset, stopTime, sites, threads };
  }

  async writeTrace(hasFailed: boolean): Promise<void> {
    const formatTimeline = /\.html$/i.test(this.outputPath) ? formatHtmlPage : formatChromeTrace;
    const writeOutput = (traces: readonly ProcessTrace[]): void =>
      writeFileSync(this.outputPath, formatTimeline(buildTimeline(traces)));
    if (this.mergeDirectory) await this.mergeDirectory.saveAndMerge(this.createSnapshot(), hasFailed, writeOutput);
    else writeOutput([this.createSnapshot()]);
  }
}
