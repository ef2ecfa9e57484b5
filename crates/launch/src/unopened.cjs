// Loaded ahead of every program, so that it fails where it uses another stack's secret that could not be decrypted.
// unopened.rs has the same prefix.
const Module = require("node:module");
const PREFIX = "purlin-unopened-7c1e52b9: ";

// The SDK copies objects, but only asks a function for marks of its own. An output that resolves to this fails at `then`.
function failing(placeholder) {
  const fail = () => {
    throw new Error(`${placeholder.slice(PREFIX.length)}: get that stack's key`);
  };
  const get = (_, key) => (String(key).startsWith("__pulumi") ? undefined : fail());
  return new Proxy(() => {}, { get, has: fail, ownKeys: fail, apply: fail });
}

function guarded(outputs) {
  if (Object.getPrototypeOf(outputs ?? 0) !== Object.prototype) return outputs;
  const guard = (value) => (typeof value === "string" && value.startsWith(PREFIX) ? failing(value) : value);
  return Object.fromEntries(Object.entries(outputs).map(([name, value]) => [name, guard(value)]));
}

const load = Module._load;
Module._load = function (request, ...rest) {
  const loaded = load.call(this, request, ...rest);
  const methods = request === "./stackReference" && loaded.StackReference?.prototype;
  if (methods && !Object.hasOwn(methods, "outputs")) {
    Object.defineProperty(methods, "outputs", {
      set(outputs) {
        const value = outputs?.apply(guarded, true);
        Object.defineProperty(this, "outputs", { value, enumerable: true, writable: true, configurable: true });
      },
    });
  }
  return loaded;
};
