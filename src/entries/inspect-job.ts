// The bundle with the supervisor's side of `--check` and `--trace`.

export { inspectJob } from "../inspect/job.ts";
