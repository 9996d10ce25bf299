// `node host.js launch|pool JOB_COUNT` runs that many jobs, and prints the resident MiB after each tenth of them.
import assert from "node:assert/strict";
import * as mpi from "../../../dist/index.js";
import { getResidentMiB } from "../resident-memory.js";

const JOB_URL = new URL("job.ts", import.meta.url);
const [api, jobCount] = [process.argv[2], Number(process.argv[3])];
const pool = api === "pool" ? mpi.pool(JOB_URL, { ranks: 2 }) : undefined;

for (let round = 1; round <= jobCount; round++) {
  assert.deepEqual(await (pool?.run(round) ?? mpi.launch(JOB_URL, { ranks: 2, arg: round })), [2 * round, 2 * round]);
  if (round % (jobCount / 10) === 0) console.log(getResidentMiB());
}
await pool?.close();
