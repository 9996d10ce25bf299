// This thread's binding to the MPI library, exported as constants that V8's optimizer can inline.

import {
  CLAMPED,
  ELEMENT_TYPES,
  type ElementType,
  FLOAT16,
  FLOAT32,
  FLOAT64,
  INT8,
  INT16,
  INT32,
  INT64,
  OBJECT,
  UINT8,
  UINT16,
  UINT32,
  UINT64,
} from "../../core/element-types.ts";
import { throwMpiError } from "../../core/errors.ts";
import { OP_NAMES } from "../../core/ops.ts";
import { services } from "../../core/runtime-services.ts";
import { createArraySpinlocks } from "../../core/spinlock.ts";
import { threadIdentity } from "../../core/thread-identity.ts";
import { Binding, type NativeArgument } from "./binding.ts";
import { createLibraryPoller } from "./library-polling.ts";
import { LIBRARY_LOCK, PROGRESS_COUNT, PROGRESS_THREAD_ASLEEP, type ProcessInfo } from "./process-info.ts";
import type { ProgressThreadRequest } from "./startup/progress-thread.ts";

export const processInfo = (threadIdentity.processInfo ??
  throwMpiError("ERR_INTERN", "the mpi engine was loaded before MPI_Init")) as ProcessInfo;
export const { state: processState } = processInfo;
export const processLocks = createArraySpinlocks(processState);
export const binding = new Binding(processInfo.library);
export const { functions: mpi, constants: MPI, abi } = binding;

// Under MPI_THREAD_SERIALIZED, every call takes LIBRARY_LOCK to exclude the progress thread.
if (processInfo.isSerialized) {
  for (const [name, call] of Object.entries(mpi).filter(([, call]) => call)) {
    Reflect.set(mpi, name, (...args: NativeArgument[]): number => {
      processLocks.acquire(LIBRARY_LOCK);
      try {
        return call(...args);
      } finally {
        processLocks.release(LIBRARY_LOCK);
      }
    });
  }
}

export const pollLibrary = createLibraryPoller(binding, processInfo.idleRequest);

const DATATYPE_BY_ELEMENT_TYPE = new Map<ElementType, number>([
  [FLOAT64, MPI.DOUBLE],
  [FLOAT32, MPI.FLOAT],
  // MPI has no half-precision type, so the library only moves these elements and never applies an op to them.
  [FLOAT16, MPI.UINT16_T],
  [INT8, MPI.INT8_T],
  [INT16, MPI.INT16_T],
  [INT32, MPI.INT32_T],
  [INT64, MPI.INT64_T],
  [UINT8, MPI.UINT8_T],
  [UINT16, MPI.UINT16_T],
  [UINT32, MPI.UINT32_T],
  [UINT64, MPI.UINT64_T],
  [CLAMPED, MPI.UINT8_T],
  [OBJECT, MPI.BYTE],
]);

/** The MPI datatype for each element type id. */
export const DATATYPES: readonly number[] = ELEMENT_TYPES.map((type) => DATATYPE_BY_ELEMENT_TYPE.get(type) as number);

const OP_BY_NAME: Partial<Record<(typeof OP_NAMES)[number], number>> = {
  sum: MPI.SUM,
  prod: MPI.PROD,
  min: MPI.MIN,
  max: MPI.MAX,
  band: MPI.BAND,
  bor: MPI.BOR,
  bxor: MPI.BXOR,
  land: MPI.LAND,
  lor: MPI.LOR,
  lxor: MPI.LXOR,
  replace: MPI.REPLACE,
  noop: MPI.NO_OP,
};

/** The MPI op for each op code, or undefined if the op has no native equivalent. */
export const OPS: readonly number[] = OP_NAMES.map((name) => OP_BY_NAME[name] as number);

/** MPI's count arguments are C ints. */
export const MAX_COUNT = 0x7fff_ffff;

export function checkReturnCode(call: string, code: number): void {
  if (code !== 0) binding.checkReturnCode(call, code);
}

/**
 * Adds `change` to PROGRESS_COUNT and wakes the progress thread, which polls the library while that count is positive.
 */
export function adjustProgressCount(change: 1 | -1): void {
  Atomics.add(processState, PROGRESS_COUNT, change);
  if (change < 0 || Atomics.load(processState, PROGRESS_THREAD_ASLEEP) === 0) return;
  Atomics.store(processState, PROGRESS_THREAD_ASLEEP, 0);
  Atomics.notify(processState, PROGRESS_THREAD_ASLEEP);
}

export function notifyProgressThread(request: ProgressThreadRequest): void {
  services.notifyProgressThread(request);
}
