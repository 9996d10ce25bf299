// The base class of `Counter`, `Mutex` and `GlobalArray`.

import type { Numbers, Win } from "mpi4ts";
import { throwMpiError } from "./checks.ts";

/** An object that owns one RMA window. */
export abstract class WindowTool<A extends Numbers> implements Disposable {
  /** @internal */
  private readonly className: string;
  /** @internal `undefined` after `free`. */
  private win: Win<A> | undefined;

  /** @internal */
  constructor(className: string, win: Win<A>) {
    this.className = className;
    this.win = win;
    // Makes `thread` reject this object as an argument, because a serialized copy would have no methods.
    Object.defineProperty(this, Symbol.for("mpi4ts.threadBound"), { value: className });
    // Lets a pool job end while the object's own epoch is open, but not in a state that `describeOpenState` reports.
    Object.defineProperty(win, Symbol.for("mpi4ts.toolWindow"), { value: () => this.describeOpenState() });
  }

  /** @internal Describes a state that would affect the next job of a pool, if the object is in one. */
  protected describeOpenState(): string | undefined {
    return undefined;
  }

  /** @internal */
  protected getWindow(methodName: string): Win<A> {
    return this.win ?? throwMpiError("ERR_WIN", `${methodName}: called on a freed ${this.className}`);
  }

  /** @internal Called before `win` is freed. By default, ends the `lockAll` epoch that the constructor opened. */
  protected prepareFree(win: Win<A>): void {
    win.unlockAll();
  }

  /** Frees the object's window. Collective; blocks until every rank has called it. Built on `MPI_Win_free`. */
  free(): void {
    const win = this.getWindow("free");
    this.prepareFree(win);
    this.win = undefined;
    win.free();
  }

  /** Calls `free`, which is collective, unless the object is already freed. */
  [Symbol.dispose](): void {
    if (this.win) this.free();
  }
}
