// Handles request events, and adds the happens-before edges of messages and collectives.

import type { RequestEvents } from "../events.ts";
import { Access } from "./access.ts";
import { createDiagnostic, type Diagnostic } from "./diagnostic.ts";
import { joinClocks, type SourceEvent, type ThreadState, type VectorClock } from "./happens-before.ts";
import type { MemoryAnalyzer } from "./memory.ts";
import type { Completion } from "./pending-operations.ts";
import { QueueMap } from "./queue-map.ts";

interface PendingRequest {
  readonly startEvent: SourceEvent;
  readonly sequenceNumber: number;
  readonly completion: Completion;
  /** Called with each thread that observes the request's completion. */
  readonly completionCallbacks: ((thread: ThreadState) => void)[];
  collective: CollectiveInstance | undefined;
}

interface Message {
  readonly sendEvent: SourceEvent;
  readonly isSynchronous: boolean;
  readonly dest: number;
  readonly tag: number;
  /** The clock at which the matching receive was posted. */
  receiveClock: VectorClock | undefined;
}

/** One execution of a collective. */
interface CollectiveInstance {
  /** By rank: the clock at which that rank entered the collective. */
  readonly entryClocks: (VectorClock | undefined)[];
  missingRankCount: number;
  /** The join of `entryClocks`, once every rank has entered. */
  joinedClock: VectorClock | undefined;
}

export class RequestAnalyzer implements RequestEvents {
  private readonly memory: MemoryAnalyzer;
  private readonly pendingRequests = new Map<number, PendingRequest>();
  /** By channel. */
  private readonly unmatchedMessages = new QueueMap<Message>();
  /** The instances that some rank has not entered, oldest first. All starts of a persistent collective share a key. */
  private readonly openCollectives = new Map<number, CollectiveInstance[]>();
  private readonly releaseClocks = new Map<number, VectorClock>();
  private readonly blockedSends: { readonly rank: number; readonly dest: number; readonly tag: number }[] = [];

  constructor(memory: MemoryAnalyzer) {
    this.memory = memory;
  }

  getRequest(requestId: number): PendingRequest {
    return this.pendingRequests.get(requestId) as PendingRequest;
  }

  beginRequest(requestId: number): void {
    const { currentThread, sequenceNumber } = this.memory;
    this.pendingRequests.set(requestId, {
      startEvent: currentThread.createEvent(),
      sequenceNumber,
      completion: [],
      completionCallbacks: [],
      collective: undefined,
    });
  }

  beginBufferAccess(requestId: number, accessType: number, bufferId: number): void {
    const request = this.pendingRequests.get(requestId);
    const access =
      request &&
      new Access(this.memory.currentThread, accessType, request.sequenceNumber, [request.completion], request);
    this.memory.beginAccess(access, bufferId);
  }

  endRequest(requestId: number, hasMultipleObservers: number): void {
    const thread = this.memory.currentThread;
    const request = this.pendingRequests.get(requestId);
    if (request === undefined) return;
    for (const callback of request.completionCallbacks) callback(thread);
    if (!hasMultipleObservers || !request.completion.some((clock) => thread.hasObserved(clock)))
      request.completion.push(thread.clock);
    if (!hasMultipleObservers) this.pendingRequests.delete(requestId);
  }

  send(requestId: number, channel: number, isSynchronous: number, dest: number, tag: number): void {
    const message: Message = {
      sendEvent: this.memory.currentThread.createEvent(),
      isSynchronous: isSynchronous !== 0,
      dest,
      tag,
      receiveClock: undefined,
    };
    this.unmatchedMessages.enqueue(channel, message);
    if (isSynchronous)
      this.getRequest(requestId).completionCallbacks.push((thread) => thread.joinClock(message.receiveClock));
  }

  reportBlockedSend(dest: number, tag: number): void {
    this.blockedSends.push({ rank: this.memory.currentThread.rank, dest, tag });
  }

  matchReceive(requestId: number, channel: number): void {
    const message = this.unmatchedMessages.dequeue(channel);
    const receive = this.pendingRequests.get(requestId);
    if (message === undefined || receive === undefined) return;
    message.receiveClock = receive.startEvent.clock;
    receive.completionCallbacks.push((thread) => thread.joinClock(message.sendEvent.clock));
  }

  probe(channel: number): void {
    this.memory.currentThread.joinClock(this.unmatchedMessages.peek(channel)?.sendEvent.clock);
  }

  enterCollective(requestId: number, key: number, rank: number, size: number): void {
    const instances = this.openCollectives.getOrInsert(key, []);
    let instance = instances.find(({ entryClocks }) => entryClocks[rank] === undefined);
    if (instance === undefined) {
      instance = { entryClocks: new Array(size).fill(undefined), missingRankCount: size, joinedClock: undefined };
      instances.push(instance);
    }
    instance.entryClocks[rank] = this.memory.currentThread.clock;
    this.getRequest(requestId).collective = instance;
    if (--instance.missingRankCount !== 0) return;
    instance.joinedClock = joinClocks(instance.entryClocks);
    instances.shift();
    if (instances.length === 0) this.openCollectives.delete(key);
  }

  addCollectiveDependency(requestId: number, firstRank: number, endRank: number): void {
    const { completionCallbacks, collective } = this.getRequest(requestId);
    completionCallbacks.push((thread) => {
      const { entryClocks, joinedClock } = collective as CollectiveInstance;
      const dependsOnAllRanks = endRank - firstRank === entryClocks.length;
      thread.joinClock(dependsOnAllRanks ? joinedClock : joinClocks(entryClocks.slice(firstRank, endRank)));
    });
  }

  release(key: number): void {
    this.releaseClocks.set(key, joinClocks([this.releaseClocks.get(key), this.memory.currentThread.clock]));
  }

  acquire(key: number): void {
    this.memory.currentThread.joinClock(this.releaseClocks.get(key));
  }

  /** Diagnoses an unmatched standard-mode send in which its rank is blocked: the program may rely on buffering. */
  findSendRequiringBuffering(): Diagnostic | undefined {
    const isBlocked = ({ sendEvent, dest, tag }: Message): boolean =>
      this.blockedSends.some((send) => send.rank === sendEvent.thread.rank && send.dest === dest && send.tag === tag);
    const message = this.unmatchedMessages
      .peekAll()
      .find((candidate) => !candidate.isSynchronous && isBlocked(candidate));
    const createDeadlockError = createDiagnostic("ERR_DEADLOCK");
    return (
      message &&
      createDeadlockError`${message.sendEvent} could finish only by being buffered, which MPI does not guarantee and --check disables`
    );
  }

  /** Diagnoses an unreceived message or an incomplete request at the end of the job. */
  findIncompleteOperation(): Diagnostic | undefined {
    const [message] = this.unmatchedMessages.peekAll();
    const [request] = this.pendingRequests.values();
    const createPendingError = createDiagnostic("ERR_PENDING");
    if (message)
      return createPendingError`${message.sendEvent} (destination rank ${message.dest}, tag ${message.tag}) has no matching receive`;
    return request && createPendingError`the request of ${request.startEvent} is never waited for`;
  }
}
