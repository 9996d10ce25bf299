// One slice of one step of the service's solver, as a task for Piscina.
import { relaxRange } from "../../../examples/service/relax.ts";

export default function relaxSlice(slice: { from: Float64Array; to: Float64Array; start: number; end: number }): void {
  relaxRange(slice.from, slice.to, slice.start, slice.end);
}
