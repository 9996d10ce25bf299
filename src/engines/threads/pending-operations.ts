// The operations and messages that a program leaves pending when it ends: those that peers need are completed, and the
// others are described, so that a pool can fail the job.

import { ScheduleExecutor } from "../../collectives/executor.ts";
import { hasTasks, listTasks, Operation } from "../../core/operation.ts";
import { createOtherReason, formatUnmatchedMessage, formatWaitReason } from "../../core/wait-reason.ts";
import { PACKET_TAG, PACKET_TRANSPORT_ID, UNEXPECTED_SENDER } from "../../shm/heap-layout.ts";
import { heapFloat64, heapInt32 } from "../../shm/thread-heap.ts";
import { isPartitionSetup } from "./context.ts";
import { postedQueue } from "./messages/receive.ts";
import { stopPollingChannels, withChannelsDrained } from "./messages/receive-progress.ts";
import { hasUnpolledSends, RendezvousSend, sendsRequiringProgress } from "./messages/rendezvous-send.ts";
import { formatCall, readSignature } from "./messages/signature.ts";
import { forEachUnexpectedSince, getEntryPacket } from "./messages/unexpected-queue.ts";
import { progress, progressIfPending, wait } from "./progress.ts";

/** A pending collective is on the task list, or listens to a receive or to a send, which is a task. */
function listPendingCollectives(): Operation[] {
  const items: unknown[] = [...listTasks(), ...postedQueue.toArray()];
  return items
    .flatMap((item) => (item instanceof Operation ? [item, item.listener] : []))
    .filter((item): item is ScheduleExecutor => item instanceof ScheduleExecutor && !item.done);
}

/** Blocks until no peer needs this thread to advance a send or a collective. */
export function finishSends(): void {
  while (hasTasks() || postedQueue.count !== 0 || hasUnpolledSends()) {
    progress();
    const operations = [...listPendingCollectives(), ...sendsRequiringProgress];
    for (const operation of operations) wait(operation);
    if (operations.length !== 0) continue;
    if (!hasUnpolledSends()) return;
    // An unpolled send cannot be listed, and may belong to a collective.
    wait({
      isReady: () => !hasUnpolledSends(),
      getWaitReason: () => createOtherReason("the other ranks to receive its messages"),
    });
  }
}

/**
 * Describes an incomplete request of this thread, if there is one. Sends are left to `findUnreceivedMessage`, because
 * the receiver may still be running. Afterwards, every unreceived message is visible to `mayHaveUnreceivedMessages`.
 */
export function findPendingRequest(): string | undefined {
  progressIfPending();
  stopPollingChannels();
  if (!hasTasks() && postedQueue.count === 0) return undefined;
  // An inactive partitioned request keeps its setup receive posted until the peer creates its side.
  const pending =
    postedQueue.toArray().find(({ transportId }) => !isPartitionSetup(transportId)) ??
    listTasks().find((task) => !(task instanceof RendezvousSend || (task instanceof Operation && task.done)));
  if (pending === undefined) return undefined;
  const reason = pending instanceof Operation ? formatWaitReason(pending.getWaitReason()) : "the data of a message";
  return `a pending request, which waits for ${reason}`;
}

/** Describes the oldest message that this rank has not received, if there is one. All ranks must have finished. */
export function findUnreceivedMessage(): string | undefined {
  let description: string | undefined;
  withChannelsDrained(() =>
    forEachUnexpectedSince(0, (entry) => {
      const packet = getEntryPacket(entry);
      if (description !== undefined || isPartitionSetup(heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1])) return;
      const source = heapInt32[entry + UNEXPECTED_SENDER];
      const signature = readSignature(packet);
      description = formatUnmatchedMessage(
        signature.call === 0
          ? { type: "message", source, tag: heapInt32[packet + PACKET_TAG], isOnOtherComm: false }
          : { type: "collective", source, call: formatCall(signature, 0) },
      );
    }),
  );
  return description && `${description} unreceived`;
}
