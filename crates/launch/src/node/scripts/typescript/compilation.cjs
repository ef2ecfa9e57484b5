// What a compiler made of a project's files. It holds for as long as nothing changes that the compiler looked at.
const fs = require("node:fs");
const cache = require("../cache.cjs");

const NAME = "compiled.json";

const kindOf = (path) => {
  const stats = fs.existsSync(path) && fs.statSync(path);
  return stats && (stats.isDirectory() ? "folder" : "file");
};
const targetOf = (path) => fs.existsSync(path) && fs.realpathSync.native(path);

// Each thing that a compiler can learn of a path: how to note it, and how to tell that it is still so.
const FACTS = {
  file: [cache.stamp, cache.isUnchanged],
  presence: [kindOf, (path, kind) => kindOf(path) === kind],
  target: [targetOf, (path, target) => targetOf(path) === target],
};

exports.Compilation = class {
  // By file, in the order of loading.
  served = new Map();
  #key;
  #start;
  #saved;
  #compiler;
  #facts = { file: {}, presence: {}, target: {} };
  #saving;

  // `start` returns `compile` and the `extensions` that it takes. It tells its argument of each path that it looks at.
  constructor(settings, start) {
    [this.#key, this.#start] = [JSON.stringify([process.cwd(), settings]), start];
    const saved = cache.read(NAME);
    const holds = ([kind, facts]) => Object.entries(facts).every((fact) => FACTS[kind][1](...fact));
    if (saved?.key === this.#key && Object.entries(saved.facts).every(holds)) this.#saved = saved;
    this.extensions = (this.#saved ?? this.#started()).extensions;
  }

  compile(source, file) {
    const [digest, known] = [cache.digest(source), this.#saved?.outputs[file]];
    const output = known?.digest === digest ? cache.unseal(known.output, source) : this.#compileAnew(source, file);
    this.served.set(file, { source, digest, output });
    return output;
  }

  #compileAnew(source, file) {
    const { compile } = this.#started();
    this.#note("file", file);
    const output = compile(source, file);
    this.#saveSoon();
    return output;
  }

  #started() {
    if (this.#compiler) return this.#compiler;
    const note = Object.fromEntries(Object.keys(FACTS).map((kind) => [kind, this.#note.bind(this, kind)]));
    [this.#saved, this.#compiler] = [undefined, this.#start(note)];
    // They may declare globals that the next file uses.
    for (const [file, { source }] of this.served) this.compile(source, file);
    this.#saveSoon();
    return this.#compiler;
  }

  #note(kind, path, since) {
    this.#facts[kind][path] ??= FACTS[kind][0](path, since);
  }

  #saveSoon() {
    this.#saving ??= setImmediate(() => {
      this.#saving = undefined;
      const sealed = ([file, { source, digest, output }]) => [file, { digest, output: cache.seal(output, source) }];
      const outputs = Object.fromEntries([...this.served].map(sealed));
      cache.write(NAME, { key: this.#key, extensions: this.#compiler.extensions, facts: this.#facts, outputs });
    });
  }
};
