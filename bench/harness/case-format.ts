// The output format of every implementation: one line per benchmark case, "operation/bytes/nRANKS<TAB>nanoseconds".

export interface BenchmarkCase {
  readonly operation: string;
  readonly bytes: number;
  readonly rankCount: number;
}

/** Nanoseconds by case name. */
export type CaseTimes = ReadonlyMap<string, number>;

export function formatCaseName(operation: string, bytes: number, rankCount: number): string {
  return `${operation}/${bytes}/n${rankCount}`;
}

export function parseCaseName(caseName: string): BenchmarkCase {
  const [operation = "", bytes = "", ranks = ""] = caseName.split("/");
  return { operation, bytes: Number(bytes), rankCount: Number(ranks.slice(1)) };
}

export function printCaseTime(caseName: string, seconds: number): void {
  console.log(`${caseName}\t${(seconds * 1e9).toFixed(1)}`);
}

/** Ignores lines in any other format, because some MPI libraries write warnings to stdout. */
export function parseCaseTimes(output: string): CaseTimes {
  const matches = output.matchAll(/^(\S+\/\d+\/n\d+)\t([\d.]+)$/gm);
  return new Map(Array.from(matches, ([, caseName = "", nanoseconds]) => [caseName, Number(nanoseconds)]));
}
