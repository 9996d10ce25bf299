// Initializes and finalizes the MPI library, on the process's main thread.

import { cpus } from "node:os";
import { exitImmediately } from "#platform";
import { createJobError } from "../../../core/errors.ts";
import { createArraySpinlocks } from "../../../core/spinlock.ts";
import { Binding, getAddress, getKoffi, type Library, readUint64 } from "../binding.ts";
import { LIBRARY_LOCK, PROCESS_STATE_WORDS, PROGRESS_THREAD_READY, type ProcessInfo } from "../process-info.ts";
import {
  configureBeforeFinalize,
  configureBeforeInit,
  configureBeforeLoad,
  configureWindowDirectory,
} from "./environment.ts";
import { FinalizeBarrier, needsFinalizeBarrier } from "./finalize-barrier.ts";
import { INSIDE_RANK, type Launcher } from "./launcher.ts";
import { findLibrary } from "./library-search.ts";

function createMismatchError(launcher: Launcher, { version, path }: Library, symptom: string): Error {
  const remedy =
    launcher.type === "slurm"
      ? "Pass srun the --mpi option for this library (pmix for Open MPI, pmi2 for MPICH)"
      : "Use that library's own mpiexec";
  const problem = `${launcher.name} does not match ${version} (${path}): ${symptom}`;
  return createJobError("ERR_MISMATCH", 0, `${problem}. ${remedy}, or set MPI4TS_LIBRARY to the launcher's library.`);
}

function loadLibrary(launcher: Launcher): Library {
  configureBeforeLoad();
  try {
    return findLibrary(launcher);
  } catch (error) {
    throw createJobError("ERR_OTHER", 0, (error as Error).message);
  }
}

export class Session {
  readonly processInfo: ProcessInfo;
  private readonly binding: Binding;
  private readonly finalizeBarrier: FinalizeBarrier | undefined;

  constructor(launcher: Launcher) {
    const library = loadLibrary(launcher);
    // Open MPI's MPI_Init would hang under MPICH's launcher.
    if (library.abi === "openmpi" && launcher.type === "hydra") {
      throw createMismatchError(launcher, library, "they use different process management protocols");
    }
    const requestsSerialized = configureBeforeInit(library, launcher);
    this.finalizeBarrier = needsFinalizeBarrier(library, launcher) ? new FinalizeBarrier() : undefined;
    const windowDirectory = configureWindowDirectory(library);
    const binding = new Binding(library);
    const { functions, constants, result, resultAddress } = binding;
    const { COMM_WORLD, COMM_SELF, THREAD_SERIALIZED, THREAD_MULTIPLE } = constants;
    const callForInt = (...call: Parameters<Binding["callForResult"]>): number => binding.callForResult(...call) | 0;
    const threadLevel = callForInt("Init_thread", 0, 0, requestsSerialized ? THREAD_SERIALIZED : THREAD_MULTIPLE);
    process.env[INSIDE_RANK] = "1";
    for (const comm of [COMM_WORLD, COMM_SELF]) functions.Comm_set_errhandler(comm, constants.ERRORS_RETURN);

    const size = callForInt("Comm_size", COMM_WORLD);
    if (size !== (launcher.size ?? size)) {
      throw createMismatchError(launcher, library, `it started ${launcher.size} ranks, but the library sees ${size}`);
    }
    if (threadLevel < THREAD_SERIALIZED)
      throw createJobError(
        "ERR_OTHER",
        0,
        `${library.version} provides thread level ${threadLevel}, but at least MPI_THREAD_SERIALIZED is required`,
      );
    functions.Comm_get_attr(COMM_WORLD, constants.TAG_UB, resultAddress, new Int32Array(1));
    const tagUpperBound = getKoffi().decode.int(BigInt(readUint64(result, 0)));
    const idleComm = binding.callForResult("Comm_dup", COMM_SELF);
    const processState = new Int32Array(new SharedArrayBuffer(4 * PROCESS_STATE_WORDS));
    this.binding = binding;
    this.processInfo = {
      library,
      rank: callForInt("Comm_rank", COMM_WORLD),
      size,
      tagUpperBound,
      isSerialized: requestsSerialized || threadLevel < THREAD_MULTIPLE,
      isSingleProgram: launcher.isSingleProgram,
      isSingleHost: launcher.localSize === size,
      isOversubscribed: (launcher.localSize ?? 1) > cpus().length,
      idleRequest: binding.callForResult("Irecv", getAddress(processState), 0, constants.BYTE, 0, 0, idleComm),
      windowDirectory,
      state: processState,
    };
  }

  /** Calls MPI_Finalize. The rank must have made its last MPI call. */
  finalize(): void {
    const { binding, processInfo } = this;
    // Under plain `node` the progress thread is a worker, and terminating a worker that is still loading the library
    // would abort the process; see platform/node/termination-guard.ts.
    Atomics.wait(processInfo.state, PROGRESS_THREAD_READY, 0);
    createArraySpinlocks(processInfo.state).acquire(LIBRARY_LOCK);
    binding.callWithHandlePointer("Cancel", processInfo.idleRequest);
    binding.functions.Wait(binding.resultAddress, binding.constants.STATUS_IGNORE);
    this.finalizeBarrier?.synchronizeRanks(binding, processInfo.size);
    configureBeforeFinalize(processInfo.library);
    binding.functions.Finalize();
  }
}

/**
 * Calls MPI_Abort, from any thread. Exiting is not enough: some launchers do not end the job when one process exits.
 */
export function abortJob({ library }: ProcessInfo, exitCode: number): void {
  const { functions, constants } = new Binding(library);
  functions.Abort(constants.COMM_WORLD, exitCode);
  exitImmediately(exitCode);
}
