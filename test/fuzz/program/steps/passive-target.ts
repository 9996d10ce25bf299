// Steps that use passive-target synchronization. Every export is a step type.
import assert from "node:assert/strict";
import { range, toScalar } from "../../../support/data.ts";
import { spinUntil } from "../../../support/sequencing.ts";
import { accessLockedPair } from "../locked-pair.ts";

export async function runLockEpochs(context) {
  const { window, commonRandom, rank } = context;
  const { win } = window;
  const modes = commonRandom.pick([
    ["exclusive", "shared"],
    ["exclusive", "all"],
    ["all"],
    ["exclusive", "shared", "all"],
  ]);
  const contendedTarget = commonRandom.nextInt(context.size);
  for (const { from, to: drawnTarget } of context.drawRounds().flatMap(() => context.drawEdges())) {
    const to = commonRandom.isOneIn(2) ? contendedTarget : drawnTarget;
    const [mode, variant] = [commonRandom.pick(modes), commonRandom.pick(["", "r"])];
    const isOrigin = from === rank;
    const lockGuard = isOrigin && (mode === "all" ? win.lockAll() : win.lock(to, mode));
    if (isOrigin)
      accessLockedPair(context, window, to, window.getTargetIndex(to, window.pairIndex), mode === "exclusive");
    if (mode === "exclusive") for (const offset of [0, 1]) window.incrementModel(to, window.pairIndex + offset);
    const requests = [
      window.accessSlot(context, { from, to }, variant),
      window.addToSums(context, { from, to }, variant),
    ];
    if (!isOrigin) continue;
    await context.completeRmaOperations(
      () => variant === "r" && context.waitForRequests(requests),
      () => context.localRandom.isOneIn(4) && context.waitForRequests([win.iflush(to)]),
      () => lockGuard[Symbol.dispose](),
    );
  }
  window.verifyAfterPassiveEpochs();
}

/** All ranks increment one counter atomically. Across the ranks, each value must be fetched exactly once. */
export function runSharedCounter(context) {
  const { window, commonRandom, comm } = context;
  const { win, type } = window;
  const [target, incrementCount] = [commonRandom.nextInt(context.size), 4 * context.drawRounds().length];
  const index = window.getTargetIndex(target, window.counterIndex);
  const one = toScalar(type, 1);
  const incrementWithFetchAndOp = () => win.fetchAndOp(one, target, index, "sum");
  const incrementWithCompareAndSwap = () => {
    for (let compareValue = toScalar(type, 0); ;) {
      const previous = win.compareAndSwap(compareValue, compareValue + one, target, index);
      if (previous === compareValue) return previous;
      compareValue = previous;
    }
  };
  win.lockAll();
  const fetchedValues = range(incrementCount).map(() =>
    type !== Float64Array && context.localRandom.isOneIn(2) ? incrementWithCompareAndSwap() : incrementWithFetchAndOp(),
  );
  win.unlockAll();
  const expected = range(incrementCount * context.size).map(() => window.incrementModel(target, window.counterIndex));
  assert.deepEqual(new Set(comm.allgatherObject(fetchedValues).flat()), new Set(expected));
  window.verifyAfterPassiveEpochs();
}

/** An origin reuses its slot only after the target has acknowledged the access on a second notification counter. */
export async function runNotifications(context) {
  const { window, commonRandom, rank, size } = context;
  const { win } = window;
  const consumeNotification = (counter) =>
    context.localRandom.pick([
      () => win.waitNotify(counter),
      () => spinUntil(() => win.testNotify(counter)),
      () => context.completeRequests([win.iwaitNotify(counter)]),
    ])();
  win.lockAll();
  for (const _ of context.drawRounds()) {
    const edges = context.drawEdges();
    context.delayRandomly();
    for (const edge of edges) {
      const variant = commonRandom.pick(["", "Notify"]);
      window.accessSlot(context, edge, variant);
      if (variant === "" && edge.from === rank) win.notify(edge.to);
    }
    for (const { from } of edges.filter(({ to }) => to === rank)) {
      await consumeNotification(from);
      window.verifyMemory(`after rank ${from}'s notification`, from);
      win.notify(from, size + rank);
    }
    for (const { to } of edges.filter(({ from }) => from === rank)) await consumeNotification(size + to);
    context.pendingOperations.misuseBuffers();
  }
  await context.completeRmaOperations(() => win.unlockAll());
  window.verifyAfterPassiveEpochs();
  for (const counter of range(2 * size))
    assert.ok(!win.testNotify(counter), `counter ${counter} has an unexpected notification`);
  context.comm.barrier();
}
