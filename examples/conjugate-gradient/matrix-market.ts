// A parser for the Matrix Market coordinate format.
import { exitWithParseError, type Line, quoteText, readLines } from "../lib/input.ts";
import { type SparseMatrix, SymmetricMatrixBuilder } from "./matrix.ts";

const HEADER_PATTERN = /^%%?MatrixMarket\s+matrix\s+coordinate\s+(?:real|double|integer)\s+(general|symmetric)$/i;
const SIZE_PATTERN = /^(\d+)\s+(\d+)\s+(\d+)$/;
/** Accepts D as well as E before an exponent, as Fortran writes it. */
const ENTRY_PATTERN = /^(\d+)\s+(\d+)\s+([-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?)$/i;
/** The maximum size of a Map in V8. */
const MAX_ENTRY_COUNT = 2 ** 24;

/** `row` and `column` are 1-based, as in the file. */
interface Entry {
  readonly row: number;
  readonly column: number;
  readonly value: number;
  readonly lineNumber: number;
}

/** Returns true if the file stores both triangles ("general"), and false if it stores one ("symmetric"). */
function parseHeader(path: string, { text, number }: Line): boolean {
  const expected = '"%%MatrixMarket matrix coordinate real symmetric", or "general"';
  const match = HEADER_PATTERN.exec(text);
  if (!match) exitWithParseError(path, number, `expected ${expected}, not ${quoteText(text)}`);
  return match[1].toLowerCase() === "general";
}

/** Returns the number of rows. `entryLineCount` is the number of lines that follow the size line. */
function parseSizeLine(path: string, { text, number }: Line, entryLineCount: number): number {
  const fail = (message: string): never => exitWithParseError(path, number, message);
  const match = SIZE_PATTERN.exec(text) ?? fail(`expected "rows columns entries", not ${quoteText(text)}`);
  const [rowCount, columnCount, entryCount] = match.slice(1).map(Number);
  if (rowCount !== columnCount || rowCount === 0)
    fail(`the matrix must be square and not empty, but is ${rowCount} by ${columnCount}`);
  if (entryCount > MAX_ENTRY_COUNT) fail(`${entryCount} entries exceed the maximum of ${MAX_ENTRY_COUNT}`);
  if (entryCount !== entryLineCount) fail(`the size line declares ${entryCount} entries, but ${entryLineCount} follow`);
  if (entryCount < rowCount) fail(`${entryCount} entries cannot fill the diagonal of ${rowCount} rows`);
  return rowCount;
}

function parseEntry(path: string, { text, number }: Line, rowCount: number): Entry {
  const fail = (message: string): never => exitWithParseError(path, number, message);
  const match = ENTRY_PATTERN.exec(text) ?? fail(`expected "row column value", not ${quoteText(text)}`);
  const [row, column, value] = match.slice(1).map((field) => Number(field.replace(/d/i, "e")));
  if (Math.min(row, column) < 1 || Math.max(row, column) > rowCount)
    fail(`(${row}, ${column}) is outside the matrix, whose indices run from 1 to ${rowCount}`);
  if (!Number.isFinite(value)) fail(`${match[3]} is too large for a double`);
  return { row, column, value, lineNumber: number };
}

/** Reads a real symmetric matrix, stored in full or as one triangle. Ends the job if the file is invalid. */
export function readMatrixMarket(path: string): SparseMatrix {
  const [header = { text: "", number: 1 }, ...body] = readLines(path);
  const hasBothTriangles = parseHeader(path, header);
  const [sizeLine = { ...header, text: "" }, ...entryLines] = body.filter(({ text }) => !text.startsWith("%"));
  const rowCount = parseSizeLine(path, sizeLine, entryLines.length);

  // If the file stores one triangle, (i, j) and (j, i) have the same key.
  const getKey = (i: number, j: number): number => (hasBothTriangles || i > j ? i * rowCount + j : j * rowCount + i);
  const entries = new Map<number, Entry>();
  for (const line of entryLines) {
    const entry = parseEntry(path, line, rowCount);
    const key = getKey(entry.row, entry.column);
    const duplicate = entries.get(key);
    if (duplicate) {
      const message = `(${entry.row}, ${entry.column}) was already set on line ${duplicate.lineNumber}`;
      exitWithParseError(path, line.number, message);
    }
    entries.set(key, entry);
  }

  for (let row = 1; row <= rowCount; row++) {
    const { value = 0, lineNumber = sizeLine.number } = entries.get(getKey(row, row)) ?? {};
    if (value <= 0)
      exitWithParseError(path, lineNumber, `the matrix must be positive definite, but (${row}, ${row}) is ${value}`);
  }

  const builder = new SymmetricMatrixBuilder();
  for (const { row, column, value, lineNumber } of entries.values()) {
    const transposedValue = entries.get(getKey(column, row))?.value ?? 0;
    if (Math.abs(value - transposedValue) > 1e-12 * Math.abs(value)) {
      const mismatch = `(${row}, ${column}) is ${value} and (${column}, ${row}) is ${transposedValue}`;
      exitWithParseError(path, lineNumber, `the matrix must be symmetric, but ${mismatch}`);
    }
    if (!hasBothTriangles || row >= column) builder.setEntry(row - 1, column - 1, value);
  }
  return builder.build(rowCount);
}
