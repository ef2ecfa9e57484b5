// What node/mod.rs asks of this process: `script` and its `args`, the `cache` folders, and what kind of `program` it runs.
const isOn = (name) => /^(1|true)$/i.test(process.env[name]);

module.exports = {
  ...JSON.parse(process.env.PURLIN_NODE ?? "{}"),
  skipsOptional: isOn("PURLIN_SKIP_OPTIONAL_PATCHES"),
};
