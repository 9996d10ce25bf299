// Counts the k-mers (substrings of length k) in a FASTA file with a distributed hash table, and prints the most
// frequent. A k-mer and its reverse complement are counted separately.
import { parseArgs } from "node:util";
import { world } from "mpi4ts";
import { BASES, readFasta, SEPARATOR } from "./kmers/fasta.ts";
import { CountTable } from "./kmers/table.ts";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";

const TOP_COUNT = 10;
/** A key encodes each base in two bits, and the table's keys must be below 2^63. */
const MAX_K = 31;

type KmerCount = { key: bigint; count: number };

const { path, k } = parseOptions("kmers.ts FILE.fasta [--length K]", () => {
  const options = { length: { type: "string", default: "21" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const k = parsePositiveInteger("length", values.length);
  if (k > MAX_K) throw new Error(`--length can be at most ${MAX_K}, not ${k}`);
  if (positionals.length !== 1) throw new Error(`expected one file, not ${positionals.length}`);
  return { path: positionals[0], k };
});

/** Adds the k-mers that start in this rank's block of `bases` to `table`. */
function countLocalKmers(table: CountTable, bases: Uint8Array): void {
  const blockLength = Math.ceil(bases.length / world.size);
  let key = 0n;
  let validBaseCount = 0;
  for (const base of bases.subarray(world.rank * blockLength, (world.rank + 1) * blockLength + k - 1)) {
    validBaseCount = base === SEPARATOR ? 0 : validBaseCount + 1;
    key = BigInt.asUintN(2 * k, (key << 2n) | BigInt(base & 3));
    if (validBaseCount >= k) table.add(key);
  }
}

function selectMostFrequent(kmerCounts: KmerCount[]): KmerCount[] {
  return kmerCounts.sort((a, b) => b.count - a.count || (a.key < b.key ? -1 : 1)).slice(0, TOP_COUNT);
}

function decodeKmer(key: bigint): string {
  return Array.from(key.toString(4).padStart(k, "0"), (digit) => BASES[Number(digit)]).join("");
}

const bases = world.bcastObject(world.rank === 0 ? readFasta(path) : undefined, 0);
using table = new CountTable(world, Math.min(bases.length, 4 ** k));
countLocalKmers(table, bases);

// The total number of k-mers, and the number of distinct k-mers.
const totals = new Float64Array(2);
let candidates: KmerCount[] = [];
table.forEachLocal((key, count) => {
  totals[0] += count;
  totals[1]++;
  candidates.push({ key, count });
  if (candidates.length > 100 * TOP_COUNT) candidates = selectMostFrequent(candidates);
});
world.allreduce(totals, totals, "sum");
const candidatesByRank = world.gatherObject(selectMostFrequent(candidates), 0);
if (candidatesByRank) {
  console.log(`${totals[0]} ${k}-mers, ${totals[1]} distinct`);
  for (const { key, count } of selectMostFrequent(candidatesByRank.flat())) console.log(`${decodeKmer(key)}\t${count}`);
}
