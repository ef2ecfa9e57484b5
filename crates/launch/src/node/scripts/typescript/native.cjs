// Compiles with TypeScript 7, by running its `tsc` on a file and all that it imports.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

// What the SDK asks of other versions, where the project does not say.
const DEFAULTS = { target: "es2020", module: "nodenext", strict: false, types: ["*"] };
const FORCED = {
  ...{ noEmit: false, emitDeclarationOnly: false, declaration: false, declarationMap: false, declarationDir: null },
  ...{ composite: false, incremental: false, tsBuildInfoFile: null, isolatedDeclarations: false },
  ...{ sourceMap: true, inlineSourceMap: false, inlineSources: true, sourceRoot: null, mapRoot: null },
  ...{ skipLibCheck: true, rewriteRelativeImportExtensions: true },
};

// `home` is the package's folder, and `settings` what the SDK would give to ts-node.
module.exports = (home, { project, skipProject, transpileOnly }) => {
  const config = skipProject ? undefined : path.resolve(project);
  const start = (note) => {
    const outputs = new Map();
    const compile = (_, file) => {
      if (!outputs.has(file)) build({ home, config, transpileOnly, file, note }, outputs);
      return outputs.get(file);
    };
    return { compile, extensions: [".ts", ".tsx", ".cts"] };
  };
  return { key: [home, config, transpileOnly], start };
};

function build({ home, config, transpileOnly, file, note }, outputs) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "purlin-tsc-"));
  try {
    const [root, out, began] = [path.parse(file).root, path.join(folder, "out"), Date.now()];
    const above = ancestorsOf(process.cwd())
      .map((own) => path.join(own, "node_modules"))
      .filter(fs.existsSync);
    const typeRoots = above.map((own) => path.join(own, "@types"));
    // The packages that `types` names are looked for from the configuration's folder.
    if (above.length) fs.symlinkSync(above[0], path.join(folder, "node_modules"), "junction");
    const write = (name, value) => fs.writeFileSync(path.join(folder, name), JSON.stringify(value));
    write("defaults.json", { compilerOptions: { ...DEFAULTS, typeRoots } });
    const compilerOptions = { ...FORCED, rootDir: root, outDir: out, noCheck: Boolean(transpileOnly) };
    write("tsconfig.json", {
      extends: ["./defaults.json", config].filter(Boolean),
      compilerOptions,
      files: [file],
      include: [],
    });
    const command = [path.join(home, "bin/tsc"), "--project", folder, "--pretty", "false", "--listFiles"];
    const env = { ...process.env, NODE_OPTIONS: "" };
    const { status, stdout, stderr } = spawnSync(process.execPath, command, {
      env,
      encoding: "utf8",
      maxBuffer: 1 << 30,
    });
    const lines = stdout.split(/\r?\n/).filter(Boolean);
    const isListed = (line) => path.isAbsolute(line) && fs.existsSync(line);
    if (status !== 0) throw compileError([...lines.filter((line) => !isListed(line)), stderr].join("\n"));
    const read = lines.filter(isListed).map((line) => path.resolve(line));
    for (const source of read) {
      const built = path.join(out, path.relative(root, source)).replace(/\.([cm]?)tsx?$/, ".$1js");
      if (fs.existsSync(`${built}.map`)) outputs.set(source, withSourceMap(built, source));
    }
    const own = [...outputs.keys()].flatMap((source) => ancestorsOf(path.dirname(source)));
    const manifests = [home, ...new Set(own)].map((each) => path.join(each, "package.json"));
    for (const input of [...read, ...manifests, ...configsOf(config), ...above, ...typeRoots]) note.file(input, began);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

function ancestorsOf(folder) {
  return path.dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(path.dirname(folder))];
}

// A configuration with those that it extends. Any text in it that names a JSON file counts, which is more than enough.
function configsOf(config, found = new Set()) {
  if (!config || found.has(config)) return found;
  found.add(config);
  const { resolve } = require("node:module").createRequire(config);
  for (const [, name] of fs.readFileSync(config, "utf8").matchAll(/"([^"\n]+)"/g)) {
    for (const candidate of [name, `${name}/tsconfig.json`]) {
      try {
        if (resolve(candidate).endsWith(".json")) configsOf(resolve(candidate), found);
      } catch {
        // Most texts name no file.
      }
    }
  }
  return found;
}

function withSourceMap(built, source) {
  const map = { ...JSON.parse(fs.readFileSync(`${built}.map`, "utf8")), file: source, sources: [source] };
  const inline = `//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
  return fs.readFileSync(built, "utf8").replace(/\/\/# sourceMappingURL=\S*\s*$/, inline);
}

// The SDK shows an error of this name without its stack.
function compileError(report) {
  const error = new Error(`Unable to compile TypeScript:\n${report.trim()}`);
  return Object.assign(error, { name: "TSError", stack: `TSError: ${error.message}` });
}
