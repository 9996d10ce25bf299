// Handles the creation of windows, their memory, and one-sided operations. Subclasses add the synchronization calls.

import { ATOMIC_READ, ATOMIC_WRITE, FREED, GET, hasAssertion, PUT, type WindowEvents } from "../events.ts";
import { Access } from "./access.ts";
import { createDiagnostic } from "./diagnostic.ts";
import type { MemoryAnalyzer, WindowElement } from "./memory.ts";
import type { Completion } from "./pending-operations.ts";
import type { RequestAnalyzer } from "./requests.ts";
import { type TargetOperations, WindowMember, WindowState } from "./window-state.ts";

/** The state that `beginRma` passes to the `beginOriginAccess` events of the same operation. */
interface IssuedOperation {
  readonly targetOperations: TargetOperations;
  readonly sequenceNumber: number;
  /** The flush batch, followed by the request's completion if the operation has a request. */
  readonly localCompletions: Completion[];
}

type HandledEvent =
  "createWindow" | "attach" | "detach" | "freeWindow" | "beginRma" | "beginOriginAccess" | "setRmaRequest";

export class RmaOperationAnalyzer implements Pick<WindowEvents, HandledEvent> {
  protected readonly memory: MemoryAnalyzer;
  protected readonly requests: RequestAnalyzer;
  protected readonly windows = new Map<number, WindowState>();
  /** Both by thread id. */
  private readonly lastOperations: IssuedOperation[] = [];
  private readonly nextRequestCompletions: (Completion | undefined)[] = [];

  constructor(memory: MemoryAnalyzer, requests: RequestAnalyzer) {
    this.memory = memory;
    this.requests = requests;
    memory.findWindowElement = (bufferId, address) => this.findWindowElement(bufferId, address);
  }

  protected getWindow(windowKey: number): WindowState {
    return this.windows.get(windowKey) as WindowState;
  }

  /** Returns the state of the rank that logged the current event. */
  protected getCaller(windowKey: number): WindowMember {
    return this.getWindow(windowKey).membersByWorldRank.get(this.memory.currentThread.rank) as WindowMember;
  }

  private findWindowElement(bufferId: number, address: number): WindowElement | undefined {
    for (const { membersByWorldRank, elementSize } of this.windows.values()) {
      for (const [rank, { attachments }] of membersByWorldRank) {
        const attachment = attachments.find(
          (range) => range.bufferId === bufferId && range.start <= address && address < range.end,
        );
        if (attachment) return { rank, index: Math.floor((address - attachment.start) / elementSize) };
      }
    }
    return undefined;
  }

  createWindow(windowKey: number, rank: number, size: number, elementSize: number, ownsMemory: number): void {
    const window = this.windows.getOrInsertComputed(
      windowKey,
      () => new WindowState(size, elementSize, ownsMemory !== 0),
    );
    const member = new WindowMember(rank, this.memory.currentThread.rank, this.memory.sequenceNumber);
    window.members[rank] = member;
    window.membersByWorldRank.set(member.worldRank, member);
  }

  attach(windowKey: number, index: number, bufferId: number, start: number, end: number): void {
    if (this.getWindow(windowKey).ownsMemory) this.memory.allocate(bufferId, start, end);
    const { attachments } = this.getCaller(windowKey);
    const position = attachments.findLastIndex((attachment) => attachment.index < index) + 1;
    attachments.splice(position, 0, { index, bufferId, start, end });
  }

  detach(windowKey: number, bufferId: number, start: number): void {
    const { attachments } = this.getCaller(windowKey);
    const position = attachments.findIndex(
      (attachment) => attachment.bufferId === bufferId && attachment.start === start,
    );
    if (position < 0) return;
    this.memory.checkNoPendingAccess(bufferId, start, attachments[position].end);
    attachments.splice(position, 1);
  }

  /** The window's memory is marked as freed only when every rank has called `free`. */
  freeWindow(windowKey: number): void {
    const { currentThread, sequenceNumber, shadowMemory } = this.memory;
    const window = this.getWindow(windowKey);
    const ownedRanges = window.ownsMemory ? this.getCaller(windowKey).attachments : [];
    const deallocation = new Access(currentThread, FREED, sequenceNumber);
    window.freeCallbacks.push(() => {
      for (const { bufferId, start, end } of ownedRanges) shadowMemory.resetRange(bufferId, start, end, deallocation);
    });
    if (window.freeCallbacks.length < window.size) return;
    for (const callback of window.freeCallbacks) callback();
    this.windows.delete(windowKey);
  }

  setRmaRequest(requestId: number): void {
    this.nextRequestCompletions[this.memory.currentThread.id] = this.requests.getRequest(requestId).completion;
  }

  beginRma(
    windowKey: number,
    target: number,
    accessType: number,
    index: number,
    count: number,
    isBlocking: number,
  ): void {
    const { currentThread: thread, sequenceNumber } = this.memory;
    const { members, elementSize } = this.getWindow(windowKey);
    const origin = this.getCaller(windowKey);
    const targetOperations = origin.getThreadOperations(thread, target);
    const requestCompletion = this.nextRequestCompletions[thread.id];
    this.nextRequestCompletions[thread.id] = undefined;
    let completions: Completion[] | undefined;
    if (accessType >= GET && !isBlocking) {
      const localCompletions = [targetOperations.local.addOperation(thread.clock)];
      if (requestCompletion) localCompletions.push(requestCompletion);
      this.lastOperations[thread.id] = { targetOperations, sequenceNumber, localCompletions };
      completions = [
        targetOperations.remote.addOperation(thread.clock),
        targetOperations.notified.addOperation(thread.clock),
        // A read is complete at the target as soon as it is complete at the origin.
        ...(accessType === GET || accessType === ATOMIC_READ ? localCompletions : []),
      ];
    }
    const access = new Access(thread, accessType, sequenceNumber, completions, targetOperations);
    access.isSingleElement = count === 1;
    this.checkActiveTargetAccess(windowKey, origin, members[target], access);
    const attachment = members[target].attachments.findLast((candidate) => candidate.index <= index);
    if (attachment) {
      const baseAddress = attachment.start + (index - attachment.index) * elementSize;
      this.memory.beginAccess(access, attachment.bufferId, baseAddress, elementSize);
    } else {
      this.memory.beginAccess(undefined, 0);
    }
  }

  /** Outside a lock epoch, records that `access` needs a closing fence, and checks the target's "noput" assertion. */
  private checkActiveTargetAccess(windowKey: number, origin: WindowMember, target: WindowMember, access: Access): void {
    if (access.thread.heldLocks.some((lock) => lock.windowKey === windowKey)) return;
    if (origin.accessEpoch === undefined) origin.unfencedOperation ??= access;
    const openingCall = origin.accessEpoch
      ? origin.matchedPosts.get(target.rank)
      : target.fences[origin.fenceCount % 2];
    if (
      (access.accessType === PUT || access.accessType === ATOMIC_WRITE) &&
      openingCall &&
      hasAssertion(openingCall.assertions, "noput")
    )
      throw createDiagnostic(
        "ERR_ASSERT",
      )`${openingCall.event} asserts "noput", but ${access} writes to this rank's window`;
  }

  beginOriginAccess(accessType: number, bufferId: number): void {
    const thread = this.memory.currentThread;
    const { targetOperations, sequenceNumber, localCompletions } = this.lastOperations[thread.id];
    // An operation with a request can complete before earlier operations on the same target.
    const completionGroup = localCompletions[1] ?? targetOperations;
    this.memory.beginAccess(
      new Access(thread, accessType, sequenceNumber, localCompletions, completionGroup),
      bufferId,
    );
  }
}
