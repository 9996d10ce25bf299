// Logs partitioned transfers. A send is one request; a receive is one request per partition.

import type { PartitionedObserver, PartitionedTransfer } from "../../../api/comm/partitioned.ts";
import { PROC_NULL } from "../../../core/constants.ts";
import { addCompletionCallback } from "../../interceptors/calls.ts";
import { getContextKey } from "../../interceptors/engine.ts";
import { deriveKey, getChannelKey } from "../../interceptors/keys.ts";
import { BUFFER_READ, BUFFER_WRITE } from "../events.ts";
import { flushAccesses } from "./access-table.ts";
import { commitLog, log } from "./log.ts";
import { endRequest, logPendingAccess } from "./requests.ts";

/** Any thread of the rank may call `ready` or `arrived`, so the id is computed. It is negative, unlike a generated id. */
function getRequestId({ id }: PartitionedTransfer, partition: number): number {
  return -1 - deriveKey(id, partition);
}

function getTransferKey({ direction, context, peer, tag }: PartitionedTransfer): number {
  const [source, dest] = direction === "send" ? [context.rank, peer] : [peer, context.rank];
  return getChannelKey(getContextKey(context), source, dest, tag);
}

function logPartitionAccess(transfer: PartitionedTransfer, requestId: number, partition: number): void {
  const { direction, data, partitionCount } = transfer;
  const length = data.length / partitionCount;
  logPendingAccess(requestId, direction === "send" ? BUFFER_READ : BUFFER_WRITE, data, partition * length, length);
}

export const partitionedObserver: PartitionedObserver = {
  onStart(transfer) {
    const isSend = transfer.direction === "send";
    const requestCount = transfer.peer === PROC_NULL ? 0 : isSend ? 1 : transfer.partitionCount;
    const requestIds = Array.from({ length: requestCount }, (_, partition) => getRequestId(transfer, partition));
    for (const [partition, requestId] of requestIds.entries()) {
      log.beginRequest(requestId);
      if (!isSend) logPartitionAccess(transfer, requestId, partition);
    }
    commitLog();
    addCompletionCallback(() => {
      flushAccesses();
      log.acquire(getTransferKey(transfer));
      for (const requestId of requestIds) endRequest(requestId);
    });
  },
  onReady(transfer, partition) {
    flushAccesses();
    logPartitionAccess(transfer, getRequestId(transfer, 0), partition);
    log.release(getTransferKey(transfer));
    commitLog();
  },
  onArrived(transfer, partition) {
    log.acquire(getTransferKey(transfer));
    endRequest(getRequestId(transfer, partition), 1);
  },
};
