// Persistent point-to-point requests, and the base class that they share with partitioned requests.

import { PROC_NULL } from "../../core/constants.ts";
import type { ElementType } from "../../core/element-types.ts";
import { throwMpiError } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import { COMPLETED_OPERATION, type Operation } from "../../core/operation.ts";
import { getDataType, getElementCount } from "../buffers.ts";
import { checkSharedBuffers, PersistentRequest } from "../requests/persistent.ts";
import { NO_RESULT, NULL_STATUS, type ResultReader, readStatus } from "../requests/request.ts";
import type { Status } from "../requests/types.ts";
import type { HandleArguments, SharedState } from "../shared-state.ts";
import type { CommBase } from "./comm-base.ts";

/** The arguments of `sendInit`, `recvInit`, `psendInit` or `precvInit`. */
export interface MessageInitArguments {
  readonly comm: CommBase;
  readonly data: Data;
  readonly peer: number;
  readonly tag: number;
}

export type Direction = "send" | "receive";

function checkCountUnchanged(call: string, type: ElementType, data: Data, count: number): void {
  const currentCount = getElementCount(call, type, data);
  if (currentCount !== count)
    throwMpiError(
      "ERR_BUFFER",
      `${call}: the buffer had ${count} elements when the request was created, but now has ${currentCount}`,
    );
}

/** `call` is also the request's key in `HANDLE_FACTORIES` (threads/handle-factories.ts). */
export abstract class PersistentMessage<
  T,
  R extends MessageInitArguments = MessageInitArguments,
> extends PersistentRequest<T> {
  protected readonly type: ElementType;
  protected readonly count: number;
  protected readonly hasPeer: boolean;
  protected readonly initArguments: R;

  constructor(
    call: string,
    direction: Direction,
    initArguments: R,
    readResult: ResultReader<T>,
    state: SharedState | undefined,
  ) {
    super(call, readResult, state, (direction === "receive" ? NULL_STATUS : undefined) as T);
    this.initArguments = initArguments;
    const { comm, data, peer, tag } = initArguments;
    this.type = getDataType(call, data);
    this.count = getElementCount(call, this.type, data);
    this.hasPeer = peer !== PROC_NULL;
    // A request from another thread was validated there, and its communicator may have been freed since.
    if (state !== undefined) return;
    if (direction === "send") comm.checkDest(call, peer, tag);
    else comm.checkSource(call, peer, tag);
    comm.context.retain();
  }

  override free(): void {
    super.free();
    this.initArguments.comm.context.release();
  }

  getBuffers(): readonly Data[] {
    return [this.initArguments.data];
  }

  checkBuffers(): void {
    checkCountUnchanged(this.call, this.type, this.initArguments.data, this.count);
  }

  protected getHandleArguments(): HandleArguments {
    checkSharedBuffers([this.initArguments.data]);
    return { handleType: this.call, factoryArgument: this.initArguments };
  }
}

export class PersistentSend extends PersistentMessage<void> {
  constructor(initArguments: MessageInitArguments, state?: SharedState) {
    super("sendInit", "send", initArguments, NO_RESULT, state);
  }

  protected startOperation(): Operation {
    const { comm, data, peer, tag } = this.initArguments;
    return this.hasPeer ? comm.transport.isend(this.type, data, 0, this.count, peer, tag) : COMPLETED_OPERATION;
  }
}

export class PersistentRecv extends PersistentMessage<Status> {
  constructor(initArguments: MessageInitArguments, state?: SharedState) {
    super("recvInit", "receive", initArguments, readStatus, state);
  }

  protected startOperation(): Operation {
    const { comm, data, peer, tag } = this.initArguments;
    return this.hasPeer ? comm.transport.irecv(this.type, data, 0, this.count, peer, tag) : COMPLETED_OPERATION;
  }
}
