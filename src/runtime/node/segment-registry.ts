// The supervisor's table of a job's shared buffers other than the heap. Threads exchange only their ids.

export class SegmentRegistry {
  /** A request for a segment can overtake its publication, which comes from another thread, so entries are promises. */
  private readonly segments = new Map<number, PromiseWithResolvers<SharedArrayBuffer>>();

  private getEntry(id: number): PromiseWithResolvers<SharedArrayBuffer> {
    return this.segments.getOrInsertComputed(id, () => Promise.withResolvers());
  }

  publish(id: number, buffer: SharedArrayBuffer): void {
    this.getEntry(id).resolve(buffer);
  }

  fetch(id: number): Promise<SharedArrayBuffer> {
    return this.getEntry(id).promise;
  }

  withdraw(id: number): void {
    this.segments.delete(id);
  }
}
