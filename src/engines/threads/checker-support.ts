// The threads engine's hooks for `--check`.

import type { CheckerSupport } from "../../core/checker-support.ts";
import { findBufferSegment, NO_SEGMENT } from "../../shm/segments.ts";
import { workspace } from "../../shm/workspace.ts";
import { matchObserver } from "./messages/receive.ts";
import type { ThreadTransport } from "./messages/transport.ts";

export const checkerSupport: CheckerSupport = {
  findSegmentId(buffer) {
    const segment = findBufferSegment(buffer);
    return segment === NO_SEGMENT ? undefined : segment;
  },
  synchronizeCollectives() {
    workspace.synchronizesRootedCalls = true;
  },
  createSynchronousSend: (transport) => (type, data, offset, count, dest, tag) =>
    (transport as ThreadTransport).isend(type, data, offset, count, dest, tag, false, true),
  observeMatches(callback) {
    matchObserver.onMatch = callback;
  },
};
