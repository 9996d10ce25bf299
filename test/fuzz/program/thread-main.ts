// The entry point of the threads that steps/threads.ts starts.

import { accessLockedPair } from "./locked-pair.ts";
import { runProgram } from "./program.ts";
import { StepContext } from "./step-context.ts";
import { runBlockingSequence, runNonblockingMessages } from "./steps/messages.ts";

const TASKS = {
  program: ({ comm, programNumber, step }) => runProgram(programNumber, step.inner, comm),
  async messages({ comm, programNumber, step }) {
    const context = new StepContext(comm, programNumber, step);
    for await (const _ of runNonblockingMessages(context)) context.delayRandomly();
    runBlockingSequence(context);
    context.releaseBuffers();
  },
  handle({ handle, roundCount }) {
    for (let round = 0; round < roundCount; round++) handle.run();
  },
  locks({ comm, programNumber, step, win, typeName, accesses }) {
    const context = new StepContext(comm, programNumber, step);
    for (const { to, index, isWrite } of accesses) {
      win.lock(to, isWrite ? "exclusive" : "shared");
      accessLockedPair(context, { win, type: globalThis[typeName] }, to, index, isWrite);
      win.unlock(to);
    }
  },
};

/** `thread` passes `(invocation)`, and `icall` passes `(comm, invocation)`. */
export default (first, second) => {
  const invocation = second ? { ...second, comm: first } : first;
  return TASKS[invocation.task](invocation);
};
