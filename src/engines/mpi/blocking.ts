// MPI calls that block until other ranks make the matching call. Those ranks may first depend on work that only this
// thread's JavaScript can do, such as applying a user-defined op. While such work is pending, the call is delegated to
// a blocking-call worker and this thread keeps making progress.

import { hasTasks } from "../../core/operation.ts";
import { getAddress, type NativeArgument } from "./binding.ts";
import { binding, checkReturnCode, mpi, notifyProgressThread, processInfo } from "./native.ts";
import { waitUntil } from "./progress.ts";
import type { FunctionName } from "./signatures.ts";

/** The number of this thread's pending sends and receives on an `InternalTransport`. */
export const internalRequests = { count: 0 };

/** Whether this thread has pending work that would stall while the thread is blocked inside the library. */
export function needsJavaScriptProgress(): boolean {
  return internalRequests.count !== 0 || hasTasks();
}

/** See `DelegatedCall.completion`. */
const completion = new Int32Array(new SharedArrayBuffer(8));

/** Calls the blocking MPI function `name`, on a worker if necessary, and returns its return code. */
export function callBlocking(name: FunctionName, args: readonly NativeArgument[]): number {
  if (processInfo.isSerialized || !needsJavaScriptProgress()) return mpi[name](...args);
  completion[0] = 0;
  const numericArgs = args.map((arg) => (typeof arg === "number" ? arg : getAddress(arg)));
  notifyProgressThread({ type: "delegate", call: { name, args: numericArgs, completion } });
  waitUntil(() => Atomics.load(completion, 0) !== 0, { type: "collective", collective: `MPI_${name}`, peers: [] });
  return completion[1];
}

/** Like `callBlocking`, but appends an output argument and returns the handle written to it. Throws on failure. */
export function callBlockingForHandle(name: FunctionName, ...args: NativeArgument[]): number {
  const handle = new Int32Array(2);
  checkReturnCode(`MPI_${name}`, callBlocking(name, [...args, getAddress(handle)]));
  return binding.readHandle(handle, 0);
}
