// Lists this rank's unmatched messages for a deadlock report. One of them often has the wrong tag or communicator.

import type { UnmatchedMessage } from "../../../core/wait-reason.ts";
import { PACKET_TAG, PACKET_TRANSPORT_ID, UNEXPECTED_SENDER } from "../../../shm/heap-layout.ts";
import { heapFloat64, heapInt32 } from "../../../shm/thread-heap.ts";
import { postedQueue } from "./receive.ts";
import { withChannelsDrained } from "./receive-progress.ts";
import { formatCall, readSignature } from "./signature.ts";
import { forEachUnexpectedSince, getEntryPacket } from "./unexpected-queue.ts";

const MAX_REPORTED_MESSAGES = 3;

/** Returns the oldest few distinct messages in the unexpected queue, for a deadlock report. */
export function findUnmatchedMessages(): UnmatchedMessage[] {
  const userReceives = postedQueue.toArray().filter(({ transport }) => transport.signature.call === 0);
  const distinct = new Map<string, UnmatchedMessage>();
  const addMessage = (message: UnmatchedMessage): void => {
    if (distinct.size < MAX_REPORTED_MESSAGES) distinct.set(JSON.stringify(message), message);
  };
  withChannelsDrained(() =>
    forEachUnexpectedSince(0, (entry) => {
      const packet = getEntryPacket(entry);
      const source = heapInt32[entry + UNEXPECTED_SENDER];
      const signature = readSignature(packet);
      if (signature.call === 0) {
        const transportId = heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1];
        const isOnOtherComm =
          userReceives.length !== 0 && userReceives.every((receive) => receive.transportId !== transportId);
        addMessage({ type: "message", source, tag: heapInt32[packet + PACKET_TAG], isOnOtherComm });
      } else if (userReceives.length !== 0) {
        addMessage({ type: "collective", source, call: formatCall(signature, 0) });
      }
    }),
  );
  return [...distinct.values()];
}
