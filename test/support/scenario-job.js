// Runs a list of scenarios in one job, and derives each scenario's result from the job's output as that arrives.
import { createInterface } from "node:readline";
import { GRACE_SECONDS, startJob } from "./job.js";

export const RUN_TOPICS = new URL("run-topics.ts", import.meta.url);

/** The arguments with which run-topics.ts runs `scenarios`. */
export function getRunArguments(directory, scenarios) {
  const topics = Map.groupBy(scenarios, ({ topic }) => topic);
  return ["run", directory, ...topics.entries().map(([topic, list]) => `${topic}:${list.map(({ index }) => index)}`)];
}

export class ScenarioJob {
  #scenarios;
  #results;
  #job;
  #timeoutSeconds;
  #timer;
  #hasTimedOut = false;
  /** The number of scenarios that the job has reported as passed, which is the index of the running one. */
  #passedCount = 0;
  /** The lines of stdout since the last passed scenario. */
  #outputLines = [];

  /** `options` are those of `runJob`, but `timeout` limits each scenario, and the job gets `timeout` for each topic. */
  constructor(directory, scenarios, { timeout = 60, input = "", ...options }) {
    this.#scenarios = scenarios;
    this.#results = new Map(scenarios.map((scenario) => [scenario, Promise.withResolvers()]));
    this.#timeoutSeconds = timeout;
    const topicCount = new Set(scenarios.map(({ topic }) => topic)).size;
    const args = getRunArguments(directory, scenarios);
    this.#job = startJob(RUN_TOPICS, { ...options, args, timeout: timeout * topicCount });
    createInterface({ input: this.#job.child.stdout }).on("line", (line) => this.#handleLine(line));
    this.#restartTimer();
    this.exited = this.#job
      .sendInput(input)
      .catch((error) => ({ code: null, stderr: error.stack }))
      .then((exit) => this.#handleExit(exit));
  }

  /**
   * Resolves to `{ outputLines }` if `scenario` passed, and to `{ failure }` if it failed. Gives undefined if the
   * scenario is not in this job, or if the job ended before reaching it.
   */
  getResult(scenario) {
    return this.#results.get(scenario)?.promise;
  }

  /** Terminates the job if it is still running, and resolves once it has exited. */
  stop() {
    this.#job.kill();
    return this.exited;
  }

  #setResult(index, result) {
    this.#results.get(this.#scenarios[index]).resolve(result);
  }

  #handleLine(line) {
    const scenario = this.#scenarios[this.#passedCount];
    if (this.#hasTimedOut || !scenario || line !== `ok ${scenario.title}`) {
      this.#outputLines.push(line);
      return;
    }
    // The result of the last scenario also depends on the job's exit code.
    if (++this.#passedCount < this.#scenarios.length) {
      this.#setResult(this.#passedCount - 1, { outputLines: this.#outputLines.splice(0) });
    }
    this.#restartTimer();
  }

  #restartTimer() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#hasTimedOut = true;
      // On SIGINT the job reports the call in which each rank is blocked.
      this.#job.child.kill("SIGINT");
      this.#timer = setTimeout(this.#job.kill, GRACE_SECONDS * 1000);
    }, this.#timeoutSeconds * 1000);
  }

  #handleExit({ code, stderr }) {
    clearTimeout(this.#timer);
    const lastIndex = this.#scenarios.length - 1;
    const allPassed = this.#passedCount > lastIndex;
    if (allPassed && code === 0 && !this.#hasTimedOut) {
      this.#setResult(lastIndex, { outputLines: this.#outputLines });
      return;
    }
    // A launcher may kill rank 0 before its last lines are written, so a rank's own report of a failure takes precedence.
    const reportedIndex = this.#scenarios.findIndex(({ title }) => stderr.includes(` failed "${title}"\n`));
    const failedIndex = Math.min(Math.max(reportedIndex, this.#passedCount), lastIndex);
    for (let index = this.#passedCount; index < failedIndex; index++) this.#setResult(index, { outputLines: [] });

    const cause = this.#hasTimedOut ? `timed out after ${this.#timeoutSeconds} s` : `exit code ${code}`;
    const summary = allPassed ? `${cause}, after the job's last scenario had passed` : cause;
    const earlierTopics = new Set(this.#scenarios.slice(0, failedIndex).map(({ topic }) => topic));
    const history = earlierTopics.size > 0 ? [`Topics that ran earlier in this job: ${[...earlierTopics]}`] : [];
    this.#setResult(failedIndex, { failure: [summary, ...this.#outputLines, stderr, ...history].join("\n") });
    for (let index = failedIndex + 1; index <= lastIndex; index++) this.#setResult(index, undefined);
  }
}
