// The bundle with a thread's side of `--check` and `--trace`.

export { inspectThread } from "../inspect/thread.ts";
