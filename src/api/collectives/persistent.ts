// Persistent collective requests. Each has its own context and tag.

import type { Collective } from "../../core/collective.ts";
import type { Context, ContextDescriptor } from "../../core/context.ts";
import { engine } from "../../core/engine.ts";
import { createErrorFromFailure, throwMpiError } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import type { Operation } from "../../core/operation.ts";
import { NotTransferableError } from "../../core/serialization.ts";
import type { CommBase } from "../comm/comm-base.ts";
import { checkSharedBuffers, PersistentRequest, type StartCall } from "../requests/persistent.ts";
import { NO_RESULT } from "../requests/request.ts";
import type { HandleArguments, SharedState } from "../shared-state.ts";
import { type CheckedArguments, type CollectiveSignature, checkArguments } from "./arguments.ts";
import { areBuffersIntact } from "./schedule-cache.ts";

/** The options of a persistent collective: the counterpart of the `MPI_Info` of `MPI_Allreduce_init` and the others. */
export interface PlanOptions {
  /**
   * Declares that this rank will only call `run` on the request. If all ranks declare it, a blocking algorithm may be
   * used and `start` throws ERR_REQUEST. Otherwise it has no effect.
   */
  readonly blocking?: boolean;
}

export interface CollectiveInitArguments {
  readonly comm: CommBase;
  readonly signature: CollectiveSignature;
  readonly send: unknown;
  readonly recv: unknown;
  readonly op: unknown;
  readonly root: number;
}

/** The parameters that all ranks agree on when they create the request. */
export interface SharedParameters {
  /** Every activation uses this tag, so that requests can be started in any order and on any thread. */
  readonly tag: number;
  readonly blocking: boolean;
  /** The request's own context. */
  readonly context: ContextDescriptor;
}

export function checkInitArguments({
  comm,
  signature,
  send,
  recv,
  op,
  root,
}: CollectiveInitArguments): CheckedArguments {
  return checkArguments(comm, `${signature.name}Init`, signature, "persistent", send, recv, op, root);
}

export class PersistentCollective extends PersistentRequest<void> {
  private readonly collective: Collective;
  private readonly requestContext: Context;
  private readonly initArguments: CollectiveInitArguments;
  private readonly checked: CheckedArguments;
  private readonly sharedParameters: SharedParameters;

  constructor(
    initArguments: CollectiveInitArguments,
    checked: CheckedArguments,
    sharedParameters: SharedParameters,
    state?: SharedState,
  ) {
    super(`${initArguments.signature.name}Init`, NO_RESULT, state);
    this.initArguments = initArguments;
    this.checked = checked;
    this.sharedParameters = sharedParameters;
    this.requestContext = engine.deserializeContext(sharedParameters.context);
    this.collective = this.requestContext.createCollective(checked.spec);
  }

  getBuffers(): readonly Data[] {
    return this.checked.buffers;
  }

  checkBuffers(): void {
    if (!areBuffersIntact(this.call, this.checked))
      throwMpiError("ERR_BUFFER", `${this.call}: a buffer has been resized since the request was created`);
  }

  override checkStartable(call: StartCall): void {
    if (this.sharedParameters.blocking && call !== "run") {
      throwMpiError(
        "ERR_REQUEST",
        `${call}: all ranks created the request from ${this.call} with blocking: true; use run instead`,
      );
    }
    super.checkStartable(call);
  }

  protected startOperation(): Operation {
    return this.collective.start(this.checked.buffers, this.sharedParameters.tag);
  }

  override run(): void {
    this.activate("run");
    const failure = this.collective.run(this.checked.buffers, this.sharedParameters.tag);
    this.deactivate();
    if (failure !== undefined) throw createErrorFromFailure(this.call, failure);
  }

  override free(): void {
    super.free();
    this.requestContext.free();
  }

  protected getHandleArguments(): HandleArguments {
    checkSharedBuffers(this.checked.buffers);
    if (typeof this.initArguments.op === "object")
      throw new NotTransferableError("a persistent request with an op from defineOp");
    return {
      handleType: "collective",
      factoryArgument: { initArguments: this.initArguments, sharedParameters: this.sharedParameters },
    };
  }
}
