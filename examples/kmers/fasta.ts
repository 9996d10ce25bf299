// A parser for nucleotide FASTA files.
import { exitWithParseError, quoteText, readLines } from "../lib/input.ts";

export const BASES = "ACGT";
/** The code for a record boundary, a gap or an ambiguous base. No k-mer contains it. */
export const SEPARATOR = 4;

/** U is read as T. The IUPAC ambiguity codes and the gap characters are read as `SEPARATOR`. */
const BASE_CODES = new Map([...BASES].map((base, code) => [base, code])).set("U", 3);
for (const letter of "NRYKMSWBDHVX-.*") BASE_CODES.set(letter, SEPARATOR);

/** Returns all records, concatenated. Each element is an index into `BASES`, or `SEPARATOR`. */
export function readFasta(path: string): Uint8Array {
  const chunks: Uint8Array[] = [];
  for (const { text, number } of readLines(path)) {
    if (text.startsWith(";")) continue;
    if (text.startsWith(">")) {
      chunks.push(Uint8Array.of(SEPARATOR));
      continue;
    }
    if (chunks.length === 0)
      exitWithParseError(path, number, `a FASTA file must begin with a ">" line, not ${quoteText(text)}`);
    const encodeBase = (letter: string): number =>
      BASE_CODES.get(letter) ?? exitWithParseError(path, number, `${quoteText(letter)} is not a nucleotide`);
    chunks.push(Uint8Array.from(text.toUpperCase().replace(/\s/g, ""), encodeBase));
  }
  if (chunks.length === 0) exitWithParseError(path, 1, "the file has no record");
  return Buffer.concat(chunks);
}
