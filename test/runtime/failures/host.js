// A host process whose jobs fail: `node host.js launch|pool CASES`, where CASES is a JSON array of MATRIX entries.
// After each case it prints the error, the result of a following correct job, and its resident set size.
import * as mpi from "../../../dist/index.js";
import { FAILING_RANK_MODULE } from "./matrix.js";

const [api, casesJson] = process.argv.slice(2);
const pool = api === "pool" ? mpi.pool(FAILING_RANK_MODULE, { ranks: 3 }) : undefined;
const runJob = (arg) => pool?.run(arg) ?? mpi.launch(FAILING_RANK_MODULE, { ranks: 3, arg });

for (const arg of JSON.parse(casesJson)) {
  const error = await runJob({ ...arg, lineCount: 0 }).catch(String);
  console.log(
    JSON.stringify({ error, next: await runJob({}), residentMiB: Math.round(process.memoryUsage.rss() / 2 ** 20) }),
  );
}
await pool?.close();
