// A thread's side of `--trace`. It uses only the engine interfaces and the public calls, so it works on either engine.

import type { Status } from "../../api/requests/types.ts";
import type { Collective, CollectiveSpec } from "../../core/collective.ts";
import { PROC_NULL } from "../../core/constants.ts";
import type { ElementType } from "../../core/element-types.ts";
import type { Engine } from "../../core/engine.ts";
import type { PointToPoint } from "../../core/transport.ts";
import type { InspectedThread } from "../../runtime/protocol.ts";
import { CALL_NAMES } from "../interceptors/call-table.ts";
import { addCallObserver, addCompletionCallback } from "../interceptors/calls.ts";
import { delegateTransport } from "../interceptors/delegates.ts";
import type { Interceptor, Scope } from "../interceptors/engine.ts";
import { getChannelKey } from "../interceptors/keys.ts";
import { measureClockOffset } from "./clock.ts";
import { Recorder } from "./recorder.ts";
import { allocateTraceArrays, MESSAGE_IN, MESSAGE_OUT, type TraceArrays, TraceBuffer } from "./trace-buffer.ts";
import { traceWindow } from "./windows.ts";

/** The one message that a traced thread sends to its supervisor. */
export interface ThreadRegistration {
  readonly rank: number;
  readonly isRankMain: boolean;
  readonly clockOffset: number;
  /** The call names that the NAME field of a record indexes. */
  readonly names: readonly string[];
  readonly arrays: TraceArrays;
}

type PeerCount = [peer: number, count: number];

function traceMessages(recorder: Recorder, inner: PointToPoint, scope: Scope): PointToPoint {
  const recordSend = (type: ElementType, count: number, dest: number, tag: number): void => {
    recorder.addBytesSent(scope, dest, count * type.size);
    recorder.recordFlowEndpoint(MESSAGE_OUT, getChannelKey(scope.key, scope.rank, dest, tag), 1);
  };
  const recordReceive = (status: unknown): void => {
    const { source = PROC_NULL, tag = 0 } = (status ?? {}) as Partial<Status>;
    if (source !== PROC_NULL)
      recorder.recordFlowEndpoint(MESSAGE_IN, getChannelKey(scope.key, source, scope.rank, tag), 1);
  };
  return {
    send(type, data, count, dest, tag) {
      recordSend(type, count, dest, tag);
      inner.send(type, data, count, dest, tag);
    },
    isend(type, data, offset, count, dest, tag) {
      recordSend(type, count, dest, tag);
      return inner.isend(type, data, offset, count, dest, tag);
    },
    issend(type, data, count, dest, tag) {
      recordSend(type, count, dest, tag);
      return inner.issend(type, data, count, dest, tag);
    },
    recv(type, data, count, source, tag) {
      const receive = inner.recv(type, data, count, source, tag);
      recordReceive(receive);
      return receive;
    },
    irecv(type, data, offset, count, source, tag) {
      addCompletionCallback(recordReceive);
      return inner.irecv(type, data, offset, count, source, tag);
    },
    irecvAnyLength(type, initialBuffer, source, tag) {
      addCompletionCallback(recordReceive);
      return inner.irecvAnyLength(type, initialBuffer, source, tag);
    },
    iprobe: inner.iprobe.bind(inner),
    probe: inner.probe.bind(inner),
  };
}

/** Returns the elements that this rank sends to each peer. Empty for a reduction, where it depends on the algorithm. */
function getSendCounts({ name, op, root, send, recv, neighbors }: CollectiveSpec, scope: Scope): PeerCount[] {
  const slices = name === "bcast" && scope.rank === root ? recv : send;
  const peers = name === "gather" ? [root] : (neighbors?.destinations ?? [...scope.members.keys()]);
  if (op || slices.length === 0) return [];
  const counts = peers.map((peer, block): PeerCount => [peer, (slices[block] ?? slices[0]).count]);
  return counts.filter(([peer]) => peer !== PROC_NULL && peer !== scope.rank);
}

function traceCollective(recorder: Recorder, inner: Collective, spec: CollectiveSpec, scope: Scope): Collective {
  const sendCounts = getSendCounts(spec, scope);
  if (sendCounts.length === 0) return inner;
  const recordTraffic = (): void => {
    for (const [peer, count] of sendCounts) recorder.addBytesSent(scope, peer, count * spec.type.size);
  };
  return {
    start(buffers, tag) {
      recordTraffic();
      return inner.start(buffers, tag);
    },
    run(buffers, tag) {
      recordTraffic();
      return inner.run(buffers, tag);
    },
  };
}

export function createTraceInterceptor({ world }: Engine, thread: InspectedThread, isRankMain: boolean): Interceptor {
  const arrays = allocateTraceArrays(world.members.length);
  const recorder = new Recorder(new TraceBuffer(arrays));
  const clockOffset = measureClockOffset();
  const registration: ThreadRegistration = { rank: world.rank, isRankMain, clockOffset, names: CALL_NAMES, arrays };
  thread.notifyInspector(registration);
  addCallObserver(recorder);
  return {
    wrapMessages: (inner, scope) => traceMessages(recorder, inner, scope),
    wrapPartitionTransport: (inner, scope) => ({
      ...delegateTransport(inner),
      isend(type, data, offset, count, dest, tag) {
        recorder.addBytesSent(scope, dest, count * type.size);
        return inner.isend(type, data, offset, count, dest, tag);
      },
    }),
    wrapCollective: (inner, spec, scope) => traceCollective(recorder, inner, spec, scope),
    wrapWindow: (inner, scope) => traceWindow(recorder, inner, scope),
  };
}
