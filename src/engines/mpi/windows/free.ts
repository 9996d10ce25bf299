// Frees a window's MPI objects, and provides the barrier that window creation and fence use.

import { createEqualSlices, createInternalSpec } from "../../../core/collective.ts";
import { INT32, UINT8 } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import { resolveReduction } from "../../../core/ops.ts";
import { NativeCollective } from "../collectives/native-collective.ts";
import { binding, checkReturnCode, mpi } from "../native.ts";
import { freeWindowState, getWindowHandles } from "./shared-state.ts";

const BARRIER = { ...createInternalSpec("barrier", UINT8, [], []), form: "nonblocking" as const };
const AGREEMENT = {
  ...createInternalSpec("allreduce", INT32, createEqualSlices(0, 1, 1), createEqualSlices(1, 1, 1)),
  form: "nonblocking" as const,
  op: resolveReduction("free", "min", INT32),
};
const NO_BUFFERS = [] as const;

/**
 * Returns a barrier on `comm` that progresses this thread's other operations while it waits. A blocking collective
 * directly after it waits only briefly, since all ranks have arrived.
 */
export function createBarrier(comm: number): () => Failure | undefined {
  const barrier = new NativeCollective(BARRIER, 0, comm);
  return () => barrier.run(NO_BUFFERS);
}

function freeNativeWindow(handle: number): void {
  // Ends the epoch that `createNativeWindow` opened.
  checkReturnCode("free", mpi.Win_unlock_all(handle));
  binding.callWithHandlePointer("Win_free", handle);
}

/**
 * Frees the data window, the control window and their communicator. Collective. `isUnmapped` says that no thread of
 * this rank can access the window's memory. Unless that holds on all ranks, the window remains until finalization.
 */
export function freeWindow(stateIndex: number, isUnmapped: boolean): Failure | undefined {
  const { comm, data, control } = getWindowHandles(stateIndex);
  const onAllRanks = new Int32Array(1);
  const failure = new NativeCollective(AGREEMENT, /* rank */ 0, comm).run([
    Int32Array.of(Number(isUnmapped)),
    onAllRanks,
  ]);
  if (failure || onAllRanks[0] === 0) return failure;
  freeWindowState(stateIndex);
  freeNativeWindow(data);
  freeNativeWindow(control);
  binding.callWithHandlePointer("Comm_free", comm);
  return undefined;
}
