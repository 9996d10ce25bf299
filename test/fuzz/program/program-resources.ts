// The communicators and windows that the steps of one random program share.
import { ModeledWindow } from "./modeled-window.ts";

const COMMUNICATOR_FACTORIES = {
  parent: (comm) => comm,
  dup: (comm) => comm.dup({ mixedCollectives: true }),
  local: (comm) => comm.dupLocal() ?? comm.dup(),
  halves: (comm) => comm.split(comm.rank % 2, -comm.rank),
};

export const COMMUNICATOR_NAMES = Object.keys(COMMUNICATOR_FACTORIES);

/** Each resource is created, collectively, by the first step that needs it. */
export class ProgramResources {
  #comm;
  #programNumber;
  #communicators = new Map();
  #windows = new Map();

  constructor(comm, programNumber) {
    this.#comm = comm;
    this.#programNumber = programNumber;
  }

  getCommunicator(name) {
    return this.#communicators.getOrInsertComputed(name, () => COMMUNICATOR_FACTORIES[name](this.#comm));
  }

  getWindow(name) {
    return this.#windows.getOrInsertComputed(
      name,
      () => new ModeledWindow(this.getCommunicator(name), this.#programNumber, name),
    );
  }

  free() {
    for (const window of this.#windows.values()) window.free();
    for (const comm of this.#communicators.values()) if (comm !== this.#comm) comm.free();
  }
}
