// Resolves specifiers by TypeScript's rules, with esbuild's resolver: `paths` and `baseUrl` of tsconfig.json, omitted
// extensions, directory indexes, and ".js" for ".ts". Threads fall back to it after Node's resolver.

import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type PluginBuild } from "esbuild";

/** Maps each specifier that resolves to its file URL. Without `importerPath`, resolves from the working directory. */
export async function resolveSpecifiers(
  specifiers: readonly string[],
  importerPath: string | undefined,
): Promise<Map<string, string>> {
  const urls = new Map<string, string>();
  if (specifiers.length === 0) return urls;
  const resolveDir = importerPath ? dirname(importerPath) : process.cwd();

  async function resolveSpecifier(plugin: PluginBuild, specifier: string): Promise<void> {
    const target = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier;
    const result = await plugin.resolve(target, { kind: "import-statement", resolveDir, importer: importerPath });
    if (result.errors.length === 0 && result.namespace === "file") urls.set(specifier, pathToFileURL(result.path).href);
  }

  // esbuild exposes its resolver only to plugins. An empty build is used because a context keeps the process alive.
  const setup = (plugin: PluginBuild): void =>
    plugin.onStart(async () => {
      await Promise.allSettled(specifiers.map((specifier) => resolveSpecifier(plugin, specifier)));
    });
  await build({
    bundle: true,
    write: false,
    platform: "node",
    mainFields: ["main"],
    conditions: [],
    logLevel: "silent",
    plugins: [{ name: "resolve", setup }],
  });
  return urls;
}
