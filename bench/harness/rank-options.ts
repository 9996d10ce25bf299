// The command-line options of a benchmark program that runs on the ranks. The harness passes them to each job.
import { parseArgs } from "node:util";
import { type AllocationMode, parseAllocationMode } from "./allocation-modes.ts";
import { DEFAULT_BATCH_MS } from "./timing.ts";

const { values } = parseArgs({
  args: process.argv.slice(2),
  options: { filter: { type: "string" }, arrays: { type: "string" }, "batch-ms": { type: "string" } },
});

export const filter: string = values.filter ?? "";
export const allocationMode: AllocationMode = parseAllocationMode(values.arrays ?? "alloc");
export const batchMs: number = Number(values["batch-ms"] ?? DEFAULT_BATCH_MS);
if (!(batchMs > 0)) throw new Error(`--batch-ms must be a positive number; received "${values["batch-ms"]}"`);
