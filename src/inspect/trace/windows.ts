// Traces the traffic, epochs and notifications of a window. Each is recorded after the engine's method has returned.

import type { DynamicWindow } from "../../core/window.ts";
import { delegateWindow } from "../interceptors/delegates.ts";
import type { WindowScope } from "../interceptors/engine.ts";
import { deriveKey } from "../interceptors/keys.ts";
import { NO_PEER, type Recorder } from "./recorder.ts";
import { EPOCHS, NOTIFICATION_IN, NOTIFICATION_OUT } from "./trace-buffer.ts";

type EpochName = (typeof EPOCHS)[number];

export function traceWindow(recorder: Recorder, inner: DynamicWindow, scope: WindowScope): DynamicWindow {
  /** The function that ends each open epoch. A lock epoch is keyed by its target rank, and any other by its name. */
  const openEpochs = new Map<number | EpochName, () => void>();
  const beginEpoch = (name: EpochName, target?: number): void => {
    const peer = target === undefined ? NO_PEER : scope.members[target];
    openEpochs.set(target ?? name, recorder.beginEpoch(EPOCHS.indexOf(name), peer));
  };
  const endEpoch = (epoch: number | EpochName): void => {
    openEpochs.get(epoch)?.();
    openEpochs.delete(epoch);
  };
  const getCounterKey = (target: number, counter: number): number => deriveKey(deriveKey(scope.key, target), counter);
  const addTraffic = (target: number, sentCount: number, fetchedCount: number): void => {
    recorder.addBytesSent(scope, target, sentCount * scope.elementSize);
    recorder.addBytesFetched(scope, target, fetchedCount * scope.elementSize);
  };

  return {
    ...delegateWindow(inner),
    put(data, count, target, index, layout) {
      inner.put(data, count, target, index, layout);
      addTraffic(target, count, 0);
    },
    putValue(value, target, index) {
      inner.putValue(value, target, index);
      addTraffic(target, 1, 0);
    },
    get(into, count, target, index, layout) {
      inner.get(into, count, target, index, layout);
      addTraffic(target, 0, count);
    },
    accumulate(data, into, count, target, index, op, layout) {
      inner.accumulate(data, into, count, target, index, op, layout);
      addTraffic(target, data ? count : 0, into ? count : 0);
    },
    accumulateValue(value, target, index, op) {
      inner.accumulateValue(value, target, index, op);
      addTraffic(target, 1, 0);
    },
    fetchAndOp(value, target, index, op) {
      const previous = inner.fetchAndOp(value, target, index, op);
      addTraffic(target, 1, 1);
      return previous;
    },
    compareAndSwap(expected, value, target, index) {
      const previous = inner.compareAndSwap(expected, value, target, index);
      addTraffic(target, 2, 1);
      return previous;
    },

    lock(target, exclusive, assertions) {
      inner.lock(target, exclusive, assertions);
      beginEpoch(exclusive ? "exclusive lock" : "shared lock", target);
    },
    unlock(target, exclusive) {
      inner.unlock(target, exclusive);
      endEpoch(target);
    },
    lockAll(assertions) {
      inner.lockAll(assertions);
      beginEpoch("lockAll");
    },
    unlockAll() {
      inner.unlockAll();
      endEpoch("lockAll");
    },

    fence(assertions) {
      const failure = inner.fence(assertions);
      endEpoch("fence");
      beginEpoch("fence");
      return failure;
    },
    start(targets, assertions) {
      inner.start(targets, assertions);
      beginEpoch("start");
    },
    complete(targets) {
      inner.complete(targets);
      endEpoch("start");
    },
    post(origins, assertions) {
      inner.post(origins, assertions);
      beginEpoch("post");
    },
    waitExposure(origins) {
      inner.waitExposure(origins);
      endEpoch("post");
    },
    testExposure(origins) {
      const hasEnded = inner.testExposure(origins);
      if (hasEnded) endEpoch("post");
      return hasEnded;
    },

    notify(target, counter) {
      inner.notify(target, counter);
      recorder.recordFlowEndpoint(NOTIFICATION_OUT, getCounterKey(target, counter), 1);
    },
    consumeNotifications(counter, count) {
      const isConsumed = inner.consumeNotifications(counter, count);
      if (isConsumed) recorder.recordFlowEndpoint(NOTIFICATION_IN, getCounterKey(scope.rank, counter), count);
      return isConsumed;
    },
    free() {
      const failure = inner.free();
      endEpoch("fence");
      return failure;
    },
  };
}
