// The form in which a shared array is passed between the threads of a rank.

/** Identifies an array in shared memory to another thread of the rank. Engines add the memory's location. Cloneable. */
export interface ArrayDescriptor {
  /** The id of the element type. */
  readonly type: number;
  /** In bytes. It is passed as a number because cloning a view truncates its offset to 32 bits. */
  readonly offset: number;
  readonly length: number;
}
