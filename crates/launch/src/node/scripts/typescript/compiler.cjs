// Gives the SDK and ts-node the project's TypeScript, loaded only when it is needed and with a quicker language service.
const { createRequire } = require("node:module");
const path = require("node:path");
const cache = require("../cache.cjs");
const { inSdk, intercept } = require("../loading.cjs");
const options = require("../options.cjs");
const native = require("./native.cjs");
const service = require("./service.cjs");
const tsNode = require("./ts_node.cjs");

// The SDK's own, which it falls back on.
const VENDORED = { version: "3.8.3", file: "vendor/typescript@3.8.3/typescript.js" };
const compilers = new Map();

const isClient = (from) => inSdk(from) || from.includes("/node_modules/ts-node/");
const namesCompiler = (request) => /(^|[\\/])typescript(\.js)?$/.test(request);
const namesTsNode = (request) => /(^|[\\/])ts-node(@[\d.]+)?$/.test(request);

intercept(
  (request, from) => namesCompiler(request) && isClient(from),
  (_, parent, request) => compilerFor(request, parent.filename),
);
intercept(
  (request, from) => namesTsNode(request) && inSdk(from),
  (usual, parent, request) => {
    const home = nativeHome(parent.filename);
    if (home) return { register: (settings) => tsNode.registerNative(native(home, settings), parent.filename) };
    if (options.skipsOptional || !request.includes("@")) return usual();
    return { register: (settings) => tsNode.registerVendored(usual, settings, parent.filename) };
  },
);

exports.warmUp = () => options.skipsOptional || service.warmUp();

// TypeScript 7 is a program of its own, with nothing for the SDK to call.
function nativeHome(client) {
  try {
    const manifest = createRequire(client).resolve("typescript/package.json");
    return Number.parseInt(require(manifest).version, 10) >= 7 ? path.dirname(manifest) : undefined;
  } catch {
    return undefined;
  }
}

function compilerFor(request, client) {
  const { resolve } = createRequire(client);
  const file = nativeHome(client) ? resolve(`@pulumi/pulumi/${VENDORED.file}`) : resolve(request);
  if (!compilers.has(file)) compilers.set(file, options.skipsOptional ? require(file) : standIn(file));
  return compilers.get(file);
}

function standIn(file) {
  let loaded;
  const real = () => (loaded ??= require(file));
  const own = {
    version: file.includes(`@${VENDORED.version}`)
      ? VENDORED.version
      : require(path.join(file, "../../package.json")).version,
    createLanguageService: (host) => service.create(file, host),
    // This is all that the SDK asks before it turns to ts-node.
    parseConfigFileTextToJson(name, text) {
      const [key, known] = [cache.digest(own.version + text), cache.read("tsconfig.json")];
      if (known?.key === key) return { config: known.config };
      const parsed = real().parseConfigFileTextToJson(name, text);
      if (!parsed.error) cache.write("tsconfig.json", { key, config: parsed.config });
      return parsed;
    },
  };
  const get = (_, key) => (key in own ? own[key] : real()[key]);
  return new Proxy(own, { get, has: (_, key) => key in real() });
}
