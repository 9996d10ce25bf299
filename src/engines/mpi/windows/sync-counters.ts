// Delivers a window's post, complete and notification signals as accumulates into its control window. Each rank's
// counters there are: one of posts for each peer, one of completes for each peer, and the notification counters.

import type { Condition } from "../../../core/operation.ts";
import { type Signal, SyncCounters } from "../../../shm/sync-counters.ts";
import { wait } from "../progress.ts";
import type { ControlWindow } from "./control-window.ts";
import { SYNC_COUNTS } from "./shared-state.ts";

export class MpiSyncCounters extends SyncCounters {
  private readonly control: ControlWindow;
  private readonly rank: number;

  constructor(control: ControlWindow, members: readonly number[], rank: number, stateIndex: number) {
    super(members, stateIndex + SYNC_COUNTS);
    this.control = control;
    this.rank = rank;
  }

  protected sendSignal(peer: number, signal: Signal): void {
    this.control.incrementCounter(peer, signal * this.members.length + this.rank);
  }

  protected flushSignals(peers: readonly number[]): void {
    this.control.flushTargets(peers);
  }

  protected loadSignal(peer: number, signal: Signal): number {
    return this.control.loadCounter(signal * this.members.length + peer);
  }

  protected loadNotificationCount(counter: number): number {
    return this.control.loadCounter(2 * this.members.length + counter);
  }

  protected wait(condition: Condition): void {
    wait(condition);
  }

  notify(target: number, counter: number): void {
    this.control.incrementCounter(target, 2 * this.members.length + counter);
    this.control.flush(target);
  }
}
