// Frees, detaches or resizes a buffer on a random rank, at a random time before its call completes: between its
// start and its wait, or inside a user-defined op. `free` must be rejected. Otherwise the owner gets ERR_BUFFER
// or the right data.
import assert from "node:assert/strict";
import { defineOp, startAll, world } from "mpi4ts";
import { createPattern, range } from "../../support/data.ts";
import { Random } from "../../support/random.ts";
import { runScenarios, scenario } from "../../support/scenario.ts";
import { createRandomShape } from "../../support/shapes.ts";
import {
  catchBufferError,
  INVALIDATIONS_BY_MEMORY,
  InvalidatableBuffer,
  writeStaleViews,
} from "../invalidatable-buffer.ts";

const { rank } = world;
const peer = 1 - rank;
const LARGE_LENGTH = 70_000;
/** A case draws its length from one of these lists. */
const LENGTH_CHOICES = [[2, 18], [1000, 9000], [LARGE_LENGTH]];
const MAX_REGION_LENGTH = 1000;
/** Pairs of a memory type and an invalidation. */
const MISUSES = [
  ["alloc", "free"],
  ...Object.entries(INVALIDATIONS_BY_MEMORY).flatMap(([memory, names]) => names.map((name) => [memory, name])),
];

const CASES = MISUSES.flatMap(([memory, misuse]) =>
  ["input", "output"].flatMap((side) => LENGTH_CHOICES.map((lengths) => ({ memory, misuse, side, lengths }))),
);

/** Returns a bitwise xor that also calls `onCall`. */
const defineXor = (onCall) =>
  defineOp((left, right) => {
    onCall();
    for (let i = 0; i < right.length; i++) right[i] ^= left[i];
  });

function runPersistent(handle, run) {
  try {
    run(handle);
  } finally {
    handle.free();
  }
}

/** Calls `call` while a reduction with `op` is pending, so that the op can run during `call`. */
function callDuringReduction(op, call) {
  const request = world.iallreduce(new Int32Array(LARGE_LENGTH), new Int32Array(LARGE_LENGTH), op);
  try {
    call();
  } finally {
    request.wait();
  }
}

/** These calls store the xor of both ranks' `input` in `output`. They call `onPending` between the start and the wait. */
const REDUCTIONS = {
  allreduce: ({ input, output, op }) => world.allreduce(input, output, op),
  iallreduce({ input, output, op, onPending }) {
    const request = world.iallreduce(input, output, op);
    onPending();
    request.wait();
  },
  "allreduceInit and run": ({ input, output, op }) =>
    runPersistent(world.allreduceInit(input, output, op), (handle) => handle.run()),
  "allreduceInit and start": ({ input, output, op, onPending }) =>
    runPersistent(world.allreduceInit(input, output, op), (handle) => {
      handle.start();
      onPending();
      handle.wait();
    }),
};

/** Like `REDUCTIONS`, but `op` belongs to another call. */
const BUILTIN_REDUCTIONS = {
  "allreduce during another reduction": ({ input, output, op, whileInCall }) =>
    callDuringReduction(op, () => whileInCall(() => world.allreduce(input, output, "bxor"))),
};

/** These calls store the peer's `input` in `output`. */
const EXCHANGES = {
  "sendInit and recvInit"({ input, output, onPending, whileInCall }) {
    const handles = [world.sendInit(input, peer), world.recvInit(output, peer, 0)];
    startAll(handles);
    whileInCall(onPending);
    const errors = handles.map((handle) => catchBufferError(() => runPersistent(handle, () => handle.wait())));
    if (errors.some(Boolean)) throw errors.find(Boolean);
  },
  "sendrecv during a reduction": ({ input, output, op, whileInCall }) =>
    callDuringReduction(op, () => whileInCall(() => world.sendrecv(input, peer, output, peer))),
};

function checkCase(name, call, caseIndex) {
  const { memory, misuse, side, lengths } = CASES[caseIndex];
  const commonRandom = new Random(name, caseIndex);
  const random = new Random(name, caseIndex, rank);
  const length = commonRandom.pick(lengths);
  const misusingRank = commonRandom.nextInt(2);
  const [input, output] = range(2).map(() => {
    const shape = length <= MAX_REGION_LENGTH && random.isOneIn(4) ? createRandomShape(random, length) : undefined;
    return new InvalidatableBuffer(Int32Array, length, { memory, margin: random.pick([0, 3]), shape });
  });
  const [localValues, peerValues] = [rank, peer].map((from) => createPattern(Int32Array, length, caseIndex, from));
  const isExchange = name in EXCHANGES;
  input.write(localValues);
  output.expect(isExchange ? peerValues : peerValues.map((value, i) => value ^ localValues[i]));

  const buffer = { input, output }[side];
  const newLengthFraction = random.nextInt(4) / 4;
  let skippedOpportunityCount = isExchange ? 0 : random.pick([0, 0, 0, 1]);
  let isInCall = name in REDUCTIONS;
  // An assertion that fails inside the op is reported after the call, so that the peer does not wait forever.
  const assertionErrors = [];
  const misuseBuffer = () => {
    if (rank !== misusingRank || !isInCall || buffer.invalidation || skippedOpportunityCount-- > 0) return;
    try {
      if (misuse === "free") buffer.assertFreeFails();
      else buffer.invalidate(misuse, newLengthFraction);
    } catch (error) {
      assertionErrors.push(error);
    }
    writeStaleViews();
  };
  const whileInCall = (action) => {
    isInCall = true;
    try {
      action();
    } finally {
      isInCall = false;
    }
  };
  const error = catchBufferError(() =>
    call({ input: input.data, output: output.data, op: defineXor(misuseBuffer), onPending: misuseBuffer, whileInCall }),
  );
  if (assertionErrors.length > 0) throw assertionErrors[0];
  if (error && !buffer.invalidation) {
    assert.ok(isExchange && rank !== misusingRank && misuse !== "free", error);
    assert.match(error.message, new RegExp(`send buffer on rank ${peer}`));
  }
  for (const checkedBuffer of [input, output]) {
    checkedBuffer.recordCompletion(error !== undefined);
    checkedBuffer.verify().release();
  }
}

for (const [name, call] of Object.entries({ ...REDUCTIONS, ...BUILTIN_REDUCTIONS, ...EXCHANGES })) {
  scenario(`a buffer is freed, detached or resized in ${name}`, { ranks: 2 }, () => {
    for (const caseIndex of CASES.keys()) {
      try {
        checkCase(name, call, caseIndex);
      } catch (error) {
        console.error(`rank ${rank} failed in case ${JSON.stringify(CASES[caseIndex])}`);
        throw error;
      }
    }
  });
}

await runScenarios();
