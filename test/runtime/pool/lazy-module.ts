// Imported by a job after the pool has started. The type assertion requires the TypeScript transform.
export default "imported lazily" as string;
