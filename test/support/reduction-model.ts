// A serial model of reductions, which gives the inputs and expected results for every op and element type.
import { defineOp } from "mpi4ts";
import {
  ARITHMETIC_TYPES,
  drawElement,
  isBigIntType,
  isFloatType,
  PATTERN_PERIOD,
  tileArray,
  toScalar,
} from "./data.ts";
import { Random } from "./random.ts";

export const BITWISE_OPS = ["band", "bor", "bxor"] as const;
export const LOGICAL_OPS = ["land", "lor", "lxor"] as const;
const ARITHMETIC_OPS = ["sum", "prod", "min", "max"] as const;

export const getSupportedOps = (type) => [
  ...ARITHMETIC_OPS,
  ...(isFloatType(type) ? [] : [...BITWISE_OPS, ...LOGICAL_OPS]),
];

// Math.min and Math.max do not accept bigints.
const sortPair = (a, b) => (a < b ? [a, b] : [b, a]);

// Integer results wrap around when they are stored in their typed array.
const ELEMENTWISE = {
  sum: (a, b) => a + b,
  prod: (a, b, type) => (isFloatType(type) || isBigIntType(type) ? a * b : Math.imul(a, b)),
  min: (a, b) => sortPair(a, b)[0],
  max: (a, b) => sortPair(a, b)[1],
  band: (a, b) => a & b,
  bor: (a, b) => a | b,
  bxor: (a, b) => a ^ b,
  land: (a, b, type) => toScalar(type, a && b ? 1 : 0),
  lor: (a, b, type) => toScalar(type, a || b ? 1 : 0),
  lxor: (a, b, type) => toScalar(type, !a !== !b ? 1 : 0),
  replace: (_, b) => b,
  noop: (a) => a,
};

function keepBetterPair(isBetter, left, right) {
  for (let i = 0; i < right.length; i += 2) {
    const isLeftBetter = left[i] === right[i] ? left[i + 1] < right[i + 1] : isBetter(left[i], right[i]);
    if (isLeftBetter) right.set([left[i], left[i + 1]], i);
  }
}

function multiplyMatrices(left, right) {
  for (let i = 0; i < right.length; i += 4) {
    for (let j = i; j < i + 2; j++) {
      const [top, bottom] = [right[j], right[j + 2]];
      right[j] = Math.imul(left[i], top) + Math.imul(left[i + 1], bottom);
      right[j + 2] = Math.imul(left[i + 2], top) + Math.imul(left[i + 3], bottom);
    }
  }
}

function add(left, right) {
  for (let i = 0; i < right.length; i++) right[i] += left[i];
}

/** An op on one element type, with inputs whose result does not depend on how an engine associates them. */
export class Reduction {
  name;
  type;
  op;
  width;
  #combine;

  constructor(name, type, { op = name, width = 1, combine = undefined } = {}) {
    Object.assign(this, { name, type, op, width });
    this.#combine = combine;
  }

  /** Returns contribution number `index` to the reduction that `seed` identifies. */
  getOperand(seed, index, length) {
    const random = new Random(seed, index);
    const period = new this.type(Math.min(length, PATTERN_PERIOD)).map((_, i) => this.#drawElement(random, i, index));
    return tileArray(period, length);
  }

  /** Returns the first `count` contributions, combined in order. Half precision is rounded once, at the end. */
  getResult(seed, count, length) {
    const periodLength = Math.min(length, PATTERN_PERIOD);
    const getPeriod = (index) => {
      const period = this.getOperand(seed, index, periodLength);
      return this.type === Float16Array ? new Float32Array(period) : period;
    };
    let left = getPeriod(0);
    for (let index = 1; index < count; index++) {
      const right = getPeriod(index);
      if (this.#combine) this.#combine(left, right);
      else right.set(right.map((b, i) => ELEMENTWISE[this.name](left[i], b, this.type)));
      left = right;
    }
    return tileArray(new this.type(left), length);
  }

  #drawElement(random, elementIndex, index) {
    const { name, type } = this;
    // Few values, so that ties are common.
    if (name.endsWith("loc")) return toScalar(type, random.nextInt(elementIndex % 2 === 0 ? 4 : 100));
    if (LOGICAL_OPS.includes(name)) {
      // An engine may copy a single contribution without normalizing it, so the first one holds only 0 and 1.
      const trueValue = index === 0 ? 1 : 2 ** random.nextInt(8 * type.BYTES_PER_ELEMENT);
      return toScalar(type, random.nextInt(32) < [1, 16, 31][elementIndex % 3] ? trueValue : 0);
    }
    if (name !== "prod") return drawElement(type, random);
    // Powers of two multiply exactly, and odd integers never wrap to zero.
    return isFloatType(type) ? random.pick([-2, -1, 0.5, 1, 2]) : drawElement(type, random) | toScalar(type, 1);
  }
}

export const BUILTIN_REDUCTIONS = ARITHMETIC_TYPES.flatMap((type) => [
  ...getSupportedOps(type).map((op) => new Reduction(op, type)),
  new Reduction("minloc", type, { width: 2, combine: keepBetterPair.bind(null, (a, b) => a < b) }),
  new Reduction("maxloc", type, { width: 2, combine: keepBetterPair.bind(null, (a, b) => a > b) }),
]);

export const MATRIX_PRODUCT = new Reduction("matrix product", Int32Array, {
  op: defineOp(multiplyMatrices, { width: 4 }),
  width: 4,
  combine: multiplyMatrices,
});

export const USER_SUM = new Reduction("user-defined sum", Float64Array, {
  op: defineOp(add, { commutative: true }),
  combine: add,
});
