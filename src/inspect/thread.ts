// The entry point of `--check` and `--trace` on a thread of a rank.

import type { RankApi } from "../api/rank-api.ts";
import type { Engine } from "../core/engine.ts";
import type { InspectedThread } from "../runtime/protocol.ts";
import type { CheckThreadData } from "./check/events.ts";
import { accessHooks, createCheckInterceptor } from "./check/record/index.ts";
import { HOOKS_GLOBAL } from "./instrument/sites.ts";
import { currentCall, interceptCalls } from "./interceptors/calls.ts";
import { type Interceptor, interceptEngine } from "./interceptors/engine.ts";
import { createTraceInterceptor } from "./trace/interceptor.ts";

export interface InspectThreadData {
  readonly check: CheckThreadData | undefined;
  readonly trace: { readonly isRankMain: boolean } | undefined;
}

export interface ThreadInspector {
  /** Returns the engine over which the API must be created. */
  wrapEngine(engine: Engine): Engine;
  /** Called after `wrapEngine`, and before the program is loaded. */
  interceptApi(api: RankApi): void;
}

/** Instrumented code calls this hook immediately before a call. Returns `value` unchanged. */
function setCallSite<T>(site: number, value: T): T {
  currentCall.site = site;
  return value;
}

/** `config` is the result of `Inspector.createThreadConfig`. */
export function inspectThread(config: unknown, thread: InspectedThread): ThreadInspector {
  const { check, trace } = config as InspectThreadData;
  const interceptors: Interceptor[] = [];
  return {
    wrapEngine(engine) {
      // The checker is innermost, because `CheckerSupport` needs the engine's own transports.
      if (check) interceptors.push(createCheckInterceptor(engine, thread, check));
      if (trace) interceptors.push(createTraceInterceptor(engine, thread, trace.isRankMain));
      return interceptEngine(engine, interceptors);
    },
    interceptApi(api) {
      for (const interceptor of interceptors) interceptor.installApiHooks?.(api.internals);
      interceptCalls(api);
      Object.defineProperty(globalThis, HOOKS_GLOBAL, { value: Object.freeze({ setCallSite, ...accessHooks }) });
    },
  };
}
