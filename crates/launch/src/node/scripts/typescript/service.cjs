// TypeScript's language service, which is shown only those declarations of libraries that the program needs.
// Whenever that could change its verdict, it is shown them all.
const cache = require("../cache.cjs");
const { fingerprint } = require("./fingerprints.cjs");
const { Slices } = require("./slices.cjs");

const LAST = "service.json";
// A value of the wrong type, or the wrong arguments. A declaration that is left out causes none of these.
const CERTAIN_ERRORS = [2322, 2345, 2353, 2554, 2561, 2739, 2741, 2769];
// Libraries often declare one global twice.
const CLASHES = [2300, 2403, 2451, 2687, 2717, 6200];
const MOST_ROUNDS = 40;

// Shared by the warm-up and the run, so that an unchanged file is parsed once.
const documents = new Map();
let registry;

exports.create = (compiler, host) => {
  const ts = require(compiler);
  const last = cache.read(LAST);
  const slices = new Slices(last?.names ?? []);
  registry ??= ts.createDocumentRegistry(
    ts.sys.useCaseSensitiveFileNames,
    process.cwd(),
    ts.JSDocParsingMode?.ParseForTypeErrors,
  );
  const roots = new Set();
  const service = ts.createLanguageService(slicing(ts, host, slices, roots), registry);

  // ts-node makes each file a root, which would start the checker anew for one that has been imported already.
  const admit = (file) => {
    const program = roots.size ? service.getProgram() : undefined;
    const source = program?.getSourceFile(file);
    if (source && !program.isSourceFileFromExternalLibrary(source)) return;
    for (const root of roots.size ? [file] : [...host.getScriptFileNames(), file]) roots.add(root);
  };

  // What a provider's types name is kept too, so the program is built until that ends.
  const build = () => {
    const [before, program] = [slices.progress, service.getProgram()];
    return before === slices.progress ? program : build();
  };
  // Each round shows what the last one missed.
  const isSettled = (file) => {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const [program, before] = [build(), slices.progress];
      if (service.getSyntacticDiagnostics(file).length) return true;
      const [errors, misses] = [service.getSemanticDiagnostics(file), missesOf(program, slices)];
      for (const { file: library, start, length } of misses) slices.want(library.text.substr(start, length));
      if (before !== slices.progress) continue;
      const areCertain = errors.every(({ code }) => CERTAIN_ERRORS.includes(code));
      return !misses.length && areCertain && !usesWholeModule(ts, program, file, slices);
    }
    return false;
  };

  // The files without an error, each with its fingerprint and its output.
  const passed = {};
  const sourceOf = (file) => service.getProgram().getSourceFile(file).text;
  const check = (file) => {
    if (!slices.showsAll && !isSettled(file)) slices.showsAll = true;
    const output = service.getEmitOutput(file);
    const errors = [...service.getSyntacticDiagnostics(file), ...service.getSemanticDiagnostics(file)];
    if (errors.length) return output;
    const sealed = cache.seal(JSON.stringify(output), sourceOf(file));
    passed[file] = { fingerprint: fingerprint(ts, service.getProgram(), file), sealed };
    return output;
  };
  const save = () => {
    const { configFile, ...settings } = host.getCompilationSettings();
    cache.write(LAST, { compiler, settings, roots: [...roots], names: slices.kept(), passed });
  };
  let saving;
  return {
    ...service,
    getEmitOutput(file) {
      clearImmediate(saving);
      saving = setImmediate(save);
      admit(file);
      const known = host.getCustomTransformers?.() ? undefined : last?.passed[file];
      const holds = known?.fingerprint && known.fingerprint === fingerprint(ts, build(), file);
      passed[file] = holds ? known : undefined;
      return holds ? JSON.parse(cache.unseal(known.sealed, sourceOf(file))) : check(file);
    },
    warmUp(file) {
      admit(file);
      check(file);
    },
    getSemanticDiagnostics: (file) => (passed[file] ? [] : service.getSemanticDiagnostics(file)),
  };
};

// Checks the program as it last was, which runs none of it, and leaves the libraries parsed and the compiler's code hot.
exports.warmUp = () => {
  const last = cache.read(LAST);
  if (!last) return;
  const ts = require(last.compiler);
  const snapshots = new Map();
  const { fileExists, readFile, readDirectory, getDirectories, directoryExists } = ts.sys;
  const service = exports.create(last.compiler, {
    ...{ fileExists, readFile, readDirectory, getDirectories, directoryExists },
    getCompilationSettings: () => last.settings,
    getCurrentDirectory: () => process.cwd(),
    getDefaultLibFileName: ts.getDefaultLibFilePath,
    getScriptFileNames: () => last.roots,
    getScriptVersion: () => "",
    getScriptSnapshot(file) {
      if (!snapshots.has(file)) snapshots.set(file, readFile(file));
      return snapshots.get(file) && ts.ScriptSnapshot.fromString(snapshots.get(file));
    },
  });
  for (const file of last.roots.filter(fileExists)) service.warmUp(file);
};

// What the checker has failed to find in libraries so far. It checks none of them, and only notes where it stumbles.
function missesOf(program, slices) {
  const checker = program.getDiagnosticsProducingTypeChecker?.() ?? program.getTypeChecker();
  const libraries = slices.files.map((file) => program.getSourceFile(file)).filter(Boolean);
  const errors = libraries.flatMap((library) => [...library.parseDiagnostics, ...checker.getDiagnostics(library)]);
  return errors.filter(({ code }) => !CLASHES.includes(code));
}

function slicing(ts, host, slices, roots) {
  const documentOf = (file) => {
    const whole = host.getScriptSnapshot(file);
    const text = whole && slices.of(file, whole.getText(0, whole.getLength()));
    const known = documents.get(file) ?? { version: 0 };
    documents.set(file, { text, version: known.version + (known.text !== text) });
    return documents.get(file);
  };
  // No library is checked in any case, since ts-node asks only about the files that it compiles.
  host.getCompilationSettings().skipLibCheck = true;
  return {
    ...host,
    jsDocParsingMode: ts.JSDocParsingMode?.ParseForTypeErrors,
    getScriptFileNames: () => [...roots],
    getProjectVersion: () =>
      [roots.size, slices.progress, ...host.getScriptFileNames().map(host.getScriptVersion)].join(),
    getScriptVersion: (file) => String(documentOf(file).version),
    getScriptSnapshot(file) {
      const { text } = documentOf(file);
      return text === undefined ? undefined : ts.ScriptSnapshot.fromString(text);
    },
  };
}

// As `keyof typeof aws.ec2` does, whose meaning depends on members that it does not name.
function usesWholeModule(ts, program, file, slices) {
  const [checker, sliced] = [program.getTypeChecker(), new Set(slices.files)];
  const leftOf = (node) =>
    ts.isPropertyAccessExpression(node) ? node.expression : ts.isQualifiedName(node) && node.left;
  const isImported = (node) => checker.getSymbolAtLocation(node)?.flags & ts.SymbolFlags.Alias;
  const isWhole = (declaration) => ts.isSourceFile(declaration) || ts.isStringLiteral(declaration.name);
  const isSliced = (node) => {
    const named = checker.getSymbolAtLocation(node);
    const meant = isImported(node) ? checker.getAliasedSymbol(named) : named;
    const isInSlice = (declaration) => sliced.has(declaration.getSourceFile().fileName);
    return meant?.flags & ts.SymbolFlags.ValueModule && meant.declarations.filter(isWhole).some(isInSlice);
  };
  const visit = (node) => {
    if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return false;
    let root = node;
    while (leftOf(root)) root = leftOf(root);
    return ts.isIdentifier(root) ? isImported(root) && isSliced(node) : ts.forEachChild(root, visit);
  };
  return Boolean(visit(program.getSourceFile(file)));
}
