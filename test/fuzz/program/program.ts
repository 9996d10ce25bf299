// Generates and runs random programs. A program is a list of steps that every rank starts, and later finishes, in the
// same order. A step depends only on the other ranks starting that same step, so any list of steps is a correct MPI
// program, and remains correct when the shrinker removes steps.
import { world } from "mpi4ts";
import { range } from "../../support/data.ts";
import { Random } from "../../support/random.ts";
import { COMMUNICATOR_NAMES, ProgramResources } from "./program-resources.ts";
import { StepContext } from "./step-context.ts";
import * as active from "./steps/active-target.ts";
import * as collectives from "./steps/collectives.ts";
import * as messages from "./steps/messages.ts";
import * as passive from "./steps/passive-target.ts";
import * as threads from "./steps/threads.ts";

export interface Step {
  /** Unique within the program. Determines the step's tags and, with the program number, all its random choices. */
  id: number;
  type: string;
  commName: string;
  /** How many later steps start before this one finishes. Affects only types that leave operations pending. */
  overlap: number;
  /** From 0 to 3: bounds the step's buffer lengths and iteration counts. */
  scale: number;
  /** The steps that the spawned thread runs, for the types in `NESTING_TYPES`. */
  inner?: Step[];
}

const SINGLE_THREADED_STEPS = { ...messages, ...collectives, ...active, ...passive };
const ALL_STEPS = { ...SINGLE_THREADED_STEPS, ...threads };
const NESTING_TYPES = ["runProgramInThread", "runProgramInIcall"];

export function generateSteps(programNumber: number, withThreads: boolean): Step[] {
  const random = new Random("program", programNumber);
  let id = 0;
  const drawSteps = (maxStepCount, stepFunctions): Step[] => {
    // Restricting a program to a few types repeats each often enough to fill queues and wrap counters.
    const types = random.shuffle(Object.keys(stepFunctions)).slice(0, 1 + random.nextInt(8));
    return range(1 + random.nextInt(maxStepCount)).map(() => {
      const type = random.pick(types);
      const step = {
        id: id++,
        type,
        commName: random.pick(COMMUNICATOR_NAMES),
        overlap: random.nextInt(4),
        scale: random.nextInt(4),
      };
      return NESTING_TYPES.includes(type) ? { ...step, inner: drawSteps(5, SINGLE_THREADED_STEPS) } : step;
    });
  };
  return drawSteps(14, withThreads ? ALL_STEPS : SINGLE_THREADED_STEPS);
}

/** A step function that leaves operations pending is a generator, which yields between starting and completing them. */
export async function runProgram(programNumber: number, steps: Step[], comm = world) {
  const resources = new ProgramResources(comm, programNumber);
  const finishersByIndex = steps.map(() => []);
  const pendingContexts = new Set<StepContext>();
  for (const [index, step] of steps.entries()) {
    const context = new StepContext(resources.getCommunicator(step.commName), programNumber, step, resources);
    for (const pendingContext of pendingContexts)
      await pendingContext.runWithStepLabel(() => pendingContext.pendingOperations.misuseBuffers());
    pendingContexts.add(context);
    const continuation = await context.runWithStepLabel(() => ALL_STEPS[step.type](context));
    await context.runWithStepLabel(() => continuation?.next());
    const finishStep = async () => {
      await continuation?.next();
      context.releaseBuffers();
      pendingContexts.delete(context);
    };
    finishersByIndex[Math.min(index + step.overlap, steps.length - 1)].push(() => context.runWithStepLabel(finishStep));
    for (const finish of finishersByIndex[index]) await finish();
  }
  resources.free();
}
