// Builds the product with its own bundler configuration but patched source, so that the product needs no test hooks.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "rolldown";
import configs from "../../rolldown.config.js";
import { CLI } from "../support/job.js";
import { applyPatches, ROOT } from "./apply-patches.js";
import { JITTER_PATCHES } from "./patches.js";

/** Writes the jitter build, with any `extraPatches`, to build/`buildName`/dist. Returns the path of its CLI. */
export async function createJitterBuild(buildName = "jitter", extraPatches = []) {
  const outputDirectory = join(ROOT, "build", buildName, "dist");
  const patchedSources = applyPatches([...JITTER_PATCHES, ...extraPatches]);
  const unbundledPaths = new Set(patchedSources.keys());
  const patchPlugin = {
    name: "patches",
    load(path) {
      unbundledPaths.delete(path);
      return patchedSources.get(path) ?? null;
    },
  };
  rmSync(outputDirectory, { recursive: true, force: true });
  for (const config of configs) {
    const plugins = [patchPlugin, ...(config.plugins ?? [])];
    const output = { ...config.output, dir: outputDirectory };
    await build({ ...config, cwd: ROOT, logLevel: "silent", plugins, output });
  }
  assert.deepEqual([...unbundledPaths], [], "these patched files are not part of any bundle");

  return join(outputDirectory, basename(CLI));
}
