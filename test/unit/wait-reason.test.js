// The text of wait reasons, which deadlock reports print after "waits for".

import assert from "node:assert/strict";
import { test } from "node:test";
import { ANY_SOURCE, ANY_TAG } from "../../src/core/constants.ts";
import { createOtherReason, createReceiveReason, formatWaitReason } from "../../src/core/wait-reason.ts";

const MEMBERS = [4, 7];
const receive = createReceiveReason(MEMBERS, 1, 0);
const send = { type: "send", dest: 2, tag: 5 };

for (const [reason, expected] of [
  [receive, "a message from rank 7 with tag 0"],
  [createReceiveReason(MEMBERS, 0, ANY_TAG), "a message from rank 4"],
  [createReceiveReason(MEMBERS, ANY_SOURCE, 3), "a message from any rank with tag 3"],
  [send, "rank 2 to receive its message with tag 5"],
  [{ type: "collective", collective: "barrier", peers: [0, 3] }, "rank 0, rank 3 in barrier"],
  [{ type: "collective", collective: "bcast", peers: [] }, "the other ranks in bcast"],
  [{ type: "lock", mode: "shared", target: 1, holders: [] }, "a shared lock on rank 1"],
  [
    { type: "lock", mode: "exclusive", target: 1, holders: [0, 2] },
    "an exclusive lock on rank 1, held by rank 0, rank 2",
  ],
  [{ type: "peerCall", ranks: [3], call: "post" }, "rank 3 to call post"],
  [
    { type: "any", reasons: [receive, send, { ...receive }], hasMore: false },
    "a message from rank 7 with tag 0, or rank 2 to receive its message with tag 5",
  ],
  [{ type: "any", reasons: [receive], hasMore: true }, "a message from rank 7 with tag 0, or another of its requests"],
  [createOtherReason("a thread"), "a thread"],
]) {
  test(`formatWaitReason returns "${expected}"`, () => assert.equal(formatWaitReason(reason), expected));
}
