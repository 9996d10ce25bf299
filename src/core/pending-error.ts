// An error that is propagating to the program while its thread blocks. If that wait turns out to be a deadlock, the
// error is its cause, and is reported instead of the deadlock.

import { getThreadSingleton } from "#platform";

/** A thrown value, boxed because `undefined` can be thrown too. */
export type Thrown = { readonly error: unknown };

interface PendingErrors {
  /** Set while `waitAll` waits for the requests that follow a failed one. */
  inWaitAll: Thrown | undefined;
  /** Set while `using` disposes of resources because of the error. Disposing of a window waits for the other ranks. */
  unwinding: Thrown | undefined;
  /** Returns the error of a failed thread whose request the program has not waited for. */
  findThreadError(): Thrown | undefined;
}

export const pendingError = getThreadSingleton<PendingErrors>("pendingError", () => ({
  inWaitAll: undefined,
  unwinding: undefined,
  findThreadError: () => undefined,
}));
