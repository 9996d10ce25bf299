// The first step in creating a window: the ranks exchange their arguments, so that a mismatch or a failed allocation
// on one rank fails the call on all of them, and none is left waiting.

import { createEqualSlices, createInternalSpec } from "./collective.ts";
import type { Context } from "./context.ts";
import { ELEMENT_TYPES, FLOAT64 } from "./element-types.ts";
import { createErrorFromFailure, createMpiError, formatCount, type MpiError } from "./errors.ts";
import { WINDOW_CALLS, type WindowSpec } from "./window.ts";

export interface WindowAgreement {
  /** By rank. */
  readonly lengths: number[];
  readonly counterCounts: number[];
  /** For each of the engine's own fields, its value on every rank. */
  readonly engineFields: number[][];
  /** Defined, on every rank, if the window cannot be created. */
  readonly error: MpiError | undefined;
}

/** Allgathers `fields`, and returns the value of each field on every rank. Collective. */
export function allgatherFields(context: Context, call: string, tag: number, fields: readonly number[]): number[][] {
  const { members } = context;
  const all = new Float64Array(members.length * fields.length);
  const send = createEqualSlices(0, 1, fields.length);
  const spec = createInternalSpec("allgather", FLOAT64, send, createEqualSlices(1, members.length, fields.length));
  // An MPI library's blocking form would not advance this thread's other operations.
  const failure = context.createCollective({ ...spec, form: "nonblocking" }).run([Float64Array.from(fields), all], tag);
  if (failure) throw createErrorFromFailure(call, failure);
  // `| 0` keeps small integers unboxed, and with them the index arithmetic that uses these values.
  const getValue = (index: number): number => (Math.abs(all[index]) < 2 ** 31 ? all[index] | 0 : all[index]);
  return fields.map((_, field) => members.map((_member, rank) => getValue(rank * fields.length + field)));
}

/** Collective. `hasMemory` says whether this rank has, or can get, the memory for its part of the window. */
export function agreeOnWindow(
  context: Context,
  { call, type, length, counterCount }: WindowSpec,
  tag: number,
  hasMemory: boolean,
  localEngineFields: readonly number[],
): WindowAgreement {
  const { members } = context;
  const callCode = WINDOW_CALLS.indexOf(call);
  const fields = [length, counterCount, type.id, callCode, Number(hasMemory), ...localEngineFields];
  const [lengths, counterCounts, types, calls, memoryFlags, ...engineFields] = allgatherFields(
    context,
    call,
    tag,
    fields,
  );
  const mismatched = members.findIndex((_, rank) => types[rank] !== type.id || calls[rank] !== callCode);
  const withoutMemory = memoryFlags.indexOf(0);
  let error: MpiError | undefined;
  if (mismatched >= 0) {
    const other = `${WINDOW_CALLS[calls[mismatched]]} of ${ELEMENT_TYPES[types[mismatched]].name}`;
    error = createMpiError(
      "ERR_MISMATCH",
      `${call}: element type ${type.name} does not match ${other} on rank ${members[mismatched]}`,
    );
  } else if (withoutMemory >= 0) {
    const elements = formatCount(lengths[withoutMemory], "element");
    error = createMpiError("ERR_NO_MEM", `${call}: could not allocate ${elements} on rank ${members[withoutMemory]}`);
  }
  return { lengths, counterCounts, engineFields, error };
}
