// Loaded ahead of a program whose preview sees what other stacks plan, and of a shared stack's.
// The SDK takes all of a stack's outputs for unknown if one is, which would show changes that will not happen.
// To a shared stack, what another project's shared stack lacks is unknown too: only dedicated resources can use it.
const Module = require("node:module");

function narrow(original, unknown) {
  return function (name) {
    if (typeof name !== "string") return original.call(this, name);
    const only = (stack, all) => {
      if (Object.getPrototypeOf(all ?? 0) !== Object.prototype) return all;
      if (Object.hasOwn(all, name)) return { [name]: all[name] };
      return stack.split("/").pop() === process.env.PURLIN_SHARED_STACK ? unknown : {};
    };
    const outputs = this.name.apply((stack) => this.outputs.apply((all) => only(stack, all), true));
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
    const { unknown } = load.call(this, "./output", ...rest);
    methods.getOutput = narrow(methods.getOutput, unknown);
    methods.requireOutput = narrow(methods.requireOutput, unknown);
  }
  return loaded;
};
