// The properties of every public call. Each table is keyed by the method names of an API type, so a new method is a
// compile error until it is listed here.

import type { CartesianComm } from "../../api/comm/comm.ts";
import type { CommBase } from "../../api/comm/comm-base.ts";
import type { RankApi } from "../../api/rank-api.ts";
import type { PartitionedRecv, PartitionedSend, Request } from "../../api/requests/types.ts";
import type { DynamicWin } from "../../api/windows/dynamic-win.ts";

export interface CallProperties {
  /** The call can wait for another rank or thread. */
  readonly blocks: boolean;
  /** The call's operations complete with the request that it returns, instead of on return. */
  readonly returnsRequest: boolean;
  /** The call returns a lock or a window, whose disposal can block. */
  readonly returnsDisposable: boolean;
  /** The first argument is a notification counter that the call decrements. */
  readonly consumesNotifications: boolean;
}

export const LOCAL = {
  blocks: false,
  returnsRequest: false,
  returnsDisposable: false,
  consumesNotifications: false,
} as const;
const BLOCKING = { ...LOCAL, blocks: true } as const;
const NONBLOCKING = { ...LOCAL, returnsRequest: true } as const;
const ACQUIRING = { ...BLOCKING, returnsDisposable: true } as const;
/** For a call that neither communicates nor synchronizes. */
const UNTRACED = null;

type AnyFunction = (...args: never[]) => unknown;
type MethodName<T> = { [K in keyof T & string]: T[K] extends AnyFunction ? K : never }[keyof T & string];

/** A method that is declared to return a request must have `returnsRequest`. `Internal` names the `@internal` methods. */
type CallTable<T, Internal = never> = {
  readonly [K in Exclude<MethodName<T>, Internal>]: ReturnType<Extract<T[K], AnyFunction>> extends Request<unknown>
    ? CallProperties & { readonly returnsRequest: true }
    : CallProperties | typeof UNTRACED;
};

// biome-ignore format: a table
const COMM_CALLS: CallTable<CartesianComm, keyof CommBase | "splitContext"> = {
  send: BLOCKING, isend: NONBLOCKING, sendInit: LOCAL, psendInit: LOCAL,
  ssend: BLOCKING, issend: NONBLOCKING,
  recv: BLOCKING, irecv: NONBLOCKING, recvInit: LOCAL, precvInit: LOCAL,
  sendrecv: BLOCKING, recvArray: BLOCKING, probe: BLOCKING, iprobe: LOCAL,
  sendObject: BLOCKING, isendObject: NONBLOCKING, recvObject: BLOCKING, irecvObject: NONBLOCKING,

  barrier: BLOCKING, ibarrier: NONBLOCKING, barrierInit: BLOCKING,
  bcast: BLOCKING, ibcast: NONBLOCKING, bcastInit: BLOCKING,
  reduce: BLOCKING, ireduce: NONBLOCKING, reduceInit: BLOCKING,
  allreduce: BLOCKING, iallreduce: NONBLOCKING, allreduceInit: BLOCKING,
  reduceScatter: BLOCKING, ireduceScatter: NONBLOCKING, reduceScatterInit: BLOCKING,
  scan: BLOCKING, iscan: NONBLOCKING, scanInit: BLOCKING,
  exscan: BLOCKING, iexscan: NONBLOCKING, exscanInit: BLOCKING,
  gather: BLOCKING, igather: NONBLOCKING, gatherInit: BLOCKING,
  scatter: BLOCKING, iscatter: NONBLOCKING, scatterInit: BLOCKING,
  allgather: BLOCKING, iallgather: NONBLOCKING, allgatherInit: BLOCKING,
  alltoall: BLOCKING, ialltoall: NONBLOCKING, alltoallInit: BLOCKING,
  neighborAllgather: BLOCKING, ineighborAllgather: NONBLOCKING, neighborAllgatherInit: BLOCKING,
  neighborAlltoall: BLOCKING, ineighborAlltoall: NONBLOCKING, neighborAlltoallInit: BLOCKING,
  bcastObject: BLOCKING, ibcastObject: NONBLOCKING,
  gatherObject: BLOCKING, scatterObject: BLOCKING, allgatherObject: BLOCKING, alltoallObject: BLOCKING,

  dup: LOCAL, dupLocal: LOCAL, free: LOCAL, icall: NONBLOCKING,
  split: BLOCKING, splitShared: BLOCKING, create: BLOCKING, cartesian: BLOCKING, graph: BLOCKING, sub: BLOCKING,
  coordsOf: UNTRACED, rankAt: UNTRACED, shift: UNTRACED,
  allocateWindow: ACQUIRING, allocateSharedWindow: ACQUIRING, createWindow: ACQUIRING, createDynamicWindow: ACQUIRING,
};

// biome-ignore format: a table
const WINDOW_CALLS: CallTable<DynamicWin<Float64Array>, "markShared" | "unlockIfHeld" | "describeOpenState"> = {
  put: LOCAL, get: LOCAL, accumulate: LOCAL, getAccumulate: LOCAL,
  rput: NONBLOCKING, rget: NONBLOCKING, raccumulate: NONBLOCKING, rgetAccumulate: NONBLOCKING,
  fetchAndOp: BLOCKING, compareAndSwap: BLOCKING,
  lock: ACQUIRING, lockAll: ACQUIRING, unlock: BLOCKING, unlockAll: BLOCKING,
  flush: BLOCKING, flushLocal: BLOCKING, iflush: NONBLOCKING, sync: LOCAL,
  fence: BLOCKING, post: LOCAL, start: LOCAL, complete: BLOCKING, wait: BLOCKING, test: LOCAL,
  putNotify: LOCAL, getNotify: LOCAL, accumulateNotify: LOCAL, notify: LOCAL,
  waitNotify: { ...BLOCKING, consumesNotifications: true },
  testNotify: { ...LOCAL, consumesNotifications: true },
  iwaitNotify: { ...NONBLOCKING, consumesNotifications: true },
  attach: LOCAL, detach: LOCAL, shared: UNTRACED, free: BLOCKING,
};

/** An `await` is reported by the `RequestObserver`, not by `then`, `catch` and `finally`. */
const REQUEST_CALLS: CallTable<Request, keyof Promise<void>> = { wait: BLOCKING, test: LOCAL, cancel: LOCAL };

// biome-ignore format: a table
const PERSISTENT_CALLS: CallTable<PartitionedSend & PartitionedRecv> = {
  start: NONBLOCKING, run: BLOCKING, wait: BLOCKING, test: LOCAL, free: LOCAL, ready: LOCAL, arrived: LOCAL,
};

// biome-ignore format: a table
export const FUNCTION_CALLS: CallTable<RankApi["calls"]> = {
  alloc: LOCAL, free: LOCAL, thread: NONBLOCKING, bundle: UNTRACED, startAll: LOCAL,
  waitAll: BLOCKING, waitAny: BLOCKING, waitSome: BLOCKING, testAll: LOCAL,
};

/** Keyed like `ApiInternals.classes`. */
export const METHOD_CALLS = {
  comm: COMM_CALLS,
  window: WINDOW_CALLS,
  request: REQUEST_CALLS,
  persistent: PERSISTENT_CALLS,
};

/** Trace records identify a call by its index in this list. */
export const CALL_NAMES: readonly string[] = [
  ...new Set([FUNCTION_CALLS, ...Object.values(METHOD_CALLS)].flatMap((table) => Object.keys(table))),
];
