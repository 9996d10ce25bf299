// The halo exchange in three RMA synchronization modes. Each puts this rank's boundary rows into the neighbors'
// windows, and returns when the neighbors' boundary rows have arrived.
import type { Win } from "mpi4ts";

export interface BoundaryRow {
  readonly row: Float64Array;
  readonly neighbor: number;
  /** The index of the ghost row in the neighbor's window. */
  readonly index: number;
}

export interface Halo extends Disposable {
  exchange(boundaryRows: readonly BoundaryRow[]): void;
}

/** Fence: every rank waits for all other ranks. */
function createFenceHalo(win: Win<Float64Array>): Halo {
  win.fence("noprecede");
  return {
    exchange(boundaryRows) {
      for (const { row, neighbor, index } of boundaryRows) win.put(row, neighbor, index);
      win.fence();
    },
    [Symbol.dispose]() {},
  };
}

/** Post, start, complete, wait: a rank waits only for its neighbors, but for both their posts and their data. */
function createPscwHalo(win: Win<Float64Array>): Halo {
  return {
    exchange(boundaryRows) {
      const neighbors = boundaryRows.map(({ neighbor }) => neighbor);
      win.post(neighbors);
      win.start(neighbors);
      for (const { row, neighbor, index } of boundaryRows) win.put(row, neighbor, index);
      win.complete();
      win.wait();
    },
    [Symbol.dispose]() {},
  };
}

/** Notified access: a rank waits only for its neighbors' data. */
function createNotifyHalo(win: Win<Float64Array>): Halo {
  win.lockAll();
  return {
    exchange(boundaryRows) {
      for (const { row, neighbor, index } of boundaryRows) win.putNotify(row, neighbor, index);
      for (const { neighbor } of boundaryRows) win.waitNotify(neighbor);
      win.flushLocal();
    },
    [Symbol.dispose]: () => win.unlockAll(),
  };
}

/** The keys are the values of the --sync option. */
export const haloFactories = { fence: createFenceHalo, pscw: createPscwHalo, notify: createNotifyHalo };
