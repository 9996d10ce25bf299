// The rank program of the `sweep` command. Looks for performance discontinuities in the calls, lengths and types that
// the baseline comparisons do not cover. Runs on 2 or more ranks. Arguments: [--filter SUBSTRING] SECTION...
import { parseArgs } from "node:util";
import type { SweepSection } from "../../harness/options.ts";
import { sweepColdCalls } from "./cold.ts";
import { sweepLengths } from "./lengths.ts";
import { sweepOtherCalls } from "./others.ts";
import { sweepAtScale } from "./scale.ts";
import { sweepMixedTypes, sweepTypes } from "./types.ts";

// `cold` must run first, before other sections cause V8 to compile the calls.
const SECTIONS: Record<SweepSection, (filter: string) => Promise<void>> = {
  cold: sweepColdCalls,
  mixed: sweepMixedTypes,
  lengths: sweepLengths,
  types: sweepTypes,
  others: sweepOtherCalls,
  scale: sweepAtScale,
};

const { values, positionals } = parseArgs({
  args: process.argv.slice(2),
  allowPositionals: true,
  options: { filter: { type: "string", default: "" } },
});
for (const [name, runSection] of Object.entries(SECTIONS)) {
  if (positionals.includes(name)) await runSection(values.filter);
}
