// Creates and deserializes windows. The ranks first compare their arguments, so that an invalid call fails on all ranks
// instead of inside the library.

import { randomInt } from "node:crypto";
import { getUsableMemory } from "#platform";
import type { Numbers } from "../../../core/element-types.ts";
import type { Engine } from "../../../core/engine.ts";
import { createErrorFromFailure } from "../../../core/errors.ts";
import type { Window, WindowDescriptor, WindowSpec } from "../../../core/window.ts";
import { agreeOnWindow } from "../../../core/window-agreement.ts";
import { heapMemory } from "../../../shm/arrays.ts";
import { getSyncCountWords } from "../../../shm/heap-layout.ts";
import type { ContextCommunicators } from "../communicator.ts";
import { binding, checkReturnCode, mpi, processState } from "../native.ts";
import { SINGLE_RANK_WINDOW_SERIAL } from "../process-info.ts";
import { getControlBytes, PROGRESS_REQUEST_COUNTER } from "./control-window.ts";
import { DynamicMpiWindow, TABLE_BYTES } from "./dynamic.ts";
import { createBarrier } from "./free.ts";
import { createLibraryMemory, type LibraryMemory } from "./memory.ts";
import { allocateNativeWindow, createDataWindow, getSharedSegmentAddress } from "./native-window.ts";
import { createWindowState, registerProgressCounter } from "./shared-state.ts";
import { createLocalView, MpiWindow, type MpiWindowDescriptor, type WindowParameters } from "./window.ts";

const memoryLimit = getUsableMemory();

let localEngine: Engine;

/** Sets the engine for single-rank windows. They need no MPI calls, and Open MPI 4 fails to create some of them. */
export function setLocalEngine(engine: Engine): void {
  localEngine = engine;
}

export function createWindow(context: ContextCommunicators, spec: WindowSpec): Window {
  const { call, type, length } = spec;
  const { rank, members } = context;

  if (members.length === 1)
    return localEngine.self.createWindow(Atomics.add(processState, SINGLE_RANK_WINDOW_SERIAL, 1), spec);
  const hasMemory = spec.memory !== undefined || length * type.size <= memoryLimit;
  const agreement = agreeOnWindow(context, spec, 0, hasMemory, [randomInt(1, 2 ** 47)]);
  if (agreement.error) throw agreement.error;
  const { lengths, counterCounts } = agreement;
  // Rank 0's random number identifies the window on all ranks.
  const id = agreement.engineFields[0][0];
  // MPI_Comm_dup is safe despite `dupBlocksCommCreation` only because the allgather in `agreeOnWindow` has just
  // synchronized the members.
  const comm = binding.callForResult("Comm_dup", context.collectiveHandle);
  const [data, address] = createDataWindow(spec, comm);
  const syncCounterCount = getSyncCountWords(members.length, spec.counterCount);
  const bytes = getControlBytes(syncCounterCount) + (call === "createDynamicWindow" ? TABLE_BYTES : 0);
  const [control, controlAddress] = allocateNativeWindow(call, false, bytes, comm);
  const stateIndex = createWindowState({ id, comm, data, control }, syncCounterCount);
  registerProgressCounter(controlAddress + PROGRESS_REQUEST_COUNTER, stateIndex);
  let memory: LibraryMemory | undefined;
  if (call === "allocateWindow") memory = createLibraryMemory(call, address);
  if (call === "allocateSharedWindow") {
    const firstNonemptyRank = Math.max(0, lengths.findIndex(Boolean));
    memory = createLibraryMemory(call, getSharedSegmentAddress(data, firstNonemptyRank));
  }
  for (const window of [data, control]) checkReturnCode(call, mpi.Win_sync(window));
  const failure = createBarrier(comm)();
  if (failure) throw createErrorFromFailure(call, failure);
  const parameters = { call, type: type.id, rank, members, stateIndex, lengths, counterCounts, controlAddress, memory };
  return instantiateWindow(parameters, spec.memory ?? createLocalView(parameters));
}

function instantiateWindow(parameters: WindowParameters, local: Numbers): Window {
  return new (parameters.call === "createDynamicWindow" ? DynamicMpiWindow : MpiWindow)(parameters, local);
}

export function deserializeWindow(descriptor: WindowDescriptor): Window {
  if (descriptor.engine === "threads") return localEngine.deserializeWindow(descriptor);
  return instantiateWindow(
    (descriptor as MpiWindowDescriptor).parameters,
    heapMemory.deserializeArray(descriptor.local),
  );
}
