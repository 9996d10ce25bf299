// Which job, rank and thread this is.

import { getThreadSingleton, getWorkerData } from "#platform";

/** What a thread needs to use a job's heap. Cloneable. */
export interface HeapHandle {
  readonly memory: WebAssembly.Memory;
  readonly kernels: WebAssembly.Module;
}

/** One thread of a rank. Under an MPI launcher each process has a heap of its own, in which it is rank 0. Cloneable. */
export interface ThreadDescriptor {
  readonly heap: HeapHandle;
  readonly rank: number;
  /** The word index of the thread's control block in the heap. */
  readonly block: number;
  readonly isRankMain: boolean;
}

/** A process of an MPI launcher's job. The mpi engine adds its own fields. Cloneable. */
export interface ClusterProcess {
  readonly rank: number;
  readonly size: number;
}

export interface ThreadIdentity {
  /** Undefined on a thread that no supervisor started, until it first uses the heap. */
  descriptor: ThreadDescriptor | undefined;
  /** Defined under an MPI launcher, once the library has been initialized. */
  processInfo: ClusterProcess | undefined;
}

/** A worker's identity arrives with its worker data, so it does not depend on the order in which modules load. */
export const threadIdentity = getThreadSingleton<ThreadIdentity>(
  "identity",
  () => getWorkerData<{ identity?: ThreadIdentity }>()?.identity ?? { descriptor: undefined, processInfo: undefined },
);

export function getWorldRank({ descriptor, processInfo }: ThreadIdentity = threadIdentity): number {
  return processInfo?.rank ?? descriptor?.rank ?? 0;
}
