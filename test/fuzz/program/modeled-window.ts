// A window together with a serial model of every rank's window memory. Every rank applies every operation to the model,
// and only the origin issues it. Each rank's memory is laid out so that the result does not depend on timing:
//
//   | one private slot per origin | sums, which all origins accumulate into | the locked pair | a shared counter |
import { alloc, free } from "mpi4ts";
import { assertElements, assertFails } from "../../support/assertions.ts";
import { range, toScalar } from "../../support/data.ts";
import { Random } from "../../support/random.ts";
import { createRandomShape } from "../../support/shapes.ts";
import { freeAndRetainView } from "../invalidatable-buffer.ts";

const WINDOW_FACTORIES = {
  allocated: (comm, type, length, options) => ({ win: comm.allocateWindow(type, length, options) }),
  shared: (comm, type, length, options) => ({ win: comm.allocateSharedWindow(type, length, options) }),
  overAlloc(comm, type, length, options) {
    const memory = alloc(type, length);
    return { win: comm.createWindow(memory, options), memory };
  },
  overBuffer(comm, type, length, options) {
    return { win: comm.createWindow(new type(new SharedArrayBuffer(length * type.BYTES_PER_ELEMENT)), options) };
  },
  dynamic(comm, type, length, options) {
    const [win, memory] = [comm.createDynamicWindow(type, options), alloc(type, length)];
    return { win, memory, baseIndices: comm.allgatherObject(win.attach(memory)) };
  },
};

export class ModeledWindow {
  win;
  type;
  local;
  /** The start indices of the last three areas of the layout above. */
  sumsIndex;
  pairIndex;
  counterIndex;
  /** Once another thread has the window, `free` completes RMA operations instead of rejecting their buffers. */
  isSharedWithThread = false;
  #comm;
  #slotLength;
  #baseIndices;
  #memory;
  #model;

  constructor(comm, ...seedParts) {
    const random = new Random(...seedParts);
    this.type = random.pick([Float64Array, Int32Array, BigInt64Array, Uint16Array]);
    this.#slotLength = random.pick([4, 50, 700, 2500]);
    this.sumsIndex = comm.size * this.#slotLength;
    this.pairIndex = this.sumsIndex + this.#slotLength;
    this.counterIndex = this.pairIndex + 2;
    const createWindow = random.pick(Object.values(WINDOW_FACTORIES));
    const { win, memory, baseIndices } = createWindow(comm, this.type, this.counterIndex + 1, {
      counters: 2 * comm.size,
    });
    this.win = win;
    this.local = memory ?? win.local;
    this.#comm = comm;
    this.#memory = memory;
    this.#baseIndices = baseIndices;
    this.#model = range(comm.size).map(() => new this.type(this.counterIndex + 1));
  }

  getTargetIndex(target, offset) {
    return (this.#baseIndices?.[target] ?? 0) + offset;
  }

  /** Adds `increment` to one element of the model, and returns the element's previous value. */
  incrementModel(target, offset, increment = 1) {
    const previous = this.#model[target][offset];
    this.#model[target][offset] += toScalar(this.type, increment);
    return previous;
  }

  /**
   * Applies one random operation to the slot of origin `from` on target `to`. `variant` is "", or, in a passive-target
   * epoch, "r" (request-based) or "Notify". Returns the request, if there is one.
   */
  accessSlot(context, { from, to }, variant = "") {
    const calls = ["put", "put", "get", "accumulate", ...(variant === "Notify" ? [] : ["getAccumulate"])];
    return this.#applyOperation(context, context.commonRandom.pick(calls), variant, from, to, from * this.#slotLength);
  }

  addToSums(context, { from, to }, variant = "") {
    return this.#applyOperation(context, "accumulate", variant, from, to, this.sumsIndex);
  }

  #applyOperation(context, call, variant, from, to, areaIndex) {
    const { commonRandom } = context;
    const length = 1 + commonRandom.nextInt(Math.min(this.#slotLength, 8 << (3 * context.step.scale)));
    const candidateShape = commonRandom.isOneIn(3) ? createRandomShape(commonRandom, length) : undefined;
    const shape = candidateShape?.span <= this.#slotLength ? candidateShape : undefined;
    const offset = areaIndex + commonRandom.nextInt(this.#slotLength - (shape?.span ?? length) + 1);
    const values = context.createValues(this.type, length, commonRandom.nextInt32());
    const model = this.#model[to];
    const previousValues = values.map((value, i) => {
      const modelIndex = offset + (shape?.positions[i] ?? i);
      const previous = model[modelIndex];
      if (call !== "get") model[modelIndex] = call === "put" ? value : previous + value;
      return previous;
    });
    if (from !== context.rank) return undefined;

    const createBuffer = () => context.createArrayOrRegion(this.type, length);
    const input = call === "get" ? undefined : createBuffer().write(values);
    const result = call.startsWith("get") ? createBuffer().expect(previousValues) : undefined;
    const buffers = [input, result].filter(Boolean);
    const args = buffers.map(({ data }) => data);
    args.push(to, this.getTargetIndex(to, offset));
    if (call.endsWith("ccumulate")) args.push("sum");
    if (variant === "Notify") args.push(from);
    const request = this.win[variant === "r" ? `r${call}` : call + variant](...args, shape?.layout);
    const canReleaseEarly = this.isSharedWithThread;
    for (const buffer of buffers)
      context.pendingOperations.add(this, [buffer], { canReleaseEarly, ignoresInvalidation: buffer === input });
    return request;
  }

  /** Compares this rank's memory, or only the slot of `origin`, with the model. No operation on it may be pending. */
  verifyMemory(when, origin = undefined) {
    if (this.#memory) assertFails("ERR_BUFFER", () => free(this.#memory), /exposed by a window/);
    const bounds = origin === undefined ? [] : [origin * this.#slotLength, (origin + 1) * this.#slotLength];
    const expected = this.#model[this.#comm.rank].subarray(...bounds);
    assertElements(this.local.subarray(...bounds), expected, `the window's memory ${when}`);
  }

  /** Collective. Waits until every rank has closed its passive-target epochs, then verifies this rank's memory. */
  verifyAfterPassiveEpochs() {
    const { rank } = this.#comm;
    this.#comm.barrier();
    this.win.lock(rank, "shared");
    this.verifyMemory("after the passive epochs");
    this.win.unlock(rank);
    this.#comm.barrier();
  }

  free() {
    const freeMemory = () => {
      this.win.free();
      if (this.#memory) free(this.#memory);
    };
    if (this.local.buffer instanceof SharedArrayBuffer) freeMemory();
    else freeAndRetainView(this.local, freeMemory);
  }
}
