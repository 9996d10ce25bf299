// A trivial task, so that a round trip measures only the dispatch overhead.
export default (value: number): number => value + 1;
