// `npm run soak`: runs random programs for a long time, or replays a failing one. See docs/testing.md.
import { parseArgs } from "node:util";
import { createJobRunner } from "./job-runners.js";
import { describeFailure, runTestCase, searchForFailure } from "./search.js";

const { values } = parseArgs({
  options: {
    minutes: { type: "string", default: "30" },
    on: { type: "string", default: "jitter,threads" },
    replay: { type: "string" },
  },
});
const engines = values.on.split(",");
const seconds = (60 * Number(values.minutes)) / engines.length;
if (!(seconds > 0)) throw new RangeError(`--minutes must be a number greater than 0, but is ${values.minutes}`);
const seed = Number(process.env.SEED ?? Date.now() % 1e9);
const REPLAY_SECONDS = 10;

const formatTotals = ({ jobCount, programCount, stepCount }) =>
  `${programCount} programs of ${stepCount} steps in ${jobCount} jobs`;

async function runSoak(engine, runJob) {
  console.log(`${engine}: SEED=${seed}, for ${Math.round(seconds)} s`);
  const onProgress = (totals) => totals.jobCount % 25 === 0 && console.log(`  ${formatTotals(totals)}`);
  const result = await searchForFailure(runJob, { seed, seconds, onProgress });
  console.log(`${engine}: ${formatTotals(result)}, ${result.failure ? "and the last one failed" : "all passed"}`);
  return result.failure && describeFailure(result.failure, engine);
}

async function runReplay(engine, runJob) {
  const { programs, report } = await runTestCase(runJob, JSON.parse(values.replay), REPLAY_SECONDS);
  console.log(`${engine}: ${report ? "failed in run" : "passed in all runs:"} ${programs.length}`);
  return report;
}

for (const engine of engines) {
  const report = await (values.replay ? runReplay : runSoak)(engine, await createJobRunner(engine));
  if (!report) continue;
  console.error(report);
  process.exitCode = 1;
}
