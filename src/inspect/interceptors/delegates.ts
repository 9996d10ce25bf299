// Objects that forward every member of an engine interface. An interceptor spreads one and replaces the methods that
// it records. Each member is listed, so a new one is a compile error here: add it to the interceptors as well.

import type { EngineMemory, ThreadLifecycle } from "../../core/engine.ts";
import type { Transport } from "../../core/transport.ts";
import type { DynamicWindow } from "../../core/window.ts";

export function delegateMemory(inner: EngineMemory): EngineMemory {
  return {
    allocateArray: inner.allocateArray.bind(inner),
    freeArray: inner.freeArray.bind(inner),
    sweep: inner.sweep.bind(inner),
    completeRma: inner.completeRma.bind(inner),
    allocateWords: inner.allocateWords.bind(inner),
    freeWords: inner.freeWords.bind(inner),
    serializeArray: inner.serializeArray.bind(inner),
    deserializeArray: inner.deserializeArray.bind(inner),
  };
}

export function delegateThreads(inner: ThreadLifecycle): ThreadLifecycle {
  return {
    state: inner.state,
    registerThread: inner.registerThread.bind(inner),
    markBusy: inner.markBusy.bind(inner),
    onThreadResume: inner.onThreadResume.bind(inner),
    onThreadIdle: inner.onThreadIdle.bind(inner),
    markIdle: inner.markIdle.bind(inner),
  };
}

export function delegateTransport(inner: Transport): Transport {
  return { isend: inner.isend.bind(inner), irecv: inner.irecv.bind(inner) };
}

export function delegateWindow(inner: DynamicWindow): DynamicWindow {
  return {
    local: inner.local,
    ownsMemory: inner.ownsMemory,
    lengths: inner.lengths,
    counterCounts: inner.counterCounts,
    getSharedView: inner.getSharedView.bind(inner),
    put: inner.put.bind(inner),
    putValue: inner.putValue.bind(inner),
    get: inner.get.bind(inner),
    accumulate: inner.accumulate.bind(inner),
    accumulateValue: inner.accumulateValue.bind(inner),
    fetchAndOp: inner.fetchAndOp.bind(inner),
    compareAndSwap: inner.compareAndSwap.bind(inner),
    lock: inner.lock.bind(inner),
    unlock: inner.unlock.bind(inner),
    lockAll: inner.lockAll.bind(inner),
    unlockAll: inner.unlockAll.bind(inner),
    flush: inner.flush.bind(inner),
    flushLocal: inner.flushLocal.bind(inner),
    iflush: inner.iflush.bind(inner),
    iflushLocal: inner.iflushLocal.bind(inner),
    takeLostResult: inner.takeLostResult?.bind(inner),
    sync: inner.sync.bind(inner),
    fence: inner.fence.bind(inner),
    post: inner.post.bind(inner),
    start: inner.start.bind(inner),
    waitForPost: inner.waitForPost.bind(inner),
    complete: inner.complete.bind(inner),
    testExposure: inner.testExposure.bind(inner),
    waitExposure: inner.waitExposure.bind(inner),
    notify: inner.notify.bind(inner),
    consumeNotifications: inner.consumeNotifications.bind(inner),
    serialize: inner.serialize.bind(inner),
    free: inner.free.bind(inner),
    // Only a dynamic window has these methods, and the API calls them on no other.
    attach: (memory) => inner.attach(memory),
    detach: (memory) => inner.detach(memory),
    resolveIndex: (target, index, span) => inner.resolveIndex(target, index, span),
  };
}
