// Controls the detachment of ArrayBuffers that alias other memory. A transfer would move the alias to a new buffer, which
// could outlive the memory. `postMessage` and `structuredClone` already refuse to transfer external buffers.

const { transfer } = ArrayBuffer.prototype;

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** Empties `buffer` and every view of it. */
export function detachBuffer(buffer: ArrayBuffer): void {
  transfer.call(buffer, 0);
}

/** Whether Node has a file or socket request in progress, which accesses its buffer even if that is detached. */
export function hasPendingIo(): boolean {
  // `getActiveResourcesInfo` would also list every timer and socket.
  return (process as unknown as { _getActiveRequests(): unknown[] })._getActiveRequests().length !== 0;
}

/** Calls `check` before each call of a built-in method that transfers an ArrayBuffer on this thread. It may throw. */
export function guardTransfers(check: (call: string, buffer: ArrayBuffer) => void): void {
  const methods: [prototype: object, name: string][] = [
    [ArrayBuffer.prototype, "transfer"],
    [ArrayBuffer.prototype, "transferToFixedLength"],
    [ReadableByteStreamController.prototype, "enqueue"],
    [ReadableStreamBYOBRequest.prototype, "respondWithNewView"],
    [ReadableStreamBYOBReader.prototype, "read"],
  ];
  for (const [prototype, name] of methods) {
    const guarded = new Proxy(Reflect.get(prototype, name) as Method, {
      apply(method, receiver, args) {
        const buffer = ArrayBuffer.isView(args[0]) ? args[0].buffer : receiver;
        if (buffer instanceof ArrayBuffer) check(name, buffer);
        return Reflect.apply(method, receiver, args);
      },
    });
    Reflect.set(prototype, name, guarded);
  }
}
