// The pending operations of one step on one rank. Frees, detaches and resizes their buffers at random, and determines
// which errors their completion may then report.
import assert from "node:assert/strict";
import { catchBufferError, INVALIDATIONS_BY_MEMORY, writeStaleViews } from "../invalidatable-buffer.ts";

interface OperationOptions {
  /** Whether the buffers may be detached or resized. False if a later round uses them. */
  canInvalidate?: boolean;
  /** The operation may release its buffers before the program observes its completion, so `free` may succeed. */
  canReleaseEarly?: boolean;
  /** The call has already read the buffers, so invalidating them must not cause an error. */
  ignoresInvalidation?: boolean;
  /** For a receive: the sender may invalidate its buffer. */
  canSenderFail?: boolean;
}

export class PendingOperations {
  #random;
  #isEnabled;
  /** Lists of operations, by the request or window that completes them. */
  #operationsByOwner = new Map();

  /** Unless `isEnabled`, no buffer is misused. A rejected `free` makes progress, which could hide a lost wakeup. */
  constructor(random, isEnabled) {
    this.#random = random;
    this.#isEnabled = isEnabled;
  }

  /** Records that `buffers` are in use until `owner`, a request or window, completes. Returns `owner`. */
  add(owner, buffers, options: OperationOptions = {}) {
    const operation = { canInvalidate: true, ...options, buffers };
    this.#operationsByOwner.getOrInsert(owner, []).push(operation);
    if (this.#isEnabled && this.#random.isOneIn(4)) this.#misuseBuffer(operation);
    return owner;
  }

  /** Allows the invalidation of the buffers of `owner` from now on. */
  allowInvalidation(owner) {
    for (const operation of this.#operationsByOwner.get(owner)) operation.canInvalidate = true;
  }

  misuseBuffers() {
    if (!this.#isEnabled) return;
    writeStaleViews();
    for (const operations of this.#operationsByOwner.values())
      for (const operation of operations) if (this.#random.isOneIn(4)) this.#misuseBuffer(operation);
  }

  /** The number of random draws is constant, so that the outcome of a `free` does not affect later choices. */
  #misuseBuffer({ buffers, canInvalidate, canReleaseEarly }) {
    const buffer = this.#random.pick(buffers);
    const invalidation = this.#random.pick(INVALIDATIONS_BY_MEMORY[buffer?.memoryType] ?? []);
    const newLengthFraction = this.#random.nextInt(4) / 4;
    if (!buffer || buffer.isEmpty || buffer.isFreed || buffer.invalidation) return;
    if (buffer.memoryType === "alloc") {
      if (canReleaseEarly) catchBufferError(() => buffer.release());
      else buffer.assertFreeFails();
    } else if (invalidation && canInvalidate) buffer.invalidate(invalidation, newLengthFraction);
  }

  /** Removes the operations of `owner`. Throws `error`, the ERR_BUFFER of their completion, unless it has a cause. */
  remove(owner, error = undefined) {
    const operations = this.#operationsByOwner.get(owner) ?? [];
    this.#operationsByOwner.delete(owner);
    let hasCause = false;
    for (const { buffers, ignoresInvalidation, canSenderFail = false } of operations) {
      const isInvalidated = !ignoresInvalidation && buffers.some(({ invalidation }) => invalidation);
      const hasFailed = error !== undefined && (isInvalidated || canSenderFail);
      if (hasFailed && !isInvalidated)
        assert.match(error.message, /send buffer on rank \d+/, "the error of a receive does not name the sender");
      for (const buffer of buffers) buffer.recordCompletion(hasFailed);
      hasCause ||= hasFailed;
    }
    if (error && !hasCause) throw error;
  }
}
