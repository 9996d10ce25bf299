// Logs collective calls. A collective creates happens-before edges only along its data flow: for example, the root of
// a broadcast may return before any other rank has entered it.

import type { Collective, CollectiveSpec, Slice } from "../../../core/collective.ts";
import { PROC_NULL } from "../../../core/constants.ts";
import { addCompletionCallback } from "../../interceptors/calls.ts";
import type { Scope } from "../../interceptors/engine.ts";
import { deriveKey } from "../../interceptors/keys.ts";
import { BUFFER_READ, BUFFER_WRITE, LOAD, STORE } from "../events.ts";
import { commitLog, log } from "./log.ts";
import { beginRequest, logBlockingAccess, logPendingAccess } from "./requests.ts";

type RankRange = [start: number, end: number];

/** Returns the ranks that must have entered the collective before this rank can have its result. */
function getDependencies({ name, root, recv, neighbors }: CollectiveSpec, { rank, members }: Scope): RankRange[] {
  if (name === "barrier") return [[0, members.length]];
  if (recv.every(({ count }) => count === 0)) return [];
  if (name === "bcast" || name === "scatter") return [[root, root + 1]];
  if (name === "scan" || name === "exscan") return [[0, rank]];
  if (!neighbors && recv.every(({ count }) => count !== 0)) return [[0, members.length]];
  const peers = (neighbors?.sources ?? [...members.keys()]).filter((_, block) => recv[block].count !== 0);
  return peers.filter((peer) => peer !== PROC_NULL).map((peer) => [peer, peer + 1]);
}

function getAccessedSlices(spec: CollectiveSpec, rank: number): { read: readonly Slice[]; written: readonly Slice[] } {
  const { name, root, send, recv, neighbors } = spec;
  if (name === "bcast" && rank === root) return { read: recv, written: [] };
  if (name === "exscan" && rank === 0) return { read: send, written: [] };
  const omitNullPeers = (slices: readonly Slice[], peers: readonly number[] | undefined): Slice[] =>
    slices.filter((_, edge) => slices.length !== peers?.length || peers[edge] !== PROC_NULL);
  return { read: omitNullPeers(send, neighbors?.destinations), written: omitNullPeers(recv, neighbors?.sources) };
}

/** Logs that this rank enters the collective with `tag` on `scope`. By default it depends on all ranks, as a barrier. */
export function logCollectiveEntry(
  requestId: number,
  { key, rank, members }: Scope,
  tag: number,
  dependencies: readonly RankRange[] = [[0, members.length]],
): void {
  log.enterCollective(requestId, deriveKey(key, tag), rank, members.length);
  for (const [start, end] of dependencies) log.addCollectiveDependency(requestId, start, end);
  commitLog();
}

export function wrapCollective(inner: Collective, spec: CollectiveSpec, scope: Scope): Collective {
  const dependencies = getDependencies(spec, scope);
  const { read, written } = getAccessedSlices(spec, scope.rank);
  // Persistent collectives have a tag space of their own.
  const logEntry = (requestId: number, tag: number): void =>
    logCollectiveEntry(requestId, scope, spec.form === "persistent" ? ~tag : tag, dependencies);
  return {
    start(buffers, tag) {
      const requestId = beginRequest();
      for (const { bufferIndex, offset, count } of read)
        logPendingAccess(requestId, BUFFER_READ, buffers[bufferIndex], offset, count);
      for (const { bufferIndex, offset, count } of written)
        logPendingAccess(requestId, BUFFER_WRITE, buffers[bufferIndex], offset, count);
      logEntry(requestId, tag);
      return inner.start(buffers, tag);
    },
    run(buffers, tag) {
      // The API may reuse `buffers` before the completion callback runs.
      const savedBuffers = [...buffers];
      for (const { bufferIndex, offset, count } of read) logBlockingAccess(LOAD, buffers[bufferIndex], offset, count);
      logEntry(beginRequest(), tag);
      addCompletionCallback(() => {
        for (const { bufferIndex, offset, count } of written)
          logBlockingAccess(STORE, savedBuffers[bufferIndex], offset, count);
      });
      return inner.run(buffers, tag);
    },
  };
}
