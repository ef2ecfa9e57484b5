// Every change that purlin makes to Pulumi's Node SDK. Each is tested on the SDKs 3.125.0 and 3.279.0.
const Module = require("node:module");
// unopened.rs has the same prefix.
const PREFIX = "purlin-unopened-7c1e52b9: ";

// The SDK reads its settings as it loads, so it is patched when the program loads it. mod.rs appends the call.
module.exports = ({ looksAhead, sharedStack }) => {
  const skipsOptional = /^(1|true)$/i.test(process.env.PURLIN_SKIP_OPTIONAL_PATCHES);
  const load = Module._load;
  const patched = new WeakSet();
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    const methods = request === "./stackReference" && loaded.StackReference?.prototype;
    if (methods && !patched.has(methods) && refuseUnopenedSecrets(methods)) {
      patched.add(methods);
      const isWanted = sharedStack || (looksAhead && !skipsOptional);
      if (isWanted && !tellOutputsApart(methods, load.call(this, "./output", ...rest).unknown, sharedStack)) {
        cannotApply("tellOutputsApart", { required: sharedStack });
      }
    }
    const isSdk = /@pulumi[\\/]pulumi([\\/]index\.js)?$/.test(request) && Object.hasOwn(loaded, "StackReference");
    if (isSdk && !patched.has(loaded.StackReference.prototype)) cannotApply("refuseUnopenedSecrets", { required: true });
    return loaded;
  };
};

function cannotApply(patch, { required }) {
  const message = `purlin cannot apply its patch \`${patch}\` to this Pulumi SDK`;
  if (!required) return console.error(`${message}, and goes on without it`);
  console.error(`${message}, and it is not safe to go on: upgrade purlin, or use an SDK from 3.125 to 3.279`);
  process.exit(1);
}

// Makes the program fail where it uses another stack's secret that could not be decrypted.
function refuseUnopenedSecrets(methods) {
  if ("outputs" in methods) return false;
  return Reflect.defineProperty(methods, "outputs", {
    set(outputs) {
      const value = outputs?.apply(guarded, true);
      Object.defineProperty(this, "outputs", { value, enumerable: true, writable: true, configurable: true });
    },
  });
}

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

// The SDK takes all of a stack's outputs for unknown if one is, which would show changes that will not happen.
// A shared stack also needs an output that another project's shared stack lacks to be unknown, and not undefined.
function tellOutputsApart(methods, unknown, sharedStack) {
  if (!methods.getOutput || !methods.requireOutput || !unknown) return false;
  for (const method of ["getOutput", "requireOutput"]) {
    const original = methods[method];
    methods[method] = function (name) {
      if (typeof name !== "string") return original.call(this, name);
      const only = (stack, all) => {
        if (Object.getPrototypeOf(all ?? 0) !== Object.prototype) return all;
        if (Object.hasOwn(all, name)) return { [name]: all[name] };
        return stack.split("/").pop() === sharedStack ? unknown : {};
      };
      const outputs = this.name.apply((stack) => this.outputs.apply((all) => only(stack, all), true));
      return original.call(Object.create(this, { outputs: { value: outputs } }), name);
    };
  }
  return true;
}
