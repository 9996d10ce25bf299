// Steps that use active-target synchronization. Every export is a step type.
import { spinUntil } from "../../../support/sequencing.ts";

function applyOperations(context, edges) {
  for (const edge of edges) {
    context.window.accessSlot(context, edge);
    if (context.commonRandom.isOneIn(2)) context.window.addToSums(context, edge);
  }
}

export async function runFenceEpochs(context) {
  const { window, commonRandom } = context;
  const { win } = window;
  win.fence(...(commonRandom.isOneIn(2) ? ["noprecede"] : []));
  for (const _ of context.drawRounds()) {
    context.delayRandomly();
    applyOperations(context, context.drawEdges());
    await context.completeRmaOperations(() => win.fence());
    if (commonRandom.isOneIn(2)) continue;
    // Local loads need an epoch in which no rank writes to the window.
    context.delayRandomly();
    window.verifyMemory("after a fence");
    win.fence();
  }
  window.verifyMemory("after the last fence");
  win.fence("nosucceed");
  context.comm.barrier();
}

/** Only post, start, complete and wait synchronize the ranks, so ranks can be several epochs apart. */
export async function runPostStartEpochs(context) {
  const { window, rank, localRandom } = context;
  const { win } = window;
  const toRanksOrGroup = (ranks) => (localRandom.isOneIn(2) ? ranks : context.comm.group.include(ranks));
  for (const _ of context.drawRounds()) {
    const edges = context.drawEdges();
    const origins = edges.filter(({ to }) => to === rank).map(({ from }) => from);
    const targets = edges.filter(({ from }) => from === rank).map(({ to }) => to);
    const [shouldPost, shouldStart] = [origins, targets].map((ranks) => ranks.length > 0 || localRandom.isOneIn(2));
    context.delayRandomly(3);
    window.verifyMemory("before post");
    if (shouldPost) win.post(toRanksOrGroup(origins));
    if (shouldStart) win.start(toRanksOrGroup(targets));
    context.delayRandomly();
    applyOperations(context, edges);
    if (shouldStart) await context.completeRmaOperations(() => win.complete());
    if (shouldPost && localRandom.isOneIn(4)) spinUntil(() => win.test());
    else if (shouldPost) win.wait();
    window.verifyMemory("after wait");
  }
  context.comm.barrier();
}
