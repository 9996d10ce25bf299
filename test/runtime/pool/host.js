// A host process that never closes its pool. Usage: node host.js return|exit
import { pool } from "mpi4ts";

const rankPool = pool(new URL("./job.ts", import.meta.url), { ranks: 2 });
await rankPool.run({ action: "printText", text: "first" });
console.log(String(await rankPool.run({ action: "importLazily" })));
await rankPool.run({ action: "printText", text: "last" });
if (process.argv[2] === "exit") process.exit(0);
