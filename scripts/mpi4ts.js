#!/usr/bin/env node
// The `mpi4ts` command. A package installed from git with `--ignore-scripts` has no dist/, so it is built first.
import { existsSync } from "node:fs";

const cliUrl = new URL("../dist/cli.js", import.meta.url);
if (!existsSync(cliUrl)) await import("./build-in-place.js");
await import(cliUrl.href);
