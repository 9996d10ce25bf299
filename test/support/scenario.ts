// Registers and runs scenarios: test bodies that every rank of a job executes. A topic is a program that calls
// `scenario` at its top level and ends with `await runScenarios()`. To run one topic by hand:
//
//   node dist/cli.js -n 4 --timeout 60 test/conformance/locks.ts                 all its scenarios for 4 ranks
//   node dist/cli.js -n 4 --timeout 60 test/conformance/locks.ts "not starved"   those whose name contains this text
//
// Scenarios call `free` explicitly: after a failed assertion, `using` would block in a collective and hide the error.
import assert from "node:assert/strict";
import { engine, isRankMain, world } from "mpi4ts";

interface ScenarioOptions {
  /** The rank counts on which the scenario runs. */
  ranks: number | number[];
  /** Names a capability that only the threads engine has. Other engines skip the scenario. */
  needs?: string;
  /** The scenario must fail its job, with stderr matching this pattern. It runs in a job of its own. */
  endsJob?: string;
}

interface TopicOptions {
  /** The topic changes the state of its ranks permanently, so it never shares a job with another topic. */
  isolated?: boolean;
}

/** The topic whose module is being evaluated. `isImported` is false if that module is the job's program. */
let topic = { scenarios: [], isolated: false, isImported: false };

export function scenario(name: string, { ranks, needs, endsJob }: ScenarioOptions, body: () => unknown) {
  const { scenarios } = topic;
  if (scenarios.some((other) => other.name === name)) throw new Error(`two scenarios are named "${name}"`);
  const skip = needs !== undefined && engine !== "threads" && `needs ${needs}`;
  scenarios.push({ index: scenarios.length, name, ranks: [ranks].flat(), skip, endsJob, body });
}

/** Runs the scenarios that the command line selects, unless the topic is being imported by `importTopic` or a thread. */
export async function runScenarios({ isolated = false }: TopicOptions = {}) {
  topic.isolated = isolated;
  if (!isRankMain || topic.isImported) return;
  for (const { name, skip, body } of findScenarios(process.argv[2])) {
    if (skip) printOnce(`skipped ${name}: ${skip}`);
    else await runScenario(name, body);
  }
}

/** Imports the topic at `url` without running its scenarios, and returns `{ scenarios, isolated }`. */
export async function importTopic(url: URL) {
  topic = { scenarios: [], isolated: false, isImported: true };
  const module = await import(url.href);
  assert.notEqual(topic.scenarios.length, 0, `${url} registers no scenario`);
  // A default export is the entry point of `thread` or `icall`. A rank that has started a thread never returns to the
  // engine's single-threaded code paths, so any later topic in the job would no longer test those.
  return { scenarios: topic.scenarios, isolated: topic.isolated || "default" in module };
}

/** Collective. Runs `body`, and prints "ok <title>" once it has returned on every rank. */
export async function runScenario(title: string, body: () => unknown) {
  try {
    await body();
  } catch (error) {
    console.error(`rank ${world.rank} failed "${title}"`);
    throw error;
  }
  world.barrier();
  printOnce(`ok ${title}`);
  // No rank may fail in the next scenario, and so end the job, before rank 0 has printed the line.
  world.barrier();
}

export function printOnce(line: string) {
  if (world.rank === 0) console.log(line);
}

/** The scenarios for this rank count whose name contains `text`; without `text`, all that do not end the job. */
function findScenarios(text: string | undefined) {
  const { scenarios } = topic;
  const named = scenarios.filter(({ name, endsJob }) => (text === undefined ? !endsJob : name.includes(text)));
  const runnable = named.filter(({ ranks }) => ranks.includes(world.size));
  if (runnable.length > 0) return runnable;
  const choices = (named.length > 0 ? named : scenarios).map(({ name, ranks }) => `  -n ${ranks.join("|")}  ${name}`);
  throw new Error(`no such scenario for ${world.size} ranks. There are:\n${choices.join("\n")}`);
}
