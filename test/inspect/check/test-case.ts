// Registers the programs that check.test.js runs. Each is both an erroneous program and its corrected variant, selected by
// its `hasError` parameter. A trailing "// !" comment marks each line that the diagnostic must name. "// !*" marks such a
// line in a function shared by the cases whose names have the form "functionName: ...".
import { isRankMain, world } from "mpi4ts";

export const { rank } = world;
const programs = new Map();

/** With `hasError` set, `program` must fail with the error code `code`. Otherwise it must succeed. */
export function defineCase(name: string, code: string, ranks: number, program: (hasError: boolean) => unknown) {
  programs.set(name, { code, ranks, program });
}

/** Registers a function for `thread(import.meta.url, { task: name })`. Its marked lines belong to the next case. */
export function defineTask(name: string, program: (arg) => unknown) {
  defineCase(name, "", 0, program);
}

/** The default export of each file of cases. Without an argument, it returns the list of the file's cases. */
export async function runCase(arg) {
  if (!isRankMain) return programs.get(arg.task).program(arg);
  if (arg) return void (await programs.get(arg.name).program(arg.hasError));
  return [...programs].flatMap(([name, { code, ranks }]) => (code ? [{ name, code, ranks }] : []));
}

export const CONFLICT = "ERR_RMA_CONFLICT";
export const allocateIntWindow = (length = 4) => world.allocateWindow(Int32Array, length);
export const sendSignal = (peer: number) => world.sendObject(null, peer, 99);
export const receiveSignal = (peer: number) => world.recvObject(peer, 99);
export const useValue = (_value: unknown) => {};
