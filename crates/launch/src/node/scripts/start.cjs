// Runs one of the SDK's commands. Its arguments appear only now, so that no preloaded module takes them for its own.
const Module = require("node:module");
const options = require("./options.cjs");
const standby = require("./standby.cjs");

if (options.compiled && !options.skipsOptional) {
  // The SDK sets this flag midway, and V8 refuses code that was cached under other flags.
  require("node:v8").setFlagsFromString("--allow-natives-syntax");
  Module.enableCompileCache?.(options.compiled);
}
if (options.program) standby.serve();
process.argv.splice(1, 1, options.script, ...options.args);
Module.runMain(options.script);
