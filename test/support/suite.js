// Turns a directory of topics (see scenario.ts) into tests: one for each scenario and rank count. Starting a job costs
// more than most scenarios do, so consecutive scenarios share a job. A failure ends that job, and a new job continues
// with the next scenario.
import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { runJob } from "./job.js";
import { getRunArguments, RUN_TOPICS, ScenarioJob } from "./scenario-job.js";

/**
 * Defines the tests for every .ts file in `directoryUrl`. TOPIC=locks,notify in the environment selects only those.
 * `options` are those of `runJob`; `timeout` applies to each scenario. Each topic gets one job per rank count. With
 * `shareJobs`, all topics that are not isolated share one job per rank count. `includesRanks` selects the rank counts.
 */
export async function defineSuite(directoryUrl, { shareJobs = false, includesRanks = () => true, ...options } = {}) {
  const directory = fileURLToPath(directoryUrl);
  const selectedTopics = process.env.TOPIC?.split(",");
  const topics = globSync("*.ts", { cwd: directory })
    .map((file) => basename(file, ".ts"))
    .filter((topic) => selectedTopics?.includes(topic) ?? true)
    .sort();
  assert.notEqual(topics.length, 0, `${directory} has no topic ${selectedTopics}`);

  const listings = await listTopics(directory, topics, options);
  for (const { topic, error } of listings) {
    if (error) test(`${topic}: lists its scenarios`, () => assert.fail(error));
  }

  const runner = new ScenarioRunner(directory, options);
  after(() => runner.stopJob());
  const loaded = listings.filter(({ error }) => !error);
  const jobGroups = Map.groupBy(loaded, ({ topic, isolated }) => (shareJobs && !isolated ? undefined : topic));
  for (const group of jobGroups.values()) {
    const scenarios = group.flatMap(({ topic, scenarios }) =>
      scenarios.flatMap(({ ranks: rankCounts, ...scenario }) =>
        rankCounts
          .filter(includesRanks)
          .map((ranks) => ({ ...scenario, topic, ranks, title: `${topic}: ${scenario.name}` })),
      ),
    );
    scenarios.sort((a, b) => a.ranks - b.ranks);
    for (const sameRankCount of Map.groupBy(scenarios, ({ ranks }) => ranks).values())
      defineTests(runner, sameRankCount);
  }
}

/** Resolves to `{ topic, scenarios, isolated }` for each topic, or `{ topic, error }` for one that fails to load. */
async function listTopics(directory, topics, options) {
  const { code, stdout, stderr } = await runJob(RUN_TOPICS, { ...options, args: ["list", directory, ...topics] });
  const listings = Array.from(stdout.matchAll(/^topic (\{.*)$/gm), ([, json]) => json);
  if (code === 0 && listings.length === topics.length) return listings.map((json) => JSON.parse(json));
  if (topics.length === 1) return [{ topic: topics[0], error: `exit code ${code}\n${stderr}` }];
  // A topic ended the job while it was loading. Separate jobs find which one, and still list the others.
  return (await Array.fromAsync(topics, (topic) => listTopics(directory, [topic], options))).flat();
}

function defineTests(runner, scenarios) {
  const batch = scenarios.filter(({ skip, endsJob }) => !skip && !endsJob);
  const defineTest = (scenario, body) => {
    const { title, ranks, skip } = scenario;
    test(`${title} (${ranks} ${ranks === 1 ? "rank" : "ranks"})`, { skip }, body);
  };
  for (const scenario of batch) defineTest(scenario, (t) => runner.assertPasses(scenario, batch, t));
  // These come last, so that their jobs do not run at the same time as the batch's job.
  for (const scenario of scenarios.filter((scenario) => !batch.includes(scenario))) {
    defineTest(scenario, () => runner.assertEndsJob(scenario));
  }
}

/** Starts the jobs of a suite, one at a time. */
class ScenarioRunner {
  #directory;
  #options;
  #job;

  constructor(directory, options) {
    this.#directory = directory;
    this.#options = options;
  }

  /** Takes the result of `scenario` from the current job, or else from a new job that runs `batch` from there on. */
  async assertPasses(scenario, batch, t) {
    const { topic, name, ranks } = scenario;
    let result = await this.#job?.getResult(scenario);
    if (!result) {
      await this.stopJob();
      this.#job = new ScenarioJob(this.#directory, batch.slice(batch.indexOf(scenario)), { ...this.#options, ranks });
      result = await this.#job.getResult(scenario);
    }
    if (result.failure) {
      const program = relative(process.cwd(), join(this.#directory, `${topic}.ts`));
      assert.fail(`${result.failure}\nTo repeat the scenario, run on ${ranks} ranks: ${program} "${name}"`);
    }
    for (const line of result.outputLines) t.diagnostic(line);
  }

  async assertEndsJob(scenario) {
    await this.stopJob();
    const args = getRunArguments(this.#directory, [scenario]);
    const { code, stderr } = await runJob(RUN_TOPICS, { ...this.#options, ranks: scenario.ranks, args });
    assert.ok(code !== 0 && code !== null, `exit code ${code}\n${stderr}`);
    assert.match(stderr, new RegExp(scenario.endsJob));
  }

  /** A job is still running here only if a filter such as --test-name-pattern has left out its remaining tests. */
  stopJob() {
    return this.#job?.stop();
  }
}
