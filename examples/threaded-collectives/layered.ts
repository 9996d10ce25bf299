// A user-defined nonblocking collective, implemented by running a blocking collective on a thread.
import { type Comm, type Request, thread } from "mpi4ts";

/** Collective. Returns a request whose result, on every rank, is the union of all ranks' `words`. */
export function iunion(parent: Comm, words: readonly string[]): Request<Set<string>> {
  // A private communicator prevents the thread's collectives from matching the caller's.
  const comm = parent.dupLocal() ?? parent.dup();
  return thread(import.meta.url, { comm, words });
}

/** The entry point of the thread, which frees `comm`. */
export default function computeUnion({ comm, words }: { comm: Comm; words: readonly string[] }): Set<string> {
  using privateComm = comm;
  return new Set(privateComm.allgatherObject(words).flat());
}
