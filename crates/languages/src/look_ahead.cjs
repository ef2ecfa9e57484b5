// Loaded ahead of a program whose preview sees what other stacks plan.
// The SDK takes all of a stack's outputs for unknown if one is, which would show changes that will not happen.
const Module = require("node:module");

function narrow(original) {
  return function (name) {
    if (typeof name !== "string") return original.call(this, name);
    const only = (all) => Object.fromEntries(Object.entries(all).filter(([key]) => key === name));
    const outputs = this.outputs.apply((all) => (Object.getPrototypeOf(all ?? 0) === Object.prototype ? only(all) : all), true);
    return original.call(Object.create(this, { outputs: { value: outputs } }), name);
  };
}

// The SDK reads its settings as it loads, so it cannot be loaded from here.
const load = Module._load;
const narrowed = new WeakSet();
Module._load = function (request, ...rest) {
  const loaded = load.call(this, request, ...rest);
  const methods = request === "./stackReference" && loaded.StackReference?.prototype;
  if (methods && !narrowed.has(methods)) {
    narrowed.add(methods);
    methods.getOutput = narrow(methods.getOutput);
    methods.requireOutput = narrow(methods.requireOutput);
  }
  return loaded;
};
