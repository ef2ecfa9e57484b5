// A process that is started ahead of its turn loads the libraries that the last run used, and none of the user's code.
const { spawnSync } = require("node:child_process");
const { Socket } = require("node:net");
const cache = require("./cache.cjs");
const { inSdk } = require("./loading.cjs");
const options = require("./options.cjs");
const { kindOf } = require("./packages.cjs");

const LIBRARIES = "libraries.json";
// Loading the first two starts the program. The compiler and its helper are chosen anew in each run.
const NOT_AHEAD = /^(cmd\/run\/(index|run)\.js|vendor\/)/;

// Calls `run` when it is the program's turn.
exports.serve = (run) => {
  const turn = process.env.PURLIN_STANDBY;
  delete process.env.PURLIN_STANDBY;
  const libraries = cache.read(LIBRARIES) ?? [];
  const begin = () => {
    process.on("exit", () => remember(libraries));
    run();
  };
  if (!turn) return begin();
  const isFresh = warmUp(libraries, turn === "edit");
  // The program still finds `process.stdin` unread.
  const input = new Socket({ fd: 0, readable: true, writable: false });
  input.resume().on("end", () => {
    if (!input.bytesRead) process.exit(0);
    if (isFresh()) return begin();
    const again = spawnSync(process.execPath, [...process.execArgv, ...process.argv.slice(1)], { stdio: "inherit" });
    process.exit(again.status ?? 1);
  });
};

function remember(earlier) {
  const isLibrary = (file) =>
    kindOf(file) === "generated" || (kindOf(file) === "sdk" && !NOT_AHEAD.test(inSdk(file.replaceAll("\\", "/"))));
  const libraries = Object.keys(require.cache).filter(isLibrary);
  if (libraries.join() !== earlier.join()) cache.write(LIBRARIES, libraries);
}

// Returns a function that tells whether all that was loaded is still what is installed.
function warmUp(libraries, expectsEdit) {
  Object.assign(process.env, options.program.settings);
  try {
    libraries.forEach((file) => void require(file));
    if (expectsEdit) require("./typescript/compiler.cjs").warmUp();
  } catch {
    return () => false;
  }
  // A package manager may leave the files, and point its links elsewhere.
  const files = [...Object.keys(require.cache), ...options.program.installed];
  const stamps = files.map((file) => [file, cache.stamp(file, performance.timeOrigin)]);
  return () => stamps.every(([file, stamp]) => cache.isUnchanged(file, stamp));
}
