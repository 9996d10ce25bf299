// Steps that start threads, which run ../thread-main.ts. Every export is a step type.
import { thread } from "mpi4ts";
import { range } from "../../../support/data.ts";
import { Reduction } from "../../../support/reduction-model.ts";

const THREAD_MAIN_URL = new URL("../thread-main.ts", import.meta.url);

const startThread = ({ programNumber, step }, task, input) =>
  thread(THREAD_MAIN_URL, { task, programNumber, step, ...input });

export async function* runProgramInThread(context) {
  const comm = context.comm.dup();
  const request = startThread(context, "program", { comm });
  yield;
  await context.completeRequests([request]);
  comm.free();
}

export async function* runProgramInIcall(context) {
  const request = context.comm.icall(THREAD_MAIN_URL, {
    task: "program",
    programNumber: context.programNumber,
    step: context.step,
  });
  yield;
  await context.completeRequests([request]);
}

/** A second thread sends and receives on a communicator that the overlapping steps use too. */
export async function* runMessagesInThread(context) {
  const request = startThread(context, "messages", { comm: context.comm });
  yield;
  await context.completeRequests([request]);
}

export async function* runPersistentRequestInThread(context) {
  const { programNumber, step, comm } = context;
  const reduction = new Reduction("sum", Int32Array);
  const length = context.drawLength(Int32Array);
  const [send, recv] = range(2).map(() => context.createArray(Int32Array, length, { memories: ["alloc"] }));
  send.write(reduction.getOperand([programNumber, step.id], context.rank, length));
  recv.expect(reduction.getResult([programNumber, step.id], context.size, length));
  const handle = comm.allreduceInit(send.data, recv.data, "sum");
  const request = startThread(context, "handle", { handle, roundCount: context.drawRounds().length });
  yield;
  await context.completeRequests([request]);
  handle.free();
}

/** Two threads per rank contend for the same window locks, with each other and with the threads of other ranks. */
export async function runLocksInThreads(context) {
  const { window, commonRandom, comm } = context;
  window.isSharedWithThread = true;
  const requests = range(2).map(() => {
    const edges = context.drawRounds().flatMap(() => context.drawEdges());
    const accesses = edges.map((edge) => ({
      ...edge,
      index: window.getTargetIndex(edge.to, window.pairIndex),
      isWrite: commonRandom.isOneIn(2),
    }));
    for (const { to, isWrite } of accesses)
      for (const offset of isWrite ? [0, 1] : []) window.incrementModel(to, window.pairIndex + offset);
    const localAccesses = accesses.filter(({ from }) => from === context.rank);
    return startThread(context, "locks", {
      comm,
      win: window.win,
      typeName: window.type.name,
      accesses: localAccesses,
    });
  });
  await context.completeRequests(requests);
  window.verifyAfterPassiveEpochs();
}
