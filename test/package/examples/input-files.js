// Tests of the examples that read an input file: conjugate-gradient.ts and kmers.ts.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { runJob } from "../../support/job.js";
import { createProject, splitLines } from "../../support/project.js";
import { EXAMPLES_DIRECTORY } from "./programs.js";

/** Adds a byte order mark, trailing spaces, CRLF line endings and blank lines. */
const convertToWindowsText = (text) => `\ufeff${text.replaceAll("\n", " \r\n\r\n")}`;

function formatMatrix(storage, rowCount, entries) {
  const header = `%%MatrixMarket matrix coordinate real ${storage}\n% A comment.\n`;
  return `${header}${rowCount} ${rowCount} ${entries.length}\n${entries.join("\n")}\n`;
}

const formatSymmetric = (...entries) => formatMatrix("symmetric", 2, entries);

// An arrowhead matrix: row 1 is coupled to every other row, so all ranks exchange ghost elements. The matrix has three
// distinct eigenvalues, so the solver converges in three iterations.
const otherRows = [2, 3, 4, 5, 6, 7];
const lowerTriangle = ["1 1 9", ...otherRows.flatMap((row) => [`${row} ${row} 2.0e0`, `${row} 1 -1`])];
const upperEntries = otherRows.map((column) => `1\t${column}\t-.1D+01`);

/** Each case is [description, rank count, file content]. */
const MATRIX_CASES = [
  ["a matrix stored as one triangle", 3, formatMatrix("symmetric", 7, lowerTriangle)],
  ["a matrix stored in full", 9, formatMatrix("general", 7, [...upperEntries, ...lowerTriangle])],
  [
    "a matrix in a Windows text file",
    1,
    convertToWindowsText(formatMatrix("symmetric", 7, lowerTriangle).toUpperCase()),
  ],
];

const getBase = (index) => (index % 997 === 0 ? "N" : "ACGT"[Math.floor(1e4 * Math.abs(Math.sin(index))) % 4]);
const genome = Array.from({ length: 6000 }, (_, index) => getBase(index)).join("");
const records = [genome, "", "T".repeat(50), genome.slice(100, 900), "AC"];
const fasta = records.map((record, index) => `>record ${index}\n${record.replace(/.{60}/g, "$&\n")}\n`).join("");

/** Each case is [k, rank count, file content]. */
const KMER_CASES = [
  [1, 1, fasta],
  [6, 3, convertToWindowsText(fasta.toLowerCase())],
  [31, 4, fasta],
];

/** Returns the lines that kmers.ts must print for `records`. */
function countKmersSerially(k) {
  const counts = new Map();
  for (const record of records) {
    for (let offset = 0; offset + k <= record.length; offset++) {
      const kmer = record.slice(offset, offset + k);
      if (!kmer.includes("N")) counts.set(kmer, (counts.get(kmer) ?? 0) + 1);
    }
  }
  const sorted = [...counts].sort(([kmerA, countA], [kmerB, countB]) => countB - countA || (kmerA < kmerB ? -1 : 1));
  const total = sorted.reduce((sum, [, count]) => sum + count, 0);
  return [`${total} ${k}-mers, ${counts.size} distinct`, ...sorted.slice(0, 10).map((pair) => pair.join("\t"))];
}

/** Each case is [description, file content, stderr pattern]. */
const PARSE_ERROR_CASES = {
  "conjugate-gradient.ts": [
    [
      "a complex matrix",
      formatSymmetric("1 1 1 0").replace("real", "complex"),
      /my input:1: expected .* not .*complex/,
    ],
    [
      "a truncated file",
      formatSymmetric("1 1 1", "2 2 1").replace("2 2 1\n", ""),
      /:3: the size line declares 2 entries, but 1 follow/,
    ],
    [
      "a decimal comma",
      convertToWindowsText(formatSymmetric("1 1 1", "2 2 1,5")),
      /:9: expected "row column value", not "2 2 1,5"/,
    ],
    ["an index of 0", formatSymmetric("1 1 1", "0 0 1"), /:5: \(0, 0\) is outside the matrix/],
    ["a duplicate entry", formatSymmetric("2 1 1", "1 1 4", "1 2 1"), /:6: \(1, 2\) was already set on line 4/],
    [
      "an asymmetric matrix",
      formatMatrix("general", 2, ["1 1 4", "2 2 4", "1 2 1"]),
      /:6: the matrix must be symmetric/,
    ],
    ["a zero on the diagonal", formatSymmetric("1 1 4", "2 2 0"), /:5: the matrix must be positive definite/],
  ],
  "kmers.ts": [
    ["FASTQ", "\n@read\nACGT\n+\nIIII\n", /my input:2: a FASTA file must begin with a ">" line, not "@read"/],
    ["a protein sequence", ">a\nACGT\n\n>b\nMKLV\n", /my input:5: "L" is not a nucleotide/],
    ["an empty file", "", /my input:1: the file has no record/],
    ["UTF-16", Buffer.from("\ufeff>a\nACGT\n", "utf16le"), /my input:1: the file is not UTF-8 text/],
  ],
};

/** Defines the tests for the mpi engine if `launcher` is given, and otherwise for the threads engine. */
export function defineInputFileTests(launcher) {
  function runWithInput(t, program, content, ranks, ...args) {
    const path = join(createProject(t, { "my input": content }).directory, "my input");
    return runJob(new URL(program, EXAMPLES_DIRECTORY), { ranks, args: [path, ...args], launcher });
  }

  function defineRejectionTest(program, description, content, stderrPattern) {
    test(`${program} rejects ${description}`, async (t) => {
      const { code, stdout, stderr } = await runWithInput(t, program, content, 2);
      assert.deepEqual({ code, stdout }, { code: 1, stdout: "" });
      assert.match(stderr, stderrPattern);
    });
  }

  for (const [description, ranks, content] of MATRIX_CASES) {
    test(`conjugate-gradient.ts solves ${description}`, async (t) => {
      const { stdout, stderr } = await runWithInput(t, "conjugate-gradient.ts", content, ranks);
      const error = /^7 rows: converged in 3 iterations, largest error (.*)\n$/.exec(stdout)?.[1];
      assert.ok(Number(error) < 1e-12, stdout + stderr);
    });
  }

  for (const [k, ranks, content] of KMER_CASES) {
    test(`kmers.ts matches a serial count of ${k}-mers`, async (t) => {
      const { stdout, stderr } = await runWithInput(t, "kmers.ts", content, ranks, "--length", `${k}`);
      assert.deepEqual(splitLines(stdout), countKmersSerially(k), stderr);
    });
  }

  // Rank 0 parses the file before any communication, so one case per program covers the mpi engine.
  for (const [program, cases] of Object.entries(PARSE_ERROR_CASES)) {
    for (const errorCase of launcher ? cases.slice(0, 1) : cases) defineRejectionTest(program, ...errorCase);
  }

  // The distributed solver detects this error, not the parser.
  defineRejectionTest(
    "conjugate-gradient.ts",
    "an indefinite matrix",
    formatSymmetric("1 1 1", "2 2 1", "2 1 -5"),
    /my input is not positive definite/,
  );
}
