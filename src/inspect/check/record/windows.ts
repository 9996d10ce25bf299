// Logs the one-sided operations and the synchronization calls of a window. An action that other ranks can observe is
// committed to the log before the engine performs it.

import type { Value } from "../../../core/element-types.ts";
import type { Data, Layout } from "../../../core/layout.ts";
import { NOOP } from "../../../core/ops.ts";
import type { DynamicWindow, Window, WindowDescriptor } from "../../../core/window.ts";
import { addCompletionCallback, currentCall } from "../../interceptors/calls.ts";
import { delegateWindow } from "../../interceptors/delegates.ts";
import type { WindowScope, WindowSource } from "../../interceptors/engine.ts";
import { ALL_RANKS, ATOMIC_READ, ATOMIC_WRITE, BUFFER_READ, BUFFER_WRITE, GET, POLL, PUT } from "../events.ts";
import {
  findBufferId,
  forEachByteRange,
  forEachRange,
  getByteRange,
  logFreedViews,
  setBufferId,
  trackBuffer,
  type WithBufferId,
} from "./buffers.ts";
import { logCollectiveEntry } from "./collectives.ts";
import { commitLog, log } from "./log.ts";
import { beginRequest } from "./requests.ts";

function logOriginAccess(accessType: number, data: Data | null, count: number): void {
  if (data === null || count === 0) return;
  log.beginOriginAccess(accessType, trackBuffer(data));
  forEachByteRange(data, 0, count, log.addAccessRange);
}

function getAtomicAccessType(op: number): number {
  return op === NOOP ? ATOMIC_READ : ATOMIC_WRITE;
}

export function wrapWindow(inner: DynamicWindow, scope: WindowScope, source: WindowSource): DynamicWindow {
  const { key } = scope;
  /** In a dynamic window, the program's index minus the engine's index for the access in progress. */
  let indexOffset = 0;

  function logBarrier(): void {
    logCollectiveEntry(beginRequest(), scope, 0);
  }

  function logTargetAccess(
    accessType: number,
    count: number,
    target: number,
    index: number,
    layout?: Layout,
    isBlocking = 0,
  ): void {
    if (accessType !== POLL && currentCall.properties.returnsRequest) log.setRmaRequest(beginRequest());
    log.beginRma(key, target, accessType, index + indexOffset, count, isBlocking);
    forEachRange(layout, 0, count, 0, 1, log.addAccessRange);
  }

  function runBlockingAtomic(accessType: number, target: number, index: number, operation: () => Value): Value {
    logTargetAccess(accessType, 1, target, index, undefined, 1);
    commitLog();
    const previous = operation();
    logTargetAccess(POLL, 1, target, index);
    return previous;
  }

  function logGroupEvent(logEvent: typeof log.post, peers: readonly number[], assertions = 0): void {
    for (const peer of [ALL_RANKS, ...peers]) logEvent(key, peer, assertions);
    commitLog();
  }

  if ("spec" in source) {
    const { call } = source.spec;
    const ownsMemory = call === "allocateWindow" || call === "allocateSharedWindow";
    log.createWindow(key, scope.rank, scope.members.length, scope.elementSize, ownsMemory ? 1 : 0);
    if (inner.local.length !== 0) log.attach(key, 0, ...getByteRange(inner.local));
    logBarrier();
    // No rank may log an operation before its target has logged its memory.
    inner.fence(0);
  } else {
    // `local` may be in a user's SharedArrayBuffer, which has no id yet on this thread.
    setBufferId(inner.local, (source.descriptor as WithBufferId).bufferId);
  }

  return {
    ...delegateWindow(inner),
    serialize: (): WindowDescriptor & WithBufferId => ({ ...inner.serialize(), bufferId: findBufferId(inner.local) }),
    put(data, count, target, index, layout) {
      logTargetAccess(PUT, count, target, index, layout);
      logOriginAccess(BUFFER_READ, data, count);
      commitLog();
      inner.put(data, count, target, index, layout);
    },
    putValue(value, target, index) {
      logTargetAccess(PUT, 1, target, index);
      commitLog();
      inner.putValue(value, target, index);
    },
    get(into, count, target, index, layout) {
      logTargetAccess(GET, count, target, index, layout);
      logOriginAccess(BUFFER_WRITE, into, count);
      inner.get(into, count, target, index, layout);
    },
    accumulate(data, into, count, target, index, op, layout) {
      logTargetAccess(getAtomicAccessType(op), count, target, index, layout);
      logOriginAccess(BUFFER_READ, data, count);
      logOriginAccess(BUFFER_WRITE, into, count);
      commitLog();
      inner.accumulate(data, into, count, target, index, op, layout);
      if (into !== null) logTargetAccess(POLL, count, target, index, layout);
    },
    accumulateValue(value, target, index, op) {
      logTargetAccess(getAtomicAccessType(op), 1, target, index);
      commitLog();
      inner.accumulateValue(value, target, index, op);
    },
    fetchAndOp: (value, target, index, op) =>
      runBlockingAtomic(getAtomicAccessType(op), target, index, () => inner.fetchAndOp(value, target, index, op)),
    compareAndSwap: (expected, value, target, index) =>
      runBlockingAtomic(ATOMIC_WRITE, target, index, () => inner.compareAndSwap(expected, value, target, index)),

    lock(target, exclusive, assertions) {
      inner.lock(target, exclusive, assertions);
      log.lock(key, target, exclusive ? 1 : 0, assertions);
    },
    unlock(target, exclusive) {
      log.unlock(key, target);
      commitLog();
      inner.unlock(target, exclusive);
    },
    lockAll(assertions) {
      inner.lockAll(assertions);
      log.lock(key, ALL_RANKS, 0, assertions);
    },
    unlockAll() {
      log.unlock(key, ALL_RANKS);
      commitLog();
      inner.unlockAll();
    },
    flush(target) {
      log.flush(key, target, 1, 0);
      inner.flush(target);
    },
    flushLocal(target) {
      log.flush(key, target, 0, 0);
      inner.flushLocal(target);
    },
    iflush(target) {
      log.flush(key, target, 1, beginRequest());
      return inner.iflush(target);
    },
    sync() {
      log.sync(key);
      inner.sync();
    },

    fence(assertions) {
      log.fence(key, assertions);
      logBarrier();
      return inner.fence(assertions);
    },
    post(origins, assertions) {
      logGroupEvent(log.post, origins, assertions);
      inner.post(origins, assertions);
    },
    start(targets, assertions) {
      logGroupEvent(log.start, targets, assertions);
      inner.start(targets, assertions);
    },
    waitForPost(target) {
      inner.waitForPost(target);
      log.observePost(key, target);
    },
    complete(targets) {
      logGroupEvent(log.complete, targets);
      inner.complete(targets);
    },
    testExposure(origins) {
      const hasEnded = inner.testExposure(origins);
      if (hasEnded) logGroupEvent(log.wait, origins);
      return hasEnded;
    },
    waitExposure(origins) {
      inner.waitExposure(origins);
      logGroupEvent(log.wait, origins);
    },

    notify(target, counter) {
      log.notify(key, target, counter);
      commitLog();
      inner.notify(target, counter);
    },
    consumeNotifications: wrapConsumeNotifications(inner, key),

    free() {
      log.freeWindow(key);
      logBarrier();
      const failure = inner.free();
      if (inner.ownsMemory) logFreedViews(inner.local);
      return failure;
    },
    attach(memory) {
      const index = inner.attach(memory);
      log.attach(key, index, ...getByteRange(memory));
      return index;
    },
    detach(memory) {
      const [bufferId, start] = getByteRange(memory);
      const wasAttached = inner.detach(memory);
      if (wasAttached) log.detach(key, bufferId, start);
      return wasAttached;
    },
    resolveIndex(target, index, span) {
      const engineIndex = inner.resolveIndex(target, index, span);
      indexOffset = index - engineIndex;
      return engineIndex;
    },
  };
}

/**
 * An `iwaitNotify` request consumes its notifications during any call that makes progress, but they create
 * happens-before edges only when the program observes that the request is complete.
 */
function wrapConsumeNotifications(inner: Window, key: number): Window["consumeNotifications"] {
  /** By counter: the notifications that have been consumed but not yet logged. */
  const unloggedCounts = new Map<number, number>();
  /** The argument lists of the calls that have registered a completion callback. */
  const registeredCalls = new WeakSet<object>();
  return (counter, count) => {
    const { properties, args } = currentCall;
    const isConsumed = inner.consumeNotifications(counter, count);
    if (isConsumed) unloggedCounts.set(counter, (unloggedCounts.get(counter) ?? 0) + count);
    if (!properties.consumesNotifications) return isConsumed;
    if (properties.returnsRequest ? !registeredCalls.has(args) : isConsumed && args[0] === counter) {
      registeredCalls.add(args);
      if (properties.returnsRequest) beginRequest();
      // Notifications are consumed in order, so this also logs those that earlier requests on the counter consumed.
      addCompletionCallback(() => {
        log.consumeNotifications(key, counter, unloggedCounts.get(counter) ?? 0);
        unloggedCounts.delete(counter);
      });
    }
    return isConsumed;
  };
}
