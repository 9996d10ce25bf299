// Describes this process's role in an MPI job, and the layout of the state that all of its threads share.

import type { ClusterProcess } from "../../core/thread-identity.ts";
import type { Library } from "./binding.ts";

/** Cloneable, so that it can be sent to a worker. */
export interface ProcessInfo extends ClusterProcess {
  readonly library: Library;

  /** The value of the MPI_TAG_UB attribute. */
  readonly tagUpperBound: number;
  /** Whether only one thread at a time may be in the library. */
  readonly isSerialized: boolean;
  /** Whether the launcher says that every rank runs this same command. */
  readonly isSingleProgram: boolean;
  readonly isSingleHost: boolean;
  /** Whether this host has more ranks than processors. */
  readonly isOversubscribed: boolean;
  /** A request that never completes. Querying its status makes the library progress all other operations. */
  readonly idleRequest: number;
  /** The directory in which Open MPI 4 creates the backing files of windows; see `configureWindowDirectory`. */
  readonly windowDirectory: string | undefined;
  readonly state: Int32Array;
}

// Indices into `ProcessInfo.state`.
/** The number of windows, pending MPI_Comm_idup calls, and threads with pending requests that need progress. */
export const PROGRESS_COUNT = 0;
export const PROGRESS_THREAD_ASLEEP = 1;
/** Incremented when the progress thread sees a new progress request from another rank. */
export const PROGRESS_REQUESTS_SEEN = 2;
/** 1 once the progress thread has loaded the library. */
export const PROGRESS_THREAD_READY = 3;
/** The number of RMA calls that this rank has made. It is only a hint, so updates are not atomic. */
export const RMA_CALL_COUNT = 4;
/**
 * A spinlock held by the progress thread while it polls, by the rank during each MPI call under MPI_THREAD_SERIALIZED,
 * and permanently from finalization on.
 */
export const LIBRARY_LOCK = 32;
/** A spinlock that protects the list of windows at FIRST_WINDOW, and WINDOW_DIRECTORY_USERS. */
export const WINDOWS_LOCK = 64;
export const FIRST_WINDOW = 65;
/** The serial number of the next window on a single-rank communicator. */
export const SINGLE_RANK_WINDOW_SERIAL = 66;
export const WINDOW_DIRECTORY_USERS = 67;
/** The number of communicators that are dedicated to persistent collectives. */
export const PERSISTENT_COMMUNICATOR_COUNT = 68;
/** The number of idle worker threads that have pending requests. */
export const IDLE_THREADS_WITH_REQUESTS = 69;
/** 1 once the rank has begun finalization. */
export const FINALIZING = 70;
/** The number of worker threads that are running an invocation. */
export const RUNNING_THREADS = 71;
// The shared state of the two predefined contexts.
export const WORLD_STATE = 96;
export const SELF_STATE = 128;
export const PROCESS_STATE_WORDS = 160;
