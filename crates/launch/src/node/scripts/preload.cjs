// Node loads this ahead of the user's preloads, and again in the thread that loads ES modules.
const options = require("./options.cjs");

if (options.program) require("./sdk_patches.cjs")(options.program);
if (options.program && !options.skipsOptional) require("./speed_patches.cjs")(options.program);
require("./typescript/compiler.cjs");
