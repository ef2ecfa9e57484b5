// Runs one of the SDK's commands. Its arguments appear only now, so that no preloaded module takes them for its own.
const Module = require("node:module");
const options = require("./options.cjs");
const standby = require("./standby.cjs");

if (!options.skipsOptional) require("./compile_cache.cjs")(options.compiled);
if (options.program) standby.serve(run);
else run();

function run() {
  process.argv.splice(1, 1, options.script, ...options.args);
  Module.runMain(options.script);
}
