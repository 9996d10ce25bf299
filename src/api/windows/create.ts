// Creates windows of all four flavors.

import type { ElementType, Numbers } from "../../core/element-types.ts";
import { checkCount, throwMpiError } from "../../core/errors.ts";
import type { WindowSpec } from "../../core/window.ts";
import { COLLECTIVE_COUNTER, type CommBase } from "../comm/comm-base.ts";
import { SharedState } from "../shared-state.ts";
import { DynamicWin } from "./dynamic-win.ts";
import { EPOCH_WORD_COUNT } from "./epochs.ts";
import { checkSharedMemory } from "./exposed-ranges.ts";
import { Win } from "./win.ts";

const MAX_COUNTERS = 1 << 16;

/** The options of the calls that create a window: the counterpart of their `MPI_Info` argument. */
export interface WindowOptions {
  /** The number of notification counters on this rank, at most 65,536. Default: the size of the communicator. */
  readonly counters?: number;
}

/** @internal Validates the arguments of `call` and creates the window. Collective. */
export function createWin<A extends Numbers>(
  comm: CommBase,
  call: WindowSpec["call"],
  type: ElementType,
  length: number,
  memory: Numbers | undefined,
  options: WindowOptions | undefined,
): Win<A> {
  comm.checkAlive(call);
  checkCount(call, "length", length);
  const counters = checkCount(call, "counters", options?.counters ?? comm.size);
  if (counters > MAX_COUNTERS)
    throwMpiError("ERR_ARG", `${call}: options.counters is ${counters}, but must be at most ${MAX_COUNTERS}`);
  if (memory) checkSharedMemory(call, memory);
  const window = comm.context.createWindow(comm.advanceCounter(COLLECTIVE_COUNTER), {
    call,
    type,
    length,
    memory,
    counterCount: counters,
  });
  const state = SharedState.create(EPOCH_WORD_COUNT);
  const win = new (call === "createDynamicWindow" ? DynamicWin<A> : Win<A>)(window, comm.group, state, type);
  if (memory) win.exposedRanges.add(memory);
  return win;
}
