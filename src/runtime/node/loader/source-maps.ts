// Edits the inline source maps of compiled modules.

import { decode, encode } from "@jridgewell/sourcemap-codec";

const INLINE_MAP_PREFIX = "//# sourceMappingURL=data:application/json;base64,";
/** Error reports and the wait table omit stack frames that have this file name. */
const HELPER_SOURCE = "mpi4ts:helpers";

interface SourceMap {
  sourceRoot?: string;
  sources: string[];
  mappings: string;
}

function editSourceMap(code: string, edit: (map: SourceMap) => void): string {
  const mapOffset = code.lastIndexOf(INLINE_MAP_PREFIX) + INLINE_MAP_PREFIX.length;
  const map: SourceMap = JSON.parse(Buffer.from(code.slice(mapOffset), "base64").toString());
  edit(map);
  return `${code.slice(0, mapOffset)}${Buffer.from(JSON.stringify(map)).toString("base64")}\n`;
}

/** Replaces each source, a URL relative to `moduleUrl`, with a percent-encoded absolute path, for the inspector. */
export function makeSourcesAbsolute(code: string, moduleUrl: URL): string {
  return editSourceMap(code, (map) => {
    map.sourceRoot = "file://";
    map.sources = map.sources.map((source) => URL.parse(source, moduleUrl.href)?.pathname ?? source);
  });
}

/**
 * Maps the helper functions that esbuild emits at the top of a module to `HELPER_SOURCE`. An unmapped stack frame would
 * show the user's file name with a line number of the compiled code.
 */
export function mapHelperFunctions(code: string): string {
  if (!/^var __\w+ = /m.test(code)) return code;
  return editSourceMap(code, (map) => {
    const [firstLine, ...otherLines] = decode(map.mappings);
    if (firstLine.length > 0) return;
    map.sources = [...map.sources.map((source) => `${map.sourceRoot}${source}`), HELPER_SOURCE];
    map.sourceRoot = "";
    map.mappings = encode([[[0, map.sources.length - 1, 0, 0]], ...otherLines]);
  });
}
