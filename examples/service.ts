// An HTTP service that runs each request as a job on a pool. The server is one rank; the pool starts separate ranks.
//   mpi4ts -n 1 examples/service.ts
//   curl --data '[0, 0, 16, 0, 0]' 'localhost:8080/smooth?steps=2'
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { pool, world } from "mpi4ts";
import { parseOptions } from "./lib/options.ts";
import type { SmoothingJob } from "./service/smooth.ts";

const MAX_BODY_BYTES = 4 << 20;
const JOB_TIMEOUT_SECONDS = 60;

const port = parseOptions("mpi4ts -n 1 service.ts [--port N]", () => {
  if (world.size !== 1) throw new Error(`the server must run on 1 rank, not ${world.size}`);
  return Number(parseArgs({ options: { port: { type: "string", default: "8080" } } }).values.port);
});
const rankPool = pool(new URL("./service/smooth.ts", import.meta.url));
let pendingJobCount = 0;

async function runSmoothingJob(values: number[], steps: number, signal: AbortSignal): Promise<number[]> {
  const arrays = [rankPool.alloc(Float64Array, values.length), rankPool.alloc(Float64Array, values.length)];
  pendingJobCount++;
  try {
    arrays[0].set(values);
    await rankPool.run({ arrays, steps } satisfies SmoothingJob, { signal });
    return [...arrays[steps % 2]];
  } finally {
    pendingJobCount--;
    for (const array of arrays) rankPool.free(array);
  }
}

async function routeRequest(request: IncomingMessage, signal: AbortSignal): Promise<[status: number, body: unknown]> {
  const { pathname, searchParams } = new URL(request.url ?? "/", "http://localhost");
  if (pathname === "/health") return [200, { jobs: pendingJobCount }];
  if (pathname !== "/smooth" || request.method !== "POST") return [404, { error: "POST an array to /smooth?steps=N" }];
  const steps = Number(searchParams.get("steps") ?? 1);
  if (!Number.isSafeInteger(steps) || steps < 0) return [400, { error: "steps must be a non-negative integer" }];
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES))
    return [413, { error: `the body needs a Content-Length of at most ${MAX_BODY_BYTES}` }];
  const values = await json(request).catch(() => undefined);
  if (!Array.isArray(values) || !values.every(Number.isFinite))
    return [400, { error: "the body must be a JSON array of numbers" }];
  return [200, await runSmoothingJob(values, steps, signal)];
}

async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
  // The job is aborted when the client disconnects or the timeout expires.
  const controller = new AbortController();
  const timer = setTimeout(
    () => controller.abort(new Error(`the job timed out after ${JOB_TIMEOUT_SECONDS} s`)),
    1000 * JOB_TIMEOUT_SECONDS,
  );
  response.on("close", () => controller.abort());
  const [status, body] = await routeRequest(request, controller.signal).catch(
    (error) => [500, { error: error.message }] as const,
  );
  clearTimeout(timer);
  response.writeHead(status, { "content-type": "application/json" }).end(`${JSON.stringify(body)}\n`);
}

const server = createServer(handleRequest).listen(port, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
