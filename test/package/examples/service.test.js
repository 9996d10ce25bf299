// Tests examples/service.ts through its HTTP interface.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { CLI, createProject } from "../../support/project.js";

const SERVICE_PATH = fileURLToPath(new URL("../../../examples/service.ts", import.meta.url));

test("service.ts responds while a job runs, and after a job fails or is aborted", {
  timeout: 60_000,
}, async (t) => {
  const { child, ended } = createProject(t, {}).start([CLI, "-n", "1", SERVICE_PATH, "--port", "0"]);
  t.after(() => child.kill() && ended);
  const [listeningLine] = await once(createInterface(child.stdout), "line");
  const fetchJson = async (path, options) => {
    const response = await fetch(new URL(path, listeningLine.split(" ").at(-1)), options);
    return [response.status, await response.json()];
  };
  const postSmooth = (body, steps, signal) => fetchJson(`/smooth?steps=${steps}`, { method: "POST", body, signal });
  const assertSmoothSucceeds = async () =>
    assert.deepEqual(await postSmooth("[0, 0, 16, 0, 0]", 2), [200, [1, 4, 6, 4, 1]]);

  await assertSmoothSucceeds();
  assert.equal((await postSmooth("[1, 2", 1))[0], 400);
  assert.equal((await postSmooth("[1]", -1))[0], 400);
  assert.deepEqual(await postSmooth("[0, 0, 0, 1e308]", 1), [500, { error: "element 3 overflowed" }]);
  await assertSmoothSucceeds();

  const controller = new AbortController();
  const longRequest = postSmooth("[1, 2, 3, 4]", 1e15, controller.signal);
  while ((await fetchJson("/health"))[1].jobs === 0);
  const queuedRequest = assertSmoothSucceeds();
  while ((await fetchJson("/health"))[1].jobs === 1);
  controller.abort();
  await assert.rejects(longRequest, { name: "AbortError" });
  await queuedRequest;
  assert.deepEqual(await fetchJson("/health"), [200, { jobs: 0 }]);
});
