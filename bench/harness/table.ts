// Formats times and ratios, and prints aligned text tables.
import { parseCaseName } from "./case-format.ts";

const MISSING_VALUE = "-";

export function formatTime(nanoseconds: number | undefined): string {
  if (nanoseconds === undefined) return MISSING_VALUE;
  return nanoseconds < 100 ? nanoseconds.toFixed(1) : Math.round(nanoseconds).toLocaleString("en-US");
}

/** Like `formatTime`, but prints `idle-cpu`, which is CPU time per second of waiting, as a percentage of one core. */
export function formatCaseTime(caseName: string, nanoseconds: number | undefined): string {
  const isCpuUsage = nanoseconds !== undefined && parseCaseName(caseName).operation === "idle-cpu";
  return isCpuUsage ? `${(nanoseconds / 1e7).toFixed(2)}%` : formatTime(nanoseconds);
}

export function formatSpeedup(baselineTime: number | undefined, time: number | undefined): string {
  return baselineTime === undefined || time === undefined ? MISSING_VALUE : (baselineTime / time).toFixed(2);
}

/** Aligns the first `labelColumnCount` columns left and the others right. Prints nothing if `rows` is empty. */
export function printTable(title: string, header: string[], rows: readonly string[][], labelColumnCount: number): void {
  if (rows.length === 0) return;
  const lines = [header, ...rows];
  const widths = header.map((_, column) => Math.max(...lines.map((cells) => cells[column]?.length ?? 0)));
  const alignCell = (cell: string, column: number): string =>
    column < labelColumnCount ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  console.log(`\n${title}\n${lines.map((cells) => cells.map(alignCell).join("  ").trimEnd()).join("\n")}`);
}
