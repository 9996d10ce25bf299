// Line-by-line reading of input files, and error messages that give the file and line.
import { readFileSync } from "node:fs";

const MAX_QUOTED_LENGTH = 60;

export interface Line {
  /** The line without leading and trailing whitespace. */
  readonly text: string;
  /** The 1-based line number. */
  readonly number: number;
}

/** Ends the job with `message`. Prints no stack trace, because the error is in the input and not in the program. */
export function exitWithError(message: string): never {
  console.error(message);
  process.exit(1);
}

export function exitWithParseError(path: string, lineNumber: number, message: string): never {
  exitWithError(`${path}:${lineNumber}: ${message}`);
}

export function quoteText(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text);
}

/** Yields the non-blank lines of a UTF-8 file. */
export function* readLines(path: string): Generator<Line, void> {
  let content: string;
  try {
    content = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    exitWithError(`${path} cannot be read: ${(error as Error).message}`);
  }
  let number = 0;
  for (const [, line] of content.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    number++;
    if (line.includes("\0"))
      exitWithParseError(path, number, "the file is not UTF-8 text; decompress it, or save it as UTF-8");
    const text = line.trim();
    if (text !== "") yield { text, number };
  }
}
