// The program of every job that suite.js starts. It lists or runs the scenarios of several topics in one directory:
//
//   run-topics.ts list DIRECTORY locks notify          prints a line of JSON for each topic
//   run-topics.ts run DIRECTORY locks:0,2 notify:1     runs the scenarios with these indices, in this order
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { world } from "mpi4ts";
import { importTopic, printOnce, runScenario } from "./scenario.ts";

const [command, directory, ...selections] = process.argv.slice(2);
const importByName = (topic) => importTopic(pathToFileURL(join(directory, `${topic}.ts`)));

/** Collective. Fails the scenario that left a message on `world`, before a later topic's wildcard receive matches it. */
function assertNoUnmatchedMessage() {
  world.barrier();
  const status = world.iprobe();
  assert.ok(!status, `the scenario left an unmatched message from rank ${status?.source} with tag ${status?.tag}`);
}

if (command === "list") {
  for (const topic of selections) {
    const listing = await importByName(topic).catch((error) => ({ error: inspect(error) }));
    printOnce(`topic ${JSON.stringify({ topic, ...listing })}`);
  }
} else {
  for (const selection of selections) {
    const [topic, indices] = selection.split(":");
    const { scenarios } = await importByName(topic);
    for (const { name, body } of indices.split(",").map((index) => scenarios[index])) {
      await runScenario(`${topic}: ${name}`, async () => {
        await body();
        if (selections.length > 1) assertNoUnmatchedMessage();
      });
    }
  }
}
