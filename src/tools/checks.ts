// Argument checks and error reporting for the tools.

import { type Comm, MpiError, world } from "mpi4ts";

const MAX_FORMATTED_ELEMENTS = 8;
const MAX_FORMATTED_CHARACTERS = 60;

/** Throws an `MpiError` whose message has the same "rank N: " prefix as the errors of mpi4ts itself. */
export function throwMpiError(code: string, message: string): never {
  throw new MpiError(code, world.rank, `rank ${world.rank}: ${message}`);
}

/** Formats a primitive as its value, and an object as its class name. */
function formatElement(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, MAX_FORMATTED_CHARACTERS));
  if (typeof value === "bigint") return `${value}n`;
  return Object(value) === value ? Object.prototype.toString.call(value).slice("[object ".length, -1) : String(value);
}

/** Formats an argument of any type for an error message. Long strings and arrays are truncated. */
export function formatValue(value: unknown): string {
  if (!Array.isArray(value)) return formatElement(value);
  const elements = value.slice(0, MAX_FORMATTED_ELEMENTS).map(formatElement);
  return `[${elements.join(", ")}${value.length > MAX_FORMATTED_ELEMENTS ? ", ..." : ""}]`;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function isCountArray(value: unknown): value is readonly number[] {
  // Spreading turns the holes of a sparse array, which `every` would skip, into `undefined`.
  return Array.isArray(value) && [...value].every(isCount);
}

export function checkComm(callName: string, comm: Comm): void {
  if (typeof comm?.allocateWindow !== "function")
    throwMpiError("ERR_COMM", `${callName}: comm must be a communicator, not ${formatValue(comm)}`);
}

/** Collective. Throws ERR_MISMATCH on every rank unless all ranks pass the same `value`. */
export function checkSameOnAllRanks(comm: Comm, callName: string, parameterName: string, value: string): void {
  const local = `${parameterName} is ${value}`;
  const descriptions = comm.allgatherObject(local);
  const rank = descriptions.findIndex((description) => description !== local);
  if (rank >= 0)
    throwMpiError("ERR_MISMATCH", `${callName}: ${local} on this rank, but ${descriptions[rank]} on rank ${rank}`);
}
