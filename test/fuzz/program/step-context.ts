// The state of one step of a random program on one rank: its communicator, random generators and buffers.
import { testAll, waitAll, waitAny, waitSome, world } from "mpi4ts";
import { assertFails, createErrorValidator } from "../../support/assertions.ts";
import { createPattern, range, THRESHOLD_BYTES } from "../../support/data.ts";
import { MEMORY_TYPES } from "../../support/guarded-buffer.ts";
import { Random } from "../../support/random.ts";
import { sleepSeconds } from "../../support/sequencing.ts";
import { createRandomShape } from "../../support/shapes.ts";
import { catchBufferError, InvalidatableBuffer, writeStaleViews } from "../invalidatable-buffer.ts";
import { PendingOperations } from "./pending-operations.ts";

/** By `step.scale`: how many of `THRESHOLDS` a length may be drawn from (up to 64 B, 1 KiB, 32 KiB and 512 KiB). */
const THRESHOLD_COUNT_BY_SCALE = [2, 6, 11, 15];
const MAX_ROUNDS_BY_SCALE = [1, 3, 8, 16];
const TAGS_PER_STEP = 4;
/** From this length, a buffer is never a region (slow to model) or a SharedArrayBuffer (garbage-collected late). */
const MAX_SHORT_LENGTH = 3000;

const COMPLETION_METHODS = [
  (requests) => waitAll(requests),
  (requests) => requests.toReversed().map((request) => request.wait()),
  (requests) => Promise.all(requests),
  (requests) => {
    while (waitAny(requests) >= 0);
  },
  (requests) => {
    while (waitSome(requests).length > 0);
  },
  (requests) => {
    while (!testAll(requests));
  },
];

async function catchAsyncBufferError(call) {
  try {
    await call();
    return undefined;
  } catch (error) {
    createErrorValidator("ERR_BUFFER")(error);
    return error;
  }
}

/** `commonRandom` yields the same sequence on every rank, and `localRandom` a different sequence on each. */
export class StepContext {
  comm;
  rank;
  size;
  ranks;
  programNumber;
  step;
  commonRandom;
  localRandom;
  pendingOperations;
  /** Whether this step frees, detaches and resizes buffers that are in use. The same on every rank. */
  misusesBuffers;
  #resources;
  #buffers = [];

  constructor(comm, programNumber, step, resources = undefined) {
    const { rank, size } = comm;
    Object.assign(this, { comm, rank, size, ranks: range(size), programNumber, step });
    this.commonRandom = new Random(programNumber, step.id);
    this.localRandom = new Random(programNumber, step.id, rank);
    this.misusesBuffers = this.commonRandom.isOneIn(2);
    this.pendingOperations = new PendingOperations(
      new Random("misuse", programNumber, step.id, rank),
      this.misusesBuffers,
    );
    this.#resources = resources;
  }

  get window() {
    return this.#resources.getWindow(this.step.commName);
  }

  getTag(index = 0) {
    return TAGS_PER_STEP * this.step.id + (index % TAGS_PER_STEP);
  }

  drawRounds() {
    return range(1 + this.commonRandom.nextInt(MAX_ROUNDS_BY_SCALE[this.step.scale]));
  }

  /** Draws an element count, usually within one element of a size at which an engine may switch protocol. */
  drawLength(type, partCount = 1) {
    const random = this.commonRandom;
    const threshold =
      THRESHOLD_BYTES[random.nextInt(THRESHOLD_COUNT_BY_SCALE[this.step.scale])] / type.BYTES_PER_ELEMENT;
    return Math.floor((random.isOneIn(4) ? random.nextInt(threshold) : threshold - 1 + random.nextInt(3)) / partCount);
  }

  /** Draws `{ from, to }` rank pairs, in the same order on every rank. A sparse graph lets some ranks run far ahead. */
  drawEdges() {
    const inverseDensity = 1 + this.commonRandom.nextInt(this.size + 1);
    const pairs = this.ranks.flatMap((from) => this.ranks.map((to) => ({ from, to })));
    return this.commonRandom.shuffle(pairs.filter(() => this.commonRandom.isOneIn(inverseDensity)));
  }

  createValues(type, length, ...seedParts) {
    return createPattern(type, length, this.programNumber, this.step.id, ...seedParts);
  }

  /** Creates a buffer in a random type of memory. It is compared with its expected contents when the step ends. */
  createArray(
    type,
    length,
    { shape = undefined, memories = this.misusesBuffers ? [...MEMORY_TYPES, "resizable"] : MEMORY_TYPES } = {},
  ) {
    const memory = this.localRandom.pick(memories.filter((type) => type !== "shared" || length < MAX_SHORT_LENGTH));
    const options = { memory, margin: this.localRandom.pick([0, 0, 1, 3]), shape };
    // The buffer is likely to reuse the memory of a freed array of the same size.
    if (memory === "alloc" && this.localRandom.isOneIn(8)) new InvalidatableBuffer(type, length, options).release();
    const buffer = new InvalidatableBuffer(type, length, options);
    this.#buffers.push(buffer);
    return buffer;
  }

  /** Returns the object that `createCall` returns, with the `buffers` that it created. */
  collectBuffers(createCall) {
    const firstIndex = this.#buffers.length;
    return { ...createCall(), buffers: this.#buffers.slice(firstIndex) };
  }

  createArrayOrRegion(type, length) {
    const isNoncontiguous = length < MAX_SHORT_LENGTH && this.localRandom.isOneIn(4);
    return this.createArray(type, length, {
      shape: isNoncontiguous ? createRandomShape(this.localRandom, length) : undefined,
    });
  }

  /** Sleeps for up to 1 ms, with probability 1 / `oneIn`. */
  delayRandomly(oneIn = 6) {
    if (this.localRandom.isOneIn(oneIn)) sleepSeconds(this.localRandom.nextInt(1000) / 1e6);
  }

  async waitForRequests(requests) {
    await this.localRandom.pick(COMPLETION_METHODS)(requests);
    for (const request of requests) request.wait();
  }

  /** Returns the result of each request, or undefined for one that failed because a buffer was invalidated. */
  async completeRequests(requests) {
    this.pendingOperations.misuseBuffers();
    const firstError = await catchAsyncBufferError(() => this.waitForRequests(requests));
    const results = [];
    const errors = requests.map((request, i) => catchBufferError(() => (results[i] = request.wait())));
    if (firstError && !errors.some(Boolean)) throw firstError;
    for (const [i, request] of requests.entries()) this.pendingOperations.remove(request, errors[i]);
    return results;
  }

  /** Makes `calls`, which together complete the pending RMA operations. Any of them may report an invalidated buffer. */
  async completeRmaOperations(...calls) {
    this.pendingOperations.misuseBuffers();
    const errors = [];
    for (const call of calls) errors.push(await catchAsyncBufferError(call));
    this.pendingOperations.remove(this.window, errors.find(Boolean));
  }

  /** An inactive request does not prevent freeing its `buffers`, and cannot be started without them. */
  freePersistentRequest(handle, buffers) {
    if (this.misusesBuffers) for (const buffer of buffers) buffer.verify().release();
    if (buffers.some(({ isTruncated }) => isTruncated)) assertFails("ERR_BUFFER", () => handle.start());
    handle.free();
  }

  verifyBuffers() {
    writeStaleViews();
    for (const buffer of this.#buffers) buffer.verify();
  }

  /** Frees most `alloc` arrays, and leaves the others to the garbage collector. */
  releaseBuffers() {
    this.verifyBuffers();
    for (const buffer of this.#buffers.splice(0)) if (!this.localRandom.isOneIn(8)) buffer.release();
  }

  async runWithStepLabel(action) {
    try {
      return await action();
    } catch (error) {
      console.error(`rank ${world.rank} failed in step ${this.step.id}, ${this.step.type}`);
      throw error;
    }
  }
}
