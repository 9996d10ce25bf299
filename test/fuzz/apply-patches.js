// Applies the patches of patches.js to the source, in memory.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PATCH_IMPORTS } from "./patches.js";

export const ROOT = join(import.meta.dirname, "../..");

function formatImport([namespace, file]) {
  const path = join(ROOT, file);
  assert.ok(existsSync(path), `PATCH_IMPORTS.${namespace} names ${file}, which does not exist`);
  return `import * as ${namespace} from ${JSON.stringify(path)};`;
}

/**
 * Applies `patches` in order, and returns a map from each patched file's absolute path to its new text. Line numbers
 * are preserved, for stack traces. Throws unless every search text occurs exactly once.
 */
export function applyPatches(patches) {
  const imports = Object.entries(PATCH_IMPORTS).map(formatImport).join("");
  const sources = new Map();
  for (const [file, searchText, replacementText] of patches) {
    const path = join(ROOT, "src", file);
    const parts = (sources.get(path) ?? imports + readFileSync(path, "utf8")).split(searchText);
    const matchCount = parts.length - 1;
    assert.equal(matchCount, 1, `src/${file} has ${matchCount} occurrences of \`${searchText}\`, expected 1`);
    sources.set(path, parts.join(replacementText.replaceAll("\n", " ")));
  }
  return sources;
}
