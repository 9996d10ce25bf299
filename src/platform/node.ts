// The "#platform" import on Node.js: everything that the other layers need from the JavaScript runtime.

export * from "./node/builtins.ts";
export * from "./node/call-sites.ts";
export * from "./node/detachment.ts";
export * from "./node/libc.ts";
export * from "./node/loading.ts";
export * from "./node/machine.ts";
export * from "./node/process-events.ts";
export * from "./node/specialize.ts";
export * from "./node/termination-guard.ts";
export * from "./node/thread-state.ts";
export * from "./node/wake-sources.ts";
export * from "./node/weak-references.ts";
