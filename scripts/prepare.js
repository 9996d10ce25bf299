// npm's `prepare` script: installs the build tools and builds dist/.
//
// To install from git, npm clones the repository, runs a nested `npm install` in the clone, and then packs the clone.
// Both steps run this script. Only the packing step needs dist/.
import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { dirname } from "node:path";

const { env } = process;
// npm sets _PACOTE_NO_PREPARE_ for the nested install of any git dependency. INIT_CWD is that dependency's clone.
const isNestedInstall = Boolean(env._PACOTE_NO_PREPARE_) && realpathSync(env.INIT_CWD) === dirname(import.meta.dirname);
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";

if (!isNestedInstall) {
  process.exitCode = spawnSync("npm run setup", { shell: true, stdio: "inherit" }).status ?? 1;
} else if (isGlobal && env.npm_config_install_links !== "true") {
  // The nested install inherits --global, and replaces the global package with a symbolic link to the clone, which npm
  // then deletes. Unless this script fails, npm reports success and leaves a dangling link.
  console.error("mpi4ts: a global install from git requires --install-links: npm install -g --install-links <git URL>");
  process.exitCode = 1;
}
