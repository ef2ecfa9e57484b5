// A digest of all that a file's check and its output depend on, so that an edit costs only the files that it reaches.
const cache = require("../cache.cjs");
const { kindOf } = require("../packages.cjs");

const ADDS_TO_OTHERS = /\bdeclare\s+(global|module)\b|\bexport\s+as\s+namespace\b|<reference\s/;
const byProgram = new WeakMap();

// `undefined` if a library has changed during this run.
exports.fingerprint = (ts, program, file) => {
  if (!byProgram.has(program)) byProgram.set(program, fingerprinter(ts, program));
  return byProgram.get(program)(program.getSourceFile(file));
};

function fingerprinter(ts, program) {
  const checker = program.getTypeChecker();
  const isOwn = (source) => kindOf(source.fileName) === "own" || !source.isDeclarationFile;
  const own = program.getSourceFiles().filter(isOwn);
  const targetsOf = (name) =>
    checker.getSymbolAtLocation(name)?.declarations?.map((each) => each.getSourceFile()) ?? [];
  const imports = new Map(own.map((source) => [source, (source.imports ?? []).map(targetsOf)]));
  const describe = (source) => {
    const targets = imports.get(source).map((each) => each.map(({ fileName }) => fileName));
    return cache.digest(JSON.stringify([source.fileName, source.impliedNodeFormat, targets, source.text]));
  };
  const digests = new Map(own.map((source) => [source, describe(source)]));
  const reach = (sources) => {
    const found = new Set(sources);
    for (const source of found) for (const target of imports.get(source).flat().filter(isOwn)) found.add(target);
    return [...found].map((source) => digests.get(source));
  };

  const libraries = program.getSourceFiles().filter((source) => !isOwn(source));
  const stamps = libraries.map(({ fileName }) => [fileName, cache.stamp(fileName, performance.timeOrigin)]);
  if (stamps.some(([, stamp]) => stamp === cache.CHANGED)) return () => undefined;
  const globals = own.filter((source) => !ts.isExternalModule(source) || ADDS_TO_OTHERS.test(source.text));
  const { configFile, ...settings } = program.getCompilerOptions();
  const shared = cache.digest(JSON.stringify([ts.version, settings, stamps.sort(), reach(globals)]));
  return (source) => source && cache.digest([shared, ...reach([source])].join());
}
