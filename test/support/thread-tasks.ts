// Lets a topic define the functions that its threads run next to its scenarios.
import { thread } from "mpi4ts";

/**
 * `defineTask(body)` returns a function that runs `body` on a new thread and returns the thread's request. The module
 * at `moduleUrl` must export `entry` as its default, and call `defineTask` only at its top level: each thread evaluates
 * the module again, and must assign the same index to each task.
 */
export function createThreadTasks(moduleUrl) {
  const bodies = [];
  return {
    entry: ({ index, input }) => bodies[index](input),
    defineTask(body) {
      const index = bodies.push(body) - 1;
      return (input = undefined) => thread<ReturnType<typeof body>>(moduleUrl, { index, input });
    },
  };
}
