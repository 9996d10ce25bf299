// Receives that are not posted to the library. A receive of unknown length must probe until its message arrives. To
// preserve MPI's non-overtaking order, any later receive that could match the same message is queued behind it.

import { ANY_SOURCE, ANY_TAG } from "../../../core/constants.ts";
import type { Numbers } from "../../../core/element-types.ts";
import { scheduleTask, type Task } from "../../../core/operation.ts";
import { recordProgress } from "../../../shm/doorbell.ts";
import { pinAndGetAddress } from "../binding.ts";
import type { ContextCommunicators } from "../communicator.ts";
import { getDatatype, getNativeCount } from "../datatypes.ts";
import { checkReturnCode, mpi } from "../native.ts";
import { wait } from "../progress.ts";
import { enableBackgroundProgress, getNextRequestAddress } from "../requests.ts";
import { flag, flagAddress, getMessageBytes, STATUS_SOURCE, STATUS_TAG, status, statusAddress } from "../status.ts";
import { ReceiveRequest, toNativeSource, toNativeTag } from "./message-requests.ts";

const messageAddress = pinAndGetAddress(new Int32Array(2));

export class DeferredReceive extends ReceiveRequest {
  /** Whether a message longer than `data` is received into a new array. */
  resizesBuffer = false;
  queue: DeferredReceive[] | undefined = undefined;

  /** Starts receiving the message that the last `matchedProbe` matched. */
  receiveMatchedMessage(): void {
    const { type } = this;
    const length = Math.ceil(getMessageBytes(status, 0) / type.size);
    if (this.resizesBuffer && length > this.count) {
      this.data = new type.Array(length) as Numbers;
      this.count = length;
    }
    const { count, layout } = this;
    const datatype = getDatatype(type, count, layout);
    this.track(
      mpi.Imrecv(this.getPointer(0), getNativeCount(count, layout), datatype, messageAddress, getNextRequestAddress()),
    );
    if (!this.done && !this.poll()) enableBackgroundProgress();
  }

  removeFromQueue(): void {
    this.queue?.splice(this.queue.indexOf(this), 1);
    this.queue = undefined;
  }

  override cancel(): boolean {
    if (this.queue === undefined) {
      // The receive has matched, and the library may still be writing to its buffer.
      if (this.tableIndex >= 0) wait(this);
      return false;
    }
    this.removeFromQueue();
    return this.completeAsCanceled();
  }
}

export class DeferredReceiveQueue implements Task {
  readonly queue: DeferredReceive[] = [];
  private isScheduled = false;
  private readonly context: ContextCommunicators;

  constructor(context: ContextCommunicators) {
    this.context = context;
  }

  /** Returns the first queued receive that could match the same message as a receive with `source` and `tag`. */
  findEarlierReceive(source: number, tag: number): DeferredReceive | undefined {
    return this.queue.find(
      (other) =>
        (other.source === source || other.source === ANY_SOURCE || source === ANY_SOURCE) &&
        (other.tag === tag || other.tag === ANY_TAG || tag === ANY_TAG),
    );
  }

  add(receive: DeferredReceive): DeferredReceive {
    if (this.queue.length === 0 && this.matchedProbe(receive.source, receive.tag)) {
      receive.receiveMatchedMessage();
      return receive;
    }
    receive.queue = this.queue;
    this.queue.push(receive);
    if (!this.isScheduled) {
      this.isScheduled = true;
      this.context.retain();
      scheduleTask(this);
    }
    return receive;
  }

  /** Calls MPI_Iprobe. On success the message's envelope is in `status`. */
  probeMessage(source: number, tag: number): boolean {
    const comm = this.context.userComm.handle;
    checkReturnCode("probe", mpi.Iprobe(toNativeSource(source), toNativeTag(tag), comm, flagAddress, statusAddress));
    return flag[0] !== 0;
  }

  private matchedProbe(source: number, tag: number): boolean {
    const comm = this.context.userComm.handle;
    checkReturnCode(
      "probe",
      mpi.Improbe(toNativeSource(source), toNativeTag(tag), comm, flagAddress, messageAddress, statusAddress),
    );
    return flag[0] !== 0;
  }

  /**
   * Matches arrived messages to queued receives in order. A message may arrive just after an earlier receive has
   * probed, so if a later receive finds a message that the earlier one matches, the scan resumes at the earlier one.
   */
  matchMessages(): void {
    const { queue } = this;
    for (let index = 0; index < queue.length;) {
      const receive = queue[index];
      let { source, tag } = receive;
      if (index > 0) {
        if (!this.probeMessage(source, tag)) {
          index++;
          continue;
        }
        source = status[STATUS_SOURCE];
        tag = status[STATUS_TAG];
        const earliest = this.findEarlierReceive(source, tag) as DeferredReceive;
        if (earliest !== receive) {
          index = queue.indexOf(earliest);
          continue;
        }
      }
      if (this.matchedProbe(source, tag)) {
        recordProgress();
        receive.removeFromQueue();
        receive.receiveMatchedMessage();
      } else {
        index++;
      }
    }
  }

  advance(): boolean {
    this.matchMessages();
    if (this.queue.length !== 0) return false;
    this.isScheduled = false;
    this.context.release();
    return true;
  }
}
