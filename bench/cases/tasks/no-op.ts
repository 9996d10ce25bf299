// An empty task, so that a round trip measures only the dispatch overhead.
export default function doNothing(): void {}
