// A thread that runs a persistent collective repeatedly.
import type { Persistent } from "mpi4ts";

/** `request` was matched with the other ranks' requests when it was created, so concurrent requests need no tags. */
export default function runRepeatedly({ request, roundCount }: { request: Persistent; roundCount: number }): void {
  for (let round = 0; round < roundCount; round++) request.run();
}
