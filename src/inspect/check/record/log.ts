// This thread's writer for the event log. Events are buffered until `commitLog`.

import { ByteRing } from "../../../core/byte-ring.ts";
import { currentCall } from "../../interceptors/calls.ts";
import { type CheckThreadData, EVENT_LENGTH, EVENT_NAMES, type Events } from "../events.ts";

/** A batch must fit in one chunk of the ring. */
const MAX_BATCH_EVENTS = 1024;
const IDS_PER_THREAD = 2 ** 40;

const batch = new Float64Array(MAX_BATCH_EVENTS * EVENT_LENGTH);
let batchLength = 0;
let ring: ByteRing;
let threadId = 0;
let lastId = 0;

export function openLog(config: CheckThreadData): void {
  ring = new ByteRing(config.log);
  threadId = config.threadId;
  lastId = (threadId + 1) * IDS_PER_THREAD;
}

/** Returns an id that is unique in the job and greater than every segment id. */
export function generateId(): number {
  return ++lastId;
}

/** Appends the buffered events to the shared log, which fixes their order relative to other threads' events. */
export function commitLog(): void {
  if (batchLength !== 0) ring.write(threadId, new Uint8Array(batch.buffer, 0, 8 * batchLength));
  batchLength = 0;
}

/** `code` is an index into EVENT_NAMES, and `a` to `f` are the event's arguments. */
export function appendEvent(code: number, site: number, a = 0, b = 0, c = 0, d = 0, e = 0, f = 0): void {
  if (batchLength === batch.length) commitLog();
  batch[batchLength] = code;
  batch[batchLength + 1] = site;
  batch[batchLength + 2] = a;
  batch[batchLength + 3] = b;
  batch[batchLength + 4] = c;
  batch[batchLength + 5] = d;
  batch[batchLength + 6] = e;
  batch[batchLength + 7] = f;
  batchLength += EVENT_LENGTH;
}

/** Each method buffers one event with the site of the program's latest call. */
export const log = Object.fromEntries(
  EVENT_NAMES.map((name, code) => [
    name,
    (a?: number, b?: number, c?: number, d?: number, e?: number, f?: number) =>
      appendEvent(code, currentCall.site, a, b, c, d, e, f),
  ]),
) as unknown as Events;
