// The current stack as structured frames, with source maps applied.

import { findSourceMap, type SourceOrigin } from "node:module";

const MAX_FRAMES = 40;

export interface CallSite {
  readonly functionName: string;
  /** A path or a URL; empty for a built-in function. */
  readonly file: string;
  /** One-based. */
  readonly line: number;
  readonly column: number;
  /** Whether the frame is suspended in an `await`. */
  readonly isAsync: boolean;
}

/** Returns the frames, innermost first. `util.getCallSites` omits the async ones, which give the line of an `await`. */
export function captureCallSites(): CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_: Error, frames: unknown) => frames, stackTraceLimit: MAX_FRAMES });
  const frames = new Error().stack as unknown as NodeJS.CallSite[];
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return frames.map((frame) => {
    const file = frame.getFileName() ?? "";
    const line = frame.getLineNumber() ?? 0;
    const column = frame.getColumnNumber() ?? 0;
    const origin: Partial<SourceOrigin> | undefined = findSourceMap(file)?.findOrigin(line, column);
    return {
      functionName: frame.getFunctionName() ?? "",
      file: origin?.fileName ?? file,
      line: origin?.lineNumber ?? line,
      column: origin?.columnNumber ?? column,
      isAsync: frame.isAsync(),
    };
  });
}
