// Handles memory events and reports conflicts. The request and window analyzers also read the current event from here.

import { BUFFER_READ, BUFFER_WRITE, FREED, GET, type MemoryEvents, STORE } from "../events.ts";
import { Access } from "./access.ts";
import { createDiagnostic, type Diagnostic, describeThread, formatEvent, formatOperation } from "./diagnostic.ts";
import type { ThreadState } from "./happens-before.ts";
import { type Conflict, ShadowMemory } from "./shadow-memory.ts";

/** An access whose ranges are being logged. Index i of a range is the address `baseAddress + i * bytesPerIndex`. */
interface OpenAccess {
  readonly access: Access;
  readonly bufferId: number;
  readonly baseAddress: number;
  readonly bytesPerIndex: number;
}

export interface WindowElement {
  /** The world rank that exposes the element. */
  readonly rank: number;
  readonly index: number;
}

export class MemoryAnalyzer implements MemoryEvents {
  /** The thread that logged the event being analyzed. */
  currentThread!: ThreadState;
  /** The position in the log of the event being analyzed. */
  sequenceNumber = 0;
  readonly shadowMemory = new ShadowMemory();
  /** Set by the window analyzer. Returns undefined if the address is in no window. */
  findWindowElement: (bufferId: number, address: number) => WindowElement | undefined = () => undefined;
  /** By thread id. */
  private readonly openAccesses: (OpenAccess | undefined)[] = [];

  /** Attributes the current thread's next `addAccessRange` events to `access`, or ignores them if it is undefined. */
  beginAccess(access: Access | undefined, bufferId: number, baseAddress = 0, bytesPerIndex = 1): void {
    this.openAccesses[this.currentThread.id] = access && { access, bufferId, baseAddress, bytesPerIndex };
  }

  addAccessRange(start: number, end: number): void {
    const openAccess = this.openAccesses[this.currentThread.id];
    if (openAccess === undefined) return;
    const { access, bufferId, baseAddress, bytesPerIndex } = openAccess;
    this.shadowMemory.addAccess(
      access,
      bufferId,
      baseAddress + start * bytesPerIndex,
      baseAddress + end * bytesPerIndex,
    );
    this.endAccessBatch();
  }

  recordAccess(accessType: number, bufferId: number, start: number, end: number): void {
    this.shadowMemory.addAccess(new Access(this.currentThread, accessType, this.sequenceNumber), bufferId, start, end);
  }

  endAccessBatch(): void {
    const conflict = this.shadowMemory.findConflict();
    if (conflict) throw diagnoseConflict(conflict, this.findWindowElement(conflict.bufferId, conflict.address));
  }

  allocate(bufferId: number, start: number, end: number): void {
    this.shadowMemory.resetRange(bufferId, start, end);
  }

  /** Memory may be freed or detached only after every operation on it is complete, which is also the rule for a store. */
  checkNoPendingAccess(bufferId: number, start: number, end: number): void {
    this.recordAccess(STORE, bufferId, start, end);
    this.endAccessBatch();
  }

  free(bufferId: number, start: number, end: number): void {
    this.checkNoPendingAccess(bufferId, start, end);
    this.shadowMemory.resetRange(bufferId, start, end, new Access(this.currentThread, FREED, this.sequenceNumber));
  }
}

function diagnoseConflict({ earlier, later }: Conflict, element: WindowElement | undefined): Diagnostic {
  if (earlier.accessType === FREED)
    return createDiagnostic("ERR_BUFFER")`${later} uses memory that was freed by ${earlier}`;
  const createConflictError = createDiagnostic("ERR_RMA_CONFLICT");
  const rankLabel = earlier.accessType >= GET || later.accessType >= GET ? "target rank" : "window of rank";
  const location = element ? [`${rankLabel} ${element.rank}, index ${element.index}`] : [];
  if (earlier.sequenceNumber === later.sequenceNumber)
    return createConflictError`${later} has an origin buffer that overlaps its target range${element ? ` (${location})` : ""}`;

  const { rank } = earlier.thread;
  const threadDetails = describeThread(earlier, later);
  const issuer =
    earlier.accessType >= GET
      ? [`origin rank ${rank}`, ...(rank === later.thread.rank ? threadDetails : [])]
      : threadDetails;
  const earlierEvent = formatEvent(earlier, [...issuer, ...location]);
  if (earlier.accessType === BUFFER_READ || earlier.accessType === BUFFER_WRITE) {
    const verb = earlier.accessType === BUFFER_WRITE ? "write" : "read";
    return createConflictError`${later} conflicts with ${earlierEvent}: the ${formatOperation(earlier)} may ${verb} its buffer until it is complete`;
  }
  return earlier.completions
    ? createConflictError`${later} conflicts with ${earlierEvent}: no synchronization orders the ${formatOperation(earlier)}'s completion before this ${formatOperation(later)}`
    : createConflictError`${later} conflicts with ${earlierEvent}: no synchronization orders the two accesses`;
}
