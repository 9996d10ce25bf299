// The entry point of `--check` and `--trace` in the supervisor.

import type { InspectedJob, InspectOptions, Inspector } from "../runtime/protocol.ts";
import { Analyzer } from "./check/analysis/analyzer.ts";
import { instrumentAccesses } from "./instrument/accesses.ts";
import { instrumentCalls } from "./instrument/calls.ts";
import { ModuleEditor } from "./instrument/module-editor.ts";
import { createSiteTable } from "./instrument/sites.ts";
import type { InspectThreadData } from "./thread.ts";
import { Tracer } from "./trace/tracer.ts";

export function inspectJob(options: InspectOptions, { ranks, fail }: InspectedJob): Inspector {
  const sites = createSiteTable();
  const tracer = options.trace === undefined ? undefined : new Tracer(options.trace, sites, options.clusterProcess);
  const analyzer = options.check ? new Analyzer(ranks, sites, fail) : undefined;
  return {
    createThreadConfig: (rank, isRankMain): InspectThreadData => ({
      check: analyzer?.registerThread(rank),
      trace: tracer && { isRankMain },
    }),
    receive: (message) => tracer?.registerThread(message),
    transform(code, path) {
      if (path.endsWith(".json")) return code;
      const editor = new ModuleEditor(code, sites);
      // Calls are instrumented second, so that the call-site hook encloses the access hooks of an argument.
      if (analyzer) instrumentAccesses(editor);
      instrumentCalls(editor);
      return editor.generateCode();
    },
    async close(jobFailure) {
      const failure = analyzer ? analyzer.close(jobFailure) : jobFailure;
      try {
        await tracer?.writeTrace(failure !== undefined);
      } catch (error) {
        return failure ?? { error, rank: undefined, exitCode: 1 };
      }
      return failure;
    },
  };
}
