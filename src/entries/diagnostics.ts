// Connects the runtime to inspect/. The code of `--check` and `--trace` is loaded only for a job that asks for one.

import { loadBundle } from "#platform";
import { formatWaitTable } from "../inspect/deadlock/wait-table.ts";
import type { Diagnostics } from "../runtime/protocol.ts";
import type * as InspectJob from "./inspect-job.ts";

export const diagnostics: Diagnostics = {
  createInspector: (options, job) =>
    options.check || options.trace !== undefined
      ? loadBundle<typeof InspectJob>("inspect-job").inspectJob(options, job)
      : undefined,
  formatWaitTable,
};
