// Inserts text into a compiled module, and keeps its inline source map pointing at the user's source.

import { decode, encode, type SourceMapMappings } from "@jridgewell/sourcemap-codec";
import { type Node, type Program, parse, type SourceLocation } from "acorn";
import { MagicString } from "magic-string";
import { type Site, shortenPath, UNKNOWN_SITE } from "./sites.ts";

const SOURCE_MAP_PREFIX = "//# sourceMappingURL=data:application/json;base64,";

/** Inserted text must contain no line break, because only the columns of the source map are adjusted. */
export class ModuleEditor {
  readonly program: Program;
  private readonly output: MagicString;
  private readonly sites: Site[];
  private readonly sourceMap: { sources: string[]; mappings: string };
  private readonly mappings: SourceMapMappings;
  private readonly sourcePaths: string[];

  /** `compiledText` must end with an inline source map. `addSite` appends to `sites`. */
  constructor(compiledText: string, sites: Site[]) {
    const sourceMapOffset = compiledText.lastIndexOf(SOURCE_MAP_PREFIX);
    const code = compiledText.slice(0, sourceMapOffset);
    const encodedMap = compiledText.slice(sourceMapOffset + SOURCE_MAP_PREFIX.length);
    this.program = parse(code, { ecmaVersion: "latest", sourceType: "module", locations: true });
    this.output = new MagicString(code);
    this.sites = sites;
    this.sourceMap = JSON.parse(Buffer.from(encodedMap, "base64").toString());
    this.mappings = decode(this.sourceMap.mappings);
    // The loader provides `sources` as percent-encoded absolute paths.
    this.sourcePaths = this.sourceMap.sources.map((source) => shortenPath(decodeURIComponent(source)));
  }

  /** Adds a site at the start of `node` and returns its index. Returns UNKNOWN_SITE in compiler-generated code. */
  addSite(operation: string, node: Node): number {
    const { line, column } = (node.loc as SourceLocation).start;
    const segment = this.mappings[line - 1]?.findLast(([segmentColumn]) => segmentColumn <= column);
    if (segment === undefined || segment.length === 1) return UNKNOWN_SITE;
    const [, sourceIndex, sourceLine, sourceColumn] = segment;
    const sourceLocation = `${this.sourcePaths[sourceIndex]}:${sourceLine + 1}:${sourceColumn + 1}`;
    return this.sites.push({ operation, sourceLocation }) - 1;
  }

  /** At equal offsets, the text of a later call encloses the text of an earlier call. */
  wrapNode({ start, end }: Node, prefix: string, suffix: string): void {
    this.output.prependRight(start, prefix).appendLeft(end, suffix);
  }

  insertText(offset: number, text: string): void {
    this.output.appendLeft(offset, text);
  }

  replaceCharacter(offset: number, text: string): void {
    this.output.update(offset, offset + 1, text);
  }

  /** Returns the edited code with its inline source map. */
  generateCode(): string {
    // This map has a segment at the start of each line and after each insertion.
    const editMappings = this.output.generateDecodedMap().mappings;
    for (const [line, segments] of this.mappings.entries()) {
      for (const segment of segments) {
        // The comparison is strict so that text inserted in front of a token maps to that token.
        const edit = editMappings[line]?.findLast(([, , , column = 0]) => column < segment[0]);
        if (edit) segment[0] += edit[0] - (edit[3] ?? 0);
      }
    }
    const sourceMap = JSON.stringify({ ...this.sourceMap, mappings: encode(this.mappings) });
    return `${this.output}\n${SOURCE_MAP_PREFIX}${Buffer.from(sourceMap).toString("base64")}\n`;
  }
}
