// The changes to Pulumi's Node SDK that bear on what a program does. Each is tested on the SDKs 3.125.0 and 3.279.0.
const { intercept } = require("./loading.cjs");
const { skipsOptional } = require("./options.cjs");

// unopened.rs has the same prefix.
const PREFIX = "purlin-unopened-7c1e52b9: ";
// Each stand-in for a secret that could not be decrypted, with the function that fails for it.
const failures = new Map();
const guardedOutputs = new WeakSet();

module.exports = ({ looksAhead, sharedStack }) => {
  const patched = new WeakSet();
  const patchReferences = (usual) => {
    const loaded = usual();
    const methods = loaded.StackReference?.prototype;
    if (methods && !patched.has(methods) && refuseUnopenedSecrets(methods)) {
      patched.add(methods);
      const isWanted = sharedStack || (looksAhead && !skipsOptional);
      if (isWanted && !tellOutputsApart(methods, usual("./output").unknown, sharedStack)) {
        cannotApply("tellOutputsApart", { required: sharedStack });
      }
    }
    return loaded;
  };
  const requirePatch = (usual) => {
    const sdk = usual();
    const isUnpatched = Object.hasOwn(sdk, "StackReference") && !patched.has(sdk.StackReference.prototype);
    if (isUnpatched) cannotApply("refuseUnopenedSecrets", { required: true });
    return sdk;
  };
  intercept((request) => request === "./stackReference", patchReferences);
  intercept((request) => /@pulumi[\\/]pulumi([\\/]index\.js)?$/.test(request), requirePatch);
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
      if (outputs) guardCallbacks(Object.getPrototypeOf(outputs));
      const value = outputs?.apply(guarded, true);
      Object.defineProperty(this, "outputs", { value, enumerable: true, writable: true, configurable: true });
    },
  });
}

// The SDK copies objects, but only asks a function for marks of its own. An output that resolves to this fails at `then`.
function failing(placeholder) {
  const fail = () => {
    const error = new Error(`${placeholder.slice(PREFIX.length)}: get that stack's key`);
    // Node never finishes printing a frame of an older SDK.
    error.stack = error.stack.replace(/\n.*node_modules.*/g, "");
    throw error;
  };
  const get = (_, key) => (String(key).startsWith("__pulumi") ? undefined : fail());
  const standIn = new Proxy(() => {}, { get, has: fail, ownKeys: fail, apply: fail });
  failures.set(standIn, fail);
  return standIn;
}

// No proxy notices `===` or a test for truth. So in what a callback gets, even reading such a member fails.
function guardCallbacks(methods) {
  if (guardedOutputs.has(methods)) return;
  guardedOutputs.add(methods);
  const { apply } = methods;
  methods.apply = function (callback, isInternal) {
    const checked = (value) => {
      if (!failures.size) return callback(value);
      const copy = unreadable(value, new Set());
      const result = callback(copy);
      return result === copy ? value : result;
    };
    // The SDK passes the second argument where it only copies a value.
    return apply.call(this, isInternal ? callback : checked, isInternal);
  };
}

function unreadable(value, above) {
  if ((!Array.isArray(value) && !isPlain(value)) || above.has(value)) return value;
  above.add(value);
  let copy = value;
  for (const [key, member] of Object.entries(value)) {
    const [get, inner] = [failures.get(member), unreadable(member, above)];
    if (!get && Object.is(inner, member)) continue;
    if (copy === value) copy = Array.isArray(value) ? [...value] : { ...value };
    Object.defineProperty(copy, key, get ? { get } : { value: inner });
  }
  above.delete(value);
  return copy;
}

function isPlain(value) {
  return Object.getPrototypeOf(value ?? 0) === Object.prototype;
}

function guarded(outputs) {
  if (!isPlain(outputs)) return outputs;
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
        if (!isPlain(all)) return all;
        if (Object.hasOwn(all, name)) return { [name]: all[name] };
        return stack.split("/").pop() === sharedStack ? unknown : {};
      };
      const outputs = this.name.apply((stack) => this.outputs.apply((all) => only(stack, all), true));
      return original.call(Object.create(this, { outputs: { value: outputs } }), name);
    };
  }
  return true;
}
