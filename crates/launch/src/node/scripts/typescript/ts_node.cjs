// Takes the place of the SDK's ts-node 7, whose own cache misses a change to any file but the one that it compiles.
const Module = require("node:module");
const { fileURLToPath } = require("node:url");
const fs = require("node:fs");
const { Compilation } = require("./compilation.cjs");

const isInstalled = (file) => /[\\/]node_modules[\\/]/.test(file);

// It is loaded, and TypeScript with it, only if something has changed since the last run.
exports.registerVendored = (loadTsNode, settings, client) => {
  const register = () => loadTsNode().register({ ...settings, cache: false });
  if (Object.keys(process.env).some((name) => name.startsWith("TS_NODE_"))) return register();
  const compiler = Module.createRequire(client).resolve(settings.compiler ?? "typescript");
  const start = (note) => {
    note.file(compiler);
    watchReads(require(compiler).sys, note);
    const handlers = { ...require.extensions };
    const { compile, extensions } = register();
    for (const extension of extensions) delete require.extensions[extension];
    Object.assign(require.extensions, handlers);
    return { compile, extensions };
  };
  serve(new Compilation([client, compiler, settings], start), client);
};

exports.registerNative = ({ key, start }, client) => {
  const compilation = new Compilation(key, start);
  serve(compilation, client);
  Module.registerHooks?.(moduleHooks(compilation));
};

function watchReads(system, note) {
  for (const name of ["readFile", "fileExists", "directoryExists", "getDirectories", "realpath"]) {
    const usual = system[name];
    system[name] = (path, ...rest) => {
      note[{ readFile: "file", getDirectories: "file", realpath: "target" }[name] ?? "presence"](path);
      return usual(path, ...rest);
    };
  }
}

function serve(compilation, client) {
  const outputs = compilation.served;
  Module.createRequire(client)("source-map-support").install({
    environment: "node",
    retrieveFile: (file) => outputs.get(file.startsWith("file:") ? fileURLToPath(file) : file)?.output,
  });
  const loadJavaScript = require.extensions[".js"];
  for (const extension of compilation.extensions) {
    const usual = require.extensions[extension] ?? loadJavaScript;
    require.extensions[extension] = (module, file) => {
      if (isInstalled(file)) return usual(module, file);
      const run = module._compile;
      module._compile = (source) => run.call(module, compilation.compile(source, file), file);
      return usual(module, file);
    };
  }
}

// For a project of ES modules, whose imports name the files that a build would write.
function moduleHooks(compilation) {
  const isOwn = (url) => /^file:.*\.(mts|tsx?)$/.test(url) && !isInstalled(url);
  return {
    resolve(specifier, context, next) {
      const isLocal = specifier.startsWith(".") && context.parentURL?.startsWith("file:");
      const source = isLocal && specifier.replace(/\.([cm]?)js$/, ".$1ts");
      return next(source && fs.existsSync(new URL(source, context.parentURL)) ? source : specifier, context);
    },
    load(url, context, next) {
      if (!isOwn(url) || !Array.from(context.conditions).includes("import")) return next(url, context);
      const file = fileURLToPath(url);
      const source = compilation.compile(fs.readFileSync(file, "utf8"), file);
      const isCommonJs = source.includes('Object.defineProperty(exports, "__esModule"');
      return { format: isCommonJs ? "commonjs" : "module", source, shortCircuit: true };
    },
  };
}
