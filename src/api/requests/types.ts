// The public types of requests and their results.

/** The envelope and length of a matched message (`MPI_Status`). */
export interface Status {
  /** The sender's rank in the communicator (`MPI_SOURCE`), or `PROC_NULL` if there was no message. */
  readonly source: number;
  /** The message's tag (`MPI_TAG`), or `ANY_TAG` if there was no message. */
  readonly tag: number;
  /** The number of elements in the message (`MPI_Get_count`). */
  readonly count: number;
}

/** A received object or newly allocated array, with its envelope. MPI has no counterpart. */
export interface Received<T> {
  /** The object or array. */
  readonly value: T;
  /** The sender's rank in the communicator (`MPI_SOURCE`). */
  readonly source: number;
  /** The message's tag (`MPI_TAG`). */
  readonly tag: number;
}

/**
 * What `waitAll`, `waitAny`, `waitSome` and `testAll` accept: a request, a persistent request, or any other object with
 * these two methods. MPI's closest counterpart of the last is a generalized request.
 */
export interface Completion<T = void> {
  /**
   * Waits for the operation (`MPI_Wait`), and throws its error if it failed. Not collective; blocks the calling thread
   * until the operation is complete.
   * @returns The operation's result, such as the status of a receive.
   */
  wait(): T;
  /**
   * Makes progress and tests for completion (`MPI_Test`). Local; never blocks.
   * @returns Whether the operation is complete. If so, `wait` returns its result or throws its error immediately.
   */
  test(): boolean;
}

/**
 * A nonblocking operation (`MPI_Request`). It may be waited for more than once, and needs no freeing. Unlike `wait`,
 * `await` leaves the thread's event loop running.
 */
export interface Request<T = void> extends Completion<T>, Pick<Promise<T>, "then" | "catch" | "finally"> {
  /**
   * Cancels a receive that has not matched a message (`MPI_Cancel` and `MPI_Test_cancelled`). Other operations cannot
   * be canceled. Local; never blocks.
   * @returns Whether the receive was canceled. If so, its status is that of a receive from `PROC_NULL`.
   */
  cancel(): boolean;
}

/**
 * A persistent request (`MPI_Request`): an operation that is set up once and started many times. Waiting for an
 * inactive one returns immediately. It is not a thenable, so that an async function can return it.
 */
export interface Persistent<T = void> extends Completion<T>, Disposable {
  /**
   * Starts the operation on the current contents of its buffers (`MPI_Start`). This request must be inactive. Ranks may
   * start their persistent collectives in different orders. Local; never blocks.
   * @returns An awaitable request that represents this activation until the next `start`.
   */
  start(): Request<T>;
  /**
   * Starts the operation and waits for it (`MPI_Start` and `MPI_Wait`). Collective if the operation is; blocks. In one
   * execution of a collective, some ranks may call `run` while others call `start` and `wait`.
   * @returns The operation's result, such as the status of a receive.
   */
  run(): T;
  /** Frees this request, which must be inactive (`MPI_Request_free`). Local; never blocks. */
  free(): void;
}

/** A persistent send whose partitions are transferred as they become ready (the request of `MPI_Psend_init`). */
export interface PartitionedSend extends Persistent {
  /**
   * Marks a partition of the active send as ready for transfer (`MPI_Pready`). Any thread that has this request may
   * call it, once per partition and activation. Local; never blocks.
   * @param partition The index of the partition, from 0.
   */
  ready(partition: number): void;
}

/** A persistent receive whose partitions can be read as they arrive (the request of `MPI_Precv_init`). */
export interface PartitionedRecv extends Persistent<Status> {
  /**
   * Tests one partition of the active receive (`MPI_Parrived`). Local; never blocks.
   * @param partition The index of the partition, from 0.
   * @returns Whether the partition is in the receive buffer. True if the request is inactive.
   */
  arrived(partition: number): boolean;
}
