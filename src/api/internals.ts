// The parts of the API that `--check` and `--trace` use. inspect/ is a separate bundle, so importing these modules
// there would create second copies of them; it receives this object instead.

import { PersistentCollective } from "./collectives/persistent.ts";
import { CartesianComm } from "./comm/comm.ts";
import { PartitionedRecvRequest, PartitionedSendRequest, partitionedHooks } from "./comm/partitioned.ts";
import { RequestImpl, requestHooks } from "./requests/request.ts";
import { workerReuse } from "./threads/worker-threads.ts";
import { DynamicWin } from "./windows/dynamic-win.ts";

export interface ApiInternals {
  /** By type of handle, the most derived classes. Every public method is defined by one of them or by a base class. */
  readonly classes: Record<"comm" | "window" | "request" | "persistent", readonly { readonly prototype: object }[]>;
  readonly requestHooks: typeof requestHooks;
  readonly partitionedHooks: typeof partitionedHooks;
  /** Keeps a worker thread from being reused until the program has read the result of its previous invocation. */
  deferWorkerReuse(): void;
}

export const internals: ApiInternals = {
  classes: {
    comm: [CartesianComm],
    window: [DynamicWin],
    request: [RequestImpl],
    persistent: [PersistentCollective, PartitionedRecvRequest, PartitionedSendRequest],
  },
  requestHooks,
  partitionedHooks,
  deferWorkerReuse() {
    workerReuse.onlyAfterResultRead = true;
  },
};
