// `startAll`, and bundles: persistent requests that start and complete several others.

import { formatValue, throwMpiError } from "../../core/errors.ts";
import type { Data } from "../../core/layout.ts";
import { Operation, scheduleTask, type Task } from "../../core/operation.ts";
import type { WaitReason } from "../../core/wait-reason.ts";
import type { HandleArguments, SharedState } from "../shared-state.ts";
import { PersistentRequest, type StartCall } from "./persistent.ts";
import type { Persistent } from "./types.ts";
import { waitAll } from "./wait.ts";

function checkPersistentRequests(
  call: string,
  requests: readonly Persistent<unknown>[],
): readonly PersistentRequest<unknown>[] {
  if (!Array.isArray(requests))
    throwMpiError(
      "ERR_REQUEST",
      `${call}: requests must be an array of persistent requests, but is ${formatValue(requests)}`,
    );
  for (let index = 0; index < requests.length; index++) {
    if (requests[index] instanceof PersistentRequest) continue;
    throwMpiError(
      "ERR_REQUEST",
      `${call}: requests[${index}] must be a persistent request, but is ${formatValue(requests[index])}`,
    );
  }
  return requests;
}

/** Checks every request before starting any, so that an invalid one leaves all of them inactive. */
export function startAll(requests: readonly Persistent<unknown>[]): void {
  const members = checkPersistentRequests("startAll", requests);
  for (let index = 0; index < members.length; index++) members[index].checkStartable("startAll");
  for (let index = 0; index < members.length; index++) members[index].start();
}

/** Completes when the current activation of every member of a bundle has completed. */
class BundleOperation extends Operation implements Task {
  private completedCount = 0;
  private readonly members: readonly PersistentRequest<unknown>[];

  constructor(members: readonly PersistentRequest<unknown>[]) {
    super();
    this.members = members;
  }

  restart(): void {
    this.done = false;
    this.completedCount = 0;
    if (!this.advance()) scheduleTask(this);
  }

  advance(): boolean {
    for (const { members } = this; this.completedCount < members.length; this.completedCount++) {
      if (members[this.completedCount].activation.operation?.done === false) return false;
    }
    this.complete();
    return true;
  }

  override getWaitReason(): WaitReason {
    return this.members[this.completedCount].activation.operation?.getWaitReason() ?? super.getWaitReason();
  }
}

/** Freeing a bundle does not free its members. */
export class Bundle extends PersistentRequest<void> {
  private readonly operation: BundleOperation;
  private readonly members: readonly PersistentRequest<unknown>[];

  constructor(members: readonly PersistentRequest<unknown>[], state?: SharedState) {
    super("bundle", () => waitAll(members), state);
    this.members = members;
    this.operation = new BundleOperation(members);
  }

  /** Each member tracks its own buffers. */
  getBuffers(): readonly Data[] {
    return [];
  }

  /** Each member checks its own buffers when it starts. */
  checkBuffers(): void {}

  override checkStartable(action: StartCall): void {
    super.checkStartable(action);
    for (let index = 0; index < this.members.length; index++) this.members[index].checkStartable("start");
  }

  protected startOperation(): Operation {
    for (let index = 0; index < this.members.length; index++) this.members[index].start();
    this.operation.restart();
    return this.operation;
  }

  protected getHandleArguments(): HandleArguments {
    return { handleType: "bundle", factoryArgument: this.members };
  }
}

export function bundle(requests: readonly Persistent<unknown>[]): Persistent {
  const members = [...checkPersistentRequests("bundle", requests)];
  if (new Set(members).size !== members.length)
    throwMpiError("ERR_REQUEST", "bundle: requests contains the same request twice");
  return new Bundle(members);
}
