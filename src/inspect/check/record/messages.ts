// Logs point-to-point calls. Every send is executed as a synchronous send, which is the MPI standard's test of a safe
// program: one that relies on buffering then deadlocks. The log holds the mode that the program requested, so the
// analyzer infers no ordering from the substitution.

import type { CheckerSupport } from "../../../core/checker-support.ts";
import { type ElementType, OBJECT } from "../../../core/element-types.ts";
import type { Engine } from "../../../core/engine.ts";
import type { Data } from "../../../core/layout.ts";
import type { Operation } from "../../../core/operation.ts";
import { createArraySpinlocks } from "../../../core/spinlock.ts";
import type { Envelope, PointToPoint, ReceiveOperation } from "../../../core/transport.ts";
import { addCompletionCallback, currentCall } from "../../interceptors/calls.ts";
import type { Interceptor, Scope } from "../../interceptors/engine.ts";
import { getChannelKey } from "../../interceptors/keys.ts";
import { BUFFER_READ, BUFFER_WRITE, LOAD, STORE } from "../events.ts";
import { commitLog, log } from "./log.ts";
import { beginRequest, logBlockingAccess, logPendingAccess } from "./requests.ts";

interface PostedReceive {
  readonly requestId: number;
  readonly transport: PointToPoint;
  readonly scope: Scope;
}

/** `sendLockWords` has one spinlock per world rank. */
export function createMessageWrapper(
  engine: Engine,
  support: CheckerSupport,
  sendLockWords: Int32Array,
): Interceptor["wrapMessages"] {
  const sendLocks = createArraySpinlocks(sendLockWords);
  const postedReceives = new Map<Operation, PostedReceive>();
  /** The receive that is being posted, which can match before the engine has returned its operation. */
  let receiveInProgress: PostedReceive | undefined;
  support.observeMatches((operation, transport, source, tag) => {
    const receive =
      postedReceives.get(operation) ?? (transport === receiveInProgress?.transport ? receiveInProgress : undefined);
    if (receive === undefined) return;
    if (!postedReceives.delete(operation)) receiveInProgress = undefined;
    log.matchReceive(receive.requestId, getChannelKey(receive.scope.key, source, receive.scope.rank, tag));
    commitLog();
  });

  return (inner, scope) => {
    function startSend(
      type: ElementType,
      data: Data,
      count: number,
      dest: number,
      tag: number,
      isSynchronous: number,
    ): Operation {
      const requestId = beginRequest();
      // Element types are compared by id, because this bundle has its own copies of them.
      if (type.id !== OBJECT.id) {
        if (currentCall.properties.returnsRequest) logPendingAccess(requestId, BUFFER_READ, data, 0, count);
        else logBlockingAccess(LOAD, data, 0, count);
      }
      log.send(requestId, getChannelKey(scope.key, scope.rank, dest, tag), isSynchronous, scope.members[dest], tag);
      // The threads of a rank must send their messages in the order in which they commit the events.
      return sendLocks.withLock(engine.world.rank, () => {
        commitLog();
        return inner.issend(type, data, count, dest, tag);
      });
    }

    function postReceive(requestId: number, startReceive: () => ReceiveOperation): ReceiveOperation {
      const receive = { requestId, transport: inner, scope };
      receiveInProgress = receive;
      const operation = startReceive();
      if (receiveInProgress === receive) {
        postedReceives.set(operation, receive);
        // A canceled receive never matches. The engine may have reused `operation` by the time this callback runs.
        addCompletionCallback(() => postedReceives.get(operation) === receive && postedReceives.delete(operation));
      }
      receiveInProgress = undefined;
      return operation;
    }

    function logProbe<E extends Envelope | undefined>(envelope: E): E {
      if (envelope) log.probe(getChannelKey(scope.key, envelope.source, scope.rank, envelope.tag));
      return envelope;
    }

    return {
      isend: (type, data, _offset, count, dest, tag) => startSend(type, data, count, dest, tag, 0),
      issend: (type, data, count, dest, tag) => startSend(type, data, count, dest, tag, 1),
      send(type, data, count, dest, tag) {
        const operation = startSend(type, data, count, dest, tag, 0);
        if (!operation.done) engine.wait(operation);
        operation.release();
      },
      irecv(type, data, offset, count, source, tag) {
        const requestId = beginRequest();
        logPendingAccess(requestId, BUFFER_WRITE, data, offset, count);
        return postReceive(requestId, () => inner.irecv(type, data, offset, count, source, tag));
      },
      recv(type, data, count, source, tag) {
        const operation = postReceive(beginRequest(), () => inner.irecv(type, data, 0, count, source, tag));
        if (!operation.done) engine.wait(operation);
        const receivedCount = operation.failure ? 0 : operation.count;
        addCompletionCallback(() => logBlockingAccess(STORE, data, 0, receivedCount));
        return operation;
      },
      irecvAnyLength: (type, initialBuffer, source, tag) =>
        postReceive(beginRequest(), () => inner.irecvAnyLength(type, initialBuffer, source, tag)),
      iprobe: (source, tag, type) => logProbe(inner.iprobe(source, tag, type)),
      probe: (source, tag, type) => logProbe(inner.probe(source, tag, type)),
    };
  };
}
