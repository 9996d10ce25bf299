// One case of a collective's property test: its buffers, its call form and the verification of its result.
import { world } from "mpi4ts";
import { createPattern, range, sum } from "./data.ts";
import { GuardedBuffer, MEMORY_TYPES } from "./guarded-buffer.ts";
import { Random } from "./random.ts";
import { createRandomShape } from "./shapes.ts";

// Layouts and SharedArrayBuffers are used only below this length: the model visits a layout element by element, and a
// SharedArrayBuffer is garbage-collected late.
const SLOW_BUFFER_LENGTH_LIMIT = 20_000;

/** `commonRandom` draws the same numbers on all ranks, and `#rankRandom` different numbers on each. */
export class CollectiveTestCase {
  commonRandom;
  type;
  reduction;
  length;
  root;
  inPlace;
  #call;
  #rankRandom;
  #memoryKinds;
  #buffers = [];
  #round = 0;

  constructor({ label, method, form, type, reduction, length }) {
    Object.assign(this, { type, reduction, length });
    this.#call = { label, method, form };
    this.commonRandom = new Random(label);
    this.#rankRandom = new Random(label, world.rank);
    this.root = this.commonRandom.nextInt(world.size);
    this.inPlace = this.commonRandom.isOneIn(3);
    this.#memoryKinds = this.commonRandom.pick([["alloc"], ["non-shared"], MEMORY_TYPES]);
  }

  /** The seed of the current round's data. */
  get seed() {
    return `${this.#call.label} ${this.#round}`;
  }

  createValues(length, ...seedParts) {
    return createPattern(this.type, length, this.seed, ...seedParts);
  }

  createArray(length, shape = undefined) {
    const memory = this.#rankRandom.pick(
      this.#memoryKinds.filter((memory) => memory !== "shared" || length < SLOW_BUFFER_LENGTH_LIMIT),
    );
    const buffer = new GuardedBuffer(this.type, length, { memory, margin: this.#rankRandom.pick([0, 0, 1, 3]), shape });
    this.#buffers.push(buffer);
    return buffer;
  }

  createArrayOrRegion(length) {
    return this.createArray(
      length,
      length < SLOW_BUFFER_LENGTH_LIMIT && this.#rankRandom.isOneIn(4)
        ? createRandomShape(this.#rankRandom, length)
        : undefined,
    );
  }

  /**
   * Returns `blockCount` block lengths, equal or not. Either one block, or the `blocksPerRank` blocks of a rank
   * together, have about this case's length.
   */
  drawCounts(blockCount, blocksPerRank = blockCount) {
    const width = this.reduction?.width ?? 1;
    const isDivided =
      this.commonRandom.isOneIn(2) || (blocksPerRank > 2 && this.length * this.type.BYTES_PER_ELEMENT > 2 ** 15);
    const recordsPerBlock = this.length / width / (isDivided ? Math.max(blocksPerRank, 1) : 1);
    const records = this.commonRandom.isOneIn(2) ? Math.floor(recordsPerBlock) : Math.ceil(recordsPerBlock);
    const equal = this.commonRandom.isOneIn(2);
    const drawUnequalCount = () =>
      this.commonRandom.pick([0, records, records + 1, this.commonRandom.nextInt(records + 2)]);
    return { equal, counts: range(blockCount).map(() => width * (equal ? records : drawUnequalCount())) };
  }

  /**
   * Creates blocks of lengths `counts`. Returns them with `data`, the collective's argument, in a form drawn from
   * `argumentForms`: "equal" (one array), "packed" (with counts), "displaced" (with counts and offsets) or "list" (one array
   * per block).
   */
  createBlocks(counts, argumentForms) {
    const argumentForm = this.commonRandom.pick(argumentForms);
    if (argumentForm === "list") {
      const blocks = counts.map((count) => this.createArrayOrRegion(count));
      return { data: blocks.map(({ data }) => data), blocks };
    }
    const order = argumentForm === "displaced" ? this.#rankRandom.shuffle(range(counts.length)) : range(counts.length);
    const gap = argumentForm === "displaced" ? (this.reduction?.width ?? 1) : 0;
    const offsets = counts.map(() => 0);
    let end = 0;
    for (const i of order) {
      offsets[i] = end + gap;
      end = offsets[i] + counts[i];
    }
    const buffer = this.createArray(sum(counts) + gap * counts.length);
    const dataByForm = {
      equal: buffer.data,
      packed: { data: buffer.data, counts: Int32Array.from(counts) },
      displaced: { data: buffer.data, counts, offsets },
    };
    return { data: dataByForm[argumentForm], blocks: counts.map((count, i) => buffer.getBlock(offsets[i], count)) };
  }

  /**
   * Calls the collective in this case's form, and verifies every buffer. `prepare` writes a round's inputs and records
   * its expected results.
   */
  runAndVerify(args, prepare, comm = world) {
    const { method, form } = this.#call;
    const runRound = (call) => {
      this.#round++;
      for (const buffer of this.#buffers) buffer.reset();
      prepare();
      call();
      for (const [i, buffer] of this.#buffers.entries()) buffer.verify(`round ${this.#round}, buffer ${i}`);
    };

    if (form === "blocking") runRound(() => comm[method](...args));
    if (form === "non-blocking") runRound(() => comm[`i${method}`](...args).wait());
    if (form === "mixed") {
      const mixedComm = comm.dup({ mixedCollectives: true });
      runRound(() =>
        this.#rankRandom.isOneIn(2) ? mixedComm[method](...args) : mixedComm[`i${method}`](...args).wait(),
      );
      mixedComm.free();
    }
    if (form === "persistent") {
      const blocking = this.commonRandom.pick([false, false, true, this.#rankRandom.isOneIn(2)]);
      const handle = comm[`${method}Init`](...args, ...(blocking ? [{ blocking }] : []));
      for (const _ of range(2))
        runRound(() => (blocking || this.#rankRandom.isOneIn(2) ? handle.run() : handle.start().wait()));
      handle.free();
    }
    for (const buffer of this.#buffers) buffer.release();
  }
}

/** The argument forms in which one array can hold blocks of equal or unequal length. */
export const getBlockForms = (equal) => (equal ? ["equal", "equal", "packed", "displaced"] : ["packed", "displaced"]);
