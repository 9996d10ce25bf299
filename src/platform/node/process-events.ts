// Hooks around the exit events of a thread. They wrap `process.emit`, because a listener can neither run after all
// other listeners nor hide an event from them.

type Emit = (event: string, ...args: unknown[]) => boolean;

function wrapEmit(wrapper: (emitToListeners: () => boolean, event: string, firstArgument: unknown) => boolean): void {
  const emit = process.emit as Emit;
  (process.emit as Emit) = function (this: NodeJS.Process, event, ...args) {
    return wrapper(() => emit.call(this, event, ...args), event, args[0]);
  };
}

/** Calls `callback` when this thread exits, after the program's own "exit" listeners, which may still communicate. */
export function runAfterExitListeners(callback: (exitCode: number) => unknown): void {
  wrapEmit((emitToListeners, event, exitCode) => {
    const hadListeners = emitToListeners();
    if (event === "exit") callback(Number(process.exitCode ?? exitCode));
    return hadListeners;
  });
}

/** Calls `callback` when the event loop is empty. If it returns true, the program's listeners get no "beforeExit". */
export function interceptBeforeExit(callback: () => boolean): void {
  wrapEmit((emitToListeners, event) => (event === "beforeExit" && callback()) || emitToListeners());
}
