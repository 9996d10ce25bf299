// The exports of the `mpi4ts` package. The values come from this thread's single instance of the library (library.ts).
/// <reference lib="esnext.disposable" preserve="true" />

import { createRequire } from "node:module";
import type { Comm } from "../api/comm/comm.ts";
import type { Completion, Persistent, Request } from "../api/requests/types.ts";
import type { ArrayType, Numbers } from "../core/element-types.ts";
import type { MpiError as MpiErrorClass } from "../core/errors.ts";
import type { Layout as LayoutClass } from "../core/layout.ts";
import type { UserOp } from "../core/ops.ts";
import { VERSION } from "../core/version.ts";
import type { JobOptions, LaunchOptions, Pool } from "../runtime/node/options.ts";

import type { Library } from "./library.ts";

export type { Blocks, Spread } from "../api/collectives/arguments.ts";
export type { PlanOptions } from "../api/collectives/persistent.ts";
export type { CartesianComm, Comm } from "../api/comm/comm.ts";
export type { Group } from "../api/group.ts";
export type * from "../api/requests/types.ts";
export type { Assertion } from "../api/windows/assertions.ts";
export type { WindowOptions } from "../api/windows/create.ts";
export type { DynamicWin } from "../api/windows/dynamic-win.ts";
export type { Ranks } from "../api/windows/rank-list.ts";
export type { Win } from "../api/windows/win.ts";
export type { ArrayType, Like, Numbers, Scalar } from "../core/element-types.ts";
export type { Data, Region } from "../core/layout.ts";
export type { BuiltinOp, Op, OpFor, RmaOp, RmaOpFor, UserOp } from "../core/ops.ts";
export type { JobOptions, LaunchOptions, Pool } from "../runtime/node/options.ts";

const library: Library =
  Reflect.get(globalThis, Symbol.for("mpi4ts")) ??
  createRequire(import.meta.url)("./standalone.js").installStandaloneLibrary();
if (library.version !== VERSION) {
  throw new Error(`mpi4ts ${VERSION} (${import.meta.url}) was imported into a job that runs mpi4ts ${library.version}`);
}
const { calls } = library;

/** The communicator of all ranks (`MPI_COMM_WORLD`). In a program started with plain `node`, its size is 1. */
export const world: Comm = library.world;
/** The communicator that contains only the calling rank (`MPI_COMM_SELF`). */
export const commSelf: Comm = library.commSelf;
/** The engine that runs this job: worker threads over shared memory, or an MPI library. MPI has no counterpart. */
export const engine: "threads" | "mpi" = library.engine;
/**
 * True on a rank's main thread (`MPI_Is_thread_main`). False in code run by `thread` or `icall`, so that one module can
 * contain the code for both.
 */
export const isRankMain: boolean = library.isRankMain;
/** As the `source` of a receive or probe, matches every rank (`MPI_ANY_SOURCE`). */
export const ANY_SOURCE: number = library.ANY_SOURCE;
/** As the `tag` of a receive or probe, matches every tag (`MPI_ANY_TAG`). */
export const ANY_TAG: number = library.ANY_TAG;
/** As a source, destination or target, makes the call complete immediately with no effect (`MPI_PROC_NULL`). */
export const PROC_NULL: number = library.PROC_NULL;

/**
 * The error that calls throw on misuse and that a failed job rejects with. Its `code` corresponds to `MPI_Error_class`.
 */
export const MpiError: typeof MpiErrorClass = library.MpiError;
export type MpiError = MpiErrorClass;
/** An immutable, reusable selection of array elements: the counterpart of a derived `MPI_Datatype`. */
export const Layout: typeof LayoutClass = library.Layout;
export type Layout = LayoutClass;

/**
 * Reads a clock that the ranks on one machine share (`MPI_Wtime`). Local; never blocks.
 * @returns The time in seconds.
 */
export const now: () => number = library.now;
/**
 * Terminates all ranks of the job (`MPI_Abort`). Not collective; never returns.
 * @param exitCode The job's exit code. Default: 1.
 * @param reason Text to include in the job's error message.
 */
export const abort: (exitCode?: number, reason?: string) => never = library.abort;

/**
 * Allocates zeroed memory that other ranks can access without an intermediate copy (`MPI_Alloc_mem`). Local; never
 * blocks.
 * @param type The typed array class, such as `Float64Array`.
 * @param length The number of elements.
 * @returns An array that is valid until `free`, and is garbage collected once unreachable. Its `buffer` contains
 *   exactly its bytes, and cannot be transferred.
 */
export const alloc = calls.alloc as <A extends Numbers>(type: ArrayType<A>, length: number) => A;
/**
 * Frees an array from `alloc` (`MPI_Free_mem`), and empties this thread's views of it. Passing the array or such a view
 * to any later call throws ERR_BUFFER. Local; on the mpi engine, may block until this rank's RMA operations are
 * complete at the origin.
 * @param array A complete array from `alloc`. If a window, a pending request or an unflushed RMA operation uses its
 *   memory, the call throws ERR_BUFFER and changes nothing.
 */
export const free: (array: Numbers) => void = calls.free;

/**
 * Defines a reduction operation for collectives (`MPI_Op_create`). Local; never blocks.
 * @param combine An associative function that sets `right` to `left` ∘ `right`, where `left` comes from the lower
 *   ranks. Both arrays contain complete records.
 * @param options `commutative` declares that the operands may be reordered (default: false). `width` is the number of
 *   elements per record (default: 1).
 * @returns A value for the `op` parameter of a collective.
 */
export const defineOp: <A extends Numbers>(
  combine: (left: A, right: A) => void,
  options?: { commutative?: boolean; width?: number },
) => UserOp = library.defineOp;

/**
 * Starts persistent requests in array order (`MPI_Startall`). Local; never blocks.
 * @param requests Inactive persistent requests.
 */
export const startAll: (requests: readonly Persistent<unknown>[]) => void = calls.startAll;
/**
 * Waits for all requests (`MPI_Waitall`), and then throws the first error if any failed. Not collective; blocks.
 * @param requests The requests to wait for.
 */
export const waitAll: (requests: readonly Completion<unknown>[]) => void = calls.waitAll;
/**
 * Waits for one request that no wait has reported yet (`MPI_Waitany`), and throws its error if it failed. Not
 * collective; blocks.
 * @param requests The requests to wait for.
 * @returns The index of a completed request, not necessarily the lowest, or -1 if all have been reported.
 */
export const waitAny: (requests: readonly Completion<unknown>[]) => number = calls.waitAny;
/**
 * Waits for at least one request that no wait has reported yet (`MPI_Waitsome`). If a completed request failed, throws
 * its error and leaves the others unreported. Not collective; blocks.
 * @param requests The requests to wait for.
 * @returns The indices of the newly completed requests; empty if all have been reported.
 */
export const waitSome: (requests: readonly Completion<unknown>[]) => number[] = calls.waitSome;
/**
 * Makes progress and tests requests for completion (`MPI_Testall`). Local; never blocks.
 * @param requests The requests to test.
 * @returns Whether all are complete.
 */
export const testAll: (requests: readonly Completion<unknown>[]) => boolean = calls.testAll;
/**
 * Combines persistent requests into one that starts and completes them all. MPI has no counterpart; it replaces
 * `MPI_Startall` and `MPI_Waitall`. Local; never blocks.
 * @param requests Distinct persistent requests.
 * @returns An inactive persistent request. Freeing it does not free `requests`.
 */
export const bundle: (requests: readonly Persistent<unknown>[]) => Persistent = calls.bundle;

/**
 * Calls a module's default export on another thread of this rank, where `world` is this rank's. Threads are reused. MPI
 * has no counterpart; the threads may make calls as under `MPI_THREAD_MULTIPLE`. Local; does not wait for the function.
 * @param module The module's URL, or its path relative to the working directory.
 * @param arg The function's argument. Communicators, windows, shared arrays, and persistent requests over shared
 *   arrays and built-in ops, at any depth, arrive as usable handles; other values are copied. A value that cannot be
 *   copied causes ERR_ARG, with its property path.
 * @returns A request for the function's result.
 */
export const thread = calls.thread as <R = unknown>(module: string | URL, arg?: unknown) => Request<R>;

/**
 * Runs a module as a new job of thread ranks, and calls its default export, if any, on each rank. MPI has no such
 * function; it corresponds to `mpiexec`. Local; does not wait for the job.
 * @param module The module's URL, or its path relative to the working directory.
 * @param options The job's options, and the function's argument `arg`. Arrays in `arg` that are in shared memory stay
 *   shared; the rest of `arg` is copied.
 * @returns Copies of the results, in rank order, once the ranks' output has been written. If a rank fails, the promise
 *   rejects with the first error. The caller's process keeps running, unless V8 aborts it because one allocation far
 *   exceeds a rank's JavaScript heap limit.
 */
export function launch<R = unknown>(module: string | URL, options?: LaunchOptions): Promise<R[]> {
  return library.loadHost().launch(module, options) as Promise<R[]>;
}

/**
 * Creates a set of thread ranks that runs a module for each submitted job, as `launch` does. The ranks start with the
 * first job and are reused. MPI has no counterpart. Local; never blocks.
 * @param module The module's URL, or its path relative to the working directory.
 * @param options The number of ranks and the checking and tracing options, for all jobs.
 * @returns The pool.
 */
export function pool<R = unknown>(module: string | URL, options?: JobOptions): Pool<R> {
  return library.loadHost().pool(module, options) as Pool<R>;
}
