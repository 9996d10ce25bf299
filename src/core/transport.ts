// The point-to-point interfaces that an engine implements.

import type { ElementType, Numbers } from "./element-types.ts";
import type { Failure } from "./errors.ts";
import type { Data } from "./layout.ts";
import type { Operation } from "./operation.ts";

/** The status of a matched message. `source` is a rank of the context, and `count` is in elements. */
export interface Envelope {
  readonly source: number;
  readonly tag: number;
  readonly count: number;
}

export interface ReceiveOperation extends Operation, Envelope {
  /** The buffer that holds the message. After `irecvAnyLength` it may be a new array. */
  readonly data: Data;
}

/**
 * A matching space: a send matches only receives on the same transport, in MPI's non-overtaking order.
 *
 * `offset` and `count` are in elements, and for a region they count the elements that its layout selects. `dest` and
 * `source` are ranks of the context; `source` may be ANY_SOURCE, and a receive's `tag` ANY_TAG.
 */
export interface Transport {
  /** MPI_Isend of `count` elements of `data`, starting at `offset`. */
  isend(type: ElementType, data: Data, offset: number, count: number, dest: number, tag: number): Operation;
  /** MPI_Irecv of at most `count` elements into `data`, starting at `offset`. */
  irecv(type: ElementType, data: Data, offset: number, count: number, source: number, tag: number): ReceiveOperation;
}

/** The transport of one collective call. */
export interface CollectiveTransport extends Transport {
  /** Returns ERR_MISMATCH if a message with `tag` has arrived from a different collective call. */
  findCallMismatch(tag: number): Failure | undefined;
  /**
   * A fast path for `irecv`: receives a message of exactly `count` elements if it has already arrived or, with
   * `maySpin`, arrives within about a microsecond. Returns false, having received nothing, in any other case.
   */
  tryRecv(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    source: number,
    tag: number,
    maySpin: boolean,
  ): boolean;
}

/** The transport of the program's own messages. Calls without an `offset` start at the first element of `data`. */
export interface PointToPoint extends Transport {
  /** `isBlocking` means that the caller waits for the send before it returns to the program. */
  isend(
    type: ElementType,
    data: Data,
    offset: number,
    count: number,
    dest: number,
    tag: number,
    isBlocking?: boolean,
  ): Operation;
  /** MPI_Send: blocks until `data` may be reused. */
  send(type: ElementType, data: Data, count: number, dest: number, tag: number): void;
  /** MPI_Issend: completes only after the matching receive has started. `isBlocking` is as for `isend`. */
  issend(type: ElementType, data: Data, count: number, dest: number, tag: number, isBlocking?: boolean): Operation;
  /** MPI_Recv: blocks, and returns the completed operation. */
  recv(type: ElementType, data: Data, count: number, source: number, tag: number): ReceiveOperation;
  /** Receives into `initialBuffer`, or into a new array of the message's length if the message is longer. */
  irecvAnyLength(type: ElementType, initialBuffer: Numbers, source: number, tag: number): ReceiveOperation;
  /** MPI_Iprobe. `type` is the expected element type, for an engine whose messages do not record theirs. */
  iprobe(source: number, tag: number, type?: ElementType): Envelope | undefined;
  /** MPI_Probe: the blocking form of `iprobe`. */
  probe(source: number, tag: number, type?: ElementType): Envelope;
}
