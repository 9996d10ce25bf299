// For each type of handle, creates this thread's object for a handle that another thread of the rank has sent.

import type { ContextDescriptor } from "../../core/context.ts";
import { ELEMENT_TYPES } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import {
  type CollectiveInitArguments,
  checkInitArguments,
  PersistentCollective,
  type SharedParameters,
} from "../collectives/persistent.ts";
import { createComm } from "../comm/comm.ts";
import type { CommAttributes } from "../comm/comm-base.ts";
import { PartitionedRecvRequest, PartitionedSendRequest } from "../comm/partitioned.ts";
import { PersistentRecv, PersistentSend } from "../comm/persistent-messages.ts";
import { Bundle } from "../requests/bundle.ts";
import { DynamicWin } from "../windows/dynamic-win.ts";
import { Win, type WinArguments } from "../windows/win.ts";
import type { HandleFactories } from "./handles.ts";

export const HANDLE_FACTORIES: HandleFactories = {
  comm: ({ context, attributes }: { context: ContextDescriptor; attributes: CommAttributes }, state) =>
    createComm(engine.deserializeContext(context), attributes, state),
  window: ({ window, group, typeId, isDynamic, peerState }: WinArguments, state) =>
    new (isDynamic ? DynamicWin : Win)(
      engine.deserializeWindow(window),
      group,
      state,
      ELEMENT_TYPES[typeId],
    ).markShared(peerState),
  collective: (
    { initArguments, sharedParameters }: { initArguments: CollectiveInitArguments; sharedParameters: SharedParameters },
    state,
  ) => new PersistentCollective(initArguments, checkInitArguments(initArguments), sharedParameters, state),
  sendInit: (argument, state) => new PersistentSend(argument, state),
  recvInit: (argument, state) => new PersistentRecv(argument, state),
  psendInit: (argument, state) => new PartitionedSendRequest(argument, state),
  precvInit: (argument, state) => new PartitionedRecvRequest(argument, state),
  bundle: (argument, state) => new Bundle(argument, state),
};
