// What the generated classes and functions have in common.

const pulumi = require("@pulumi/pulumi");
const facts = require("./facts.json");

const pluginOptions = { version: facts.version || undefined, pluginDownloadURL: facts.downloadUrl ?? undefined };

function packageReference() {
  if (!facts.parameterization) return undefined;
  const [baseProviderName, baseProviderVersion, base64Parameter] = facts.parameterization;
  return pulumi.runtime.registerPackage({
    baseProviderName,
    baseProviderVersion,
    baseProviderDownloadUrl: facts.downloadUrl ?? "",
    packageName: facts.name,
    packageVersion: facts.version,
    base64Parameter,
  });
}

function inputsOf(type, name, args, opts) {
  // The SDK makes an output for each key.
  const inputs = Object.fromEntries(type.outputs.map((key) => [key, undefined]));
  const isNew = opts?.id === undefined && !opts?.urn;
  const unknown = Object.keys(args ?? {}).find((key) => !type.inputs.includes(key));
  if (isNew && unknown !== undefined) throw new Error(`${name}: ${type.token} has no input \`${unknown}\``);
  for (const key of type.inputs) {
    const value = args?.[key] ?? (isNew ? type.defaults[key] : undefined);
    if (value === undefined && isNew && type.required.includes(key)) {
      throw new Error(`${name}: the required input \`${key}\` is missing`);
    }
    if (value !== undefined) inputs[key] = type.secretInputs.includes(key) ? pulumi.secret(value) : value;
  }
  return inputs;
}

exports.resource = (className, type) => {
  const usual = {
    ...pluginOptions,
    additionalSecretOutputs: type.secretOutputs,
    replaceOnChanges: type.replaceOnChanges,
    aliases: type.formerTypes.map((former) => ({ type: former })),
  };
  const token = type.base === "ProviderResource" ? facts.name : type.token;
  const isRemote = type.base === "ComponentResource";
  const Base = pulumi[type.base];
  const Resource = class extends Base {
    static __pulumiType = type.token;

    constructor(name, args, opts) {
      super(token, name, inputsOf(type, name, args, opts), pulumi.mergeOptions(usual, opts), isRemote, packageReference());
    }

    static get(name, id, state, opts) {
      return new Resource(name, state, { ...opts, id });
    }

    static isInstance(value) {
      return value?.__pulumiType === type.token;
    }
  };
  return Object.defineProperty(Resource, "name", { value: className });
};

exports.invoker = ({ token, defaults, isWrapped }, givesOutput) => {
  const how = `invoke${isWrapped ? "Single" : ""}${givesOutput ? "Output" : ""}`;
  return (args, opts) => {
    const given = Object.entries(args ?? {}).filter(([, value]) => value !== undefined);
    const all = { ...defaults, ...Object.fromEntries(given) };
    return pulumi.runtime[how](token, all, { ...pluginOptions, ...opts }, packageReference());
  };
};

/** A large package would take long to load whole. */
exports.lazily = (target, name, load) => Object.defineProperty(target, name, { enumerable: true, get: load });

// Turns a reference among a component's outputs back into a resource.
const references = {
  construct(name, token, urn) {
    const [folder, className] = facts.classes[token];
    return new (require(`./${folder}index`)[className])(name, undefined, { urn });
  },
};
const places = Object.keys(facts.classes).map((token) => token.split(":", 2).join(":"));
for (const place of new Set(places.filter((own) => own !== "pulumi:providers"))) {
  pulumi.runtime.registerResourceModule(...place.split(":"), references);
}
