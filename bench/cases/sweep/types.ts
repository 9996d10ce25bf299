// The sweep's `types` and `mixed` sections: allreduce for every element type and op, and polymorphic call sites.
import { type ArrayType, alloc, type BuiltinOp, free, type Numbers, world } from "mpi4ts";
import { formatTime } from "../../harness/table.ts";
import { CALLS, createOperands, type Operands } from "./calls.ts";
import { createLoop, measureAfterWarmUp, measureNanoseconds, printOnRankZero } from "./measure.ts";

const BYTES = 64 << 10;
const MIXED_TYPES = [Float64Array, Int32Array, Float32Array, Uint8Array, BigInt64Array];
const TYPES = [...MIXED_TYPES, Int8Array, Int16Array, Uint16Array, Uint32Array, BigUint64Array];
const OPS = ["sum", "prod", "min", "max", "band", "bor", "bxor", "land", "lor", "lxor", "minloc", "maxloc"];

export async function sweepTypes(): Promise<void> {
  const rows: string[][] = [];
  for (const type of TYPES) {
    const [a, b] = [0, 1].map(() => alloc(type as ArrayType<Numbers>, BYTES / type.BYTES_PER_ELEMENT));
    const cells = [type.name];
    for (const op of OPS) {
      const isOpDefined = !type.name.startsWith("Float") || !/^[bl]/.test(op);
      const loop = createLoop(() => world.allreduce(a, b, op as BuiltinOp));
      cells.push(formatTime(isOpDefined ? await measureNanoseconds(loop) : undefined));
    }
    rows.push(cells);
    free(a);
    free(b);
  }
  printOnRankZero("Nanoseconds for an allreduce of 64 KiB", ["type", ...OPS], rows);
}

const { rank, size } = world;

/** Times calls with one type, window and communicator, then cycles through five of each at the same call sites. */
export async function sweepMixedTypes(): Promise<void> {
  const operandSets = MIXED_TYPES.map((type) => {
    const comm = world.dup();
    const win = comm.allocateWindow(type as ArrayType<Numbers>, 4);
    win.lockAll();
    const [a, b] = [0, 1].map(() => alloc(type as ArrayType<Numbers>, 4));
    return { ...createOperands(a, b, win), comm };
  });
  const calls: Record<string, (operands: Operands & { comm: typeof world }) => unknown> = {
    put: CALLS.put,
    get: CALLS.get,
    accumulate: CALLS.accumulate,
    sendrecv: ({ comm, a, b }) => comm.sendrecv(a, (rank + 1) % size, b, (rank + size - 1) % size),
    allreduce: ({ comm, a, b }) => comm.allreduce(a, b, "sum"),
  };
  const times: number[][] = [];
  for (const typeCount of [1, MIXED_TYPES.length]) {
    const column: number[] = [];
    for (const call of Object.values(calls)) {
      const loop = (iterations: number): void => {
        for (let i = 0, setIndex = 0; i < iterations; i++) {
          call(operandSets[setIndex]);
          setIndex = setIndex + 1 === typeCount ? 0 : setIndex + 1;
        }
      };
      column.push(await measureAfterWarmUp(loop));
    }
    times.push(column);
  }
  const rows = Object.keys(calls).map((name, index) => {
    const [oneTypeTime, fiveTypesTime] = times.map((column) => column[index]);
    return [name, formatTime(oneTypeTime), formatTime(fiveTypesTime), (fiveTypesTime / oneTypeTime).toFixed(2)];
  });
  printOnRankZero("Nanoseconds for 4 elements", ["call", "one type", "five types", "factor"], rows);
  for (const { win, comm } of operandSets) {
    win.unlockAll();
    win.free();
    comm.free();
  }
}
