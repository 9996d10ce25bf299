// Creates a window of each flavor, so that a scenario can run on all of them.
import { alloc, free, world } from "mpi4ts";

function createWindowOver(memory, release = () => {}) {
  const win = world.createWindow(memory);
  return { win, local: win.local, getBase: () => 0, release };
}

const WINDOW_FACTORIES = {
  allocated(type, length) {
    const win = world.allocateWindow(type, length);
    return { win, local: win.local, getBase: () => 0, release() {} };
  },
  "created over alloc"(type, length) {
    const memory = alloc(type, length + 1);
    return createWindowOver(memory.subarray(1), () => free(memory));
  },
  "created over a SharedArrayBuffer"(type, length) {
    const bytes = type.BYTES_PER_ELEMENT;
    return createWindowOver(new type(new SharedArrayBuffer((length + 1) * bytes), bytes, length));
  },
  dynamic(type, length) {
    const win = world.createDynamicWindow(type);
    const local = alloc(type, length);
    const bases = world.allgatherObject(win.attach(local));
    return { win, local, getBase: (rank) => bases[rank], release: () => free(local) };
  },
};

export const WINDOW_FLAVORS = Object.keys(WINDOW_FACTORIES);

/**
 * Collective. Calls `body` with a zeroed window of that `flavor`. `getBase(rank)` returns the window index at which the
 * memory of `rank` begins.
 */
export function withWindow(flavor, type, length, body) {
  const { release, ...window } = WINDOW_FACTORIES[flavor](type, length);
  body(window);
  window.win.free();
  release();
}

/** Collective. Runs `body` in a passive epoch, after all earlier local stores and before all later local loads. */
export function withPassiveEpoch(win, body) {
  world.barrier();
  win.lockAll();
  body();
  win.unlockAll();
  world.barrier();
}
