// Cuts the declarations of providers' packages down to what is named: by the program, or by what is kept for it.
// Those of aws alone are 3,000 files, and reading them is nearly all that checking a program costs.
const { kindOf } = require("../packages.cjs");
const { outline, wordsOf } = require("./outline.cjs");

exports.Slices = class {
  #words;
  #files = new Map();
  #read = new Map();
  #showsAll = false;

  // Starting from the names that the last run kept saves rounds of finding them.
  constructor(names) {
    this.#words = new Set(names);
  }

  // It changes whenever a slice may have.
  get progress() {
    return this.#files.size && this.#words.size;
  }

  get hidesSomething() {
    return !this.#showsAll && this.#files.size > 0;
  }

  showAll() {
    this.#showsAll = true;
  }

  has(file) {
    return this.#files.has(file);
  }

  kept() {
    return [...new Set([...this.#files.values()].flatMap(({ kept }) => [...kept]))];
  }

  of(file, text) {
    const kind = kindOf(file);
    if (this.#showsAll || kind === "sdk" || kind === "unrelated") return text;
    if (kind === "generated" && file.endsWith(".d.ts")) return this.#slice(file, text);
    if (this.#read.get(file) !== text) this.#learn(text.match(/[\w$]+/g) ?? []);
    this.#read.set(file, text);
    return text;
  }

  #learn(words) {
    for (const word of words) this.#words.add(word);
  }

  #slice(file, whole) {
    if (!this.#files.has(file)) this.#files.set(file, { parts: outline(whole), kept: new Set(), learnt: new Set() });
    const slice = this.#files.get(file);
    const isNamed = (name) => this.#words.has(name) && slice.kept.add(name);
    while (slice.words !== this.#words.size) {
      const count = slice.kept.size;
      slice.words = this.#words.size;
      const pieces = slice.parts.flatMap((part) => part(isNamed));
      for (const piece of pieces.filter((own) => !slice.learnt.has(own))) {
        slice.learnt.add(piece);
        this.#learn(wordsOf(piece));
      }
      if (slice.text === undefined || count !== slice.kept.size) slice.text = pieces.join("");
    }
    return slice.text;
  }
};
