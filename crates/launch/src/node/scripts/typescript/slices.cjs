// Cuts the declarations of libraries down to those with a wanted name.
// Reading them all is nearly all that checking a program costs: those of aws alone are 3,000 files.
const { kindOf } = require("../packages.cjs");
const { outline, wordsOf } = require("./outline.cjs");

// The compiler knows these by heart, and asks for them without a name in any file.
const LANGUAGE = /\/lib\.(es|decorators)[\w.]*\.d\.ts$/;
// A library may ask whether a global exists, and get no error if it is left out.
const QUESTIONS = /globalThis extends\s*\{[^}]*/g;
const MODULE = /^(import|export) /m;
const allWords = (text) => text.match(/[\w$]+/g) ?? [];
// A warm-up leaves them for the run.
const outlines = new Map();

exports.Slices = class {
  #wanted;
  #slices = new Map();
  #read = new Map();
  showsAll = false;

  // Starting from the names that the last run kept saves rounds of finding them.
  constructor(names) {
    this.#wanted = new Set(names);
  }

  // It changes whenever a slice may have.
  get progress() {
    return this.showsAll ? -1 : this.#wanted.size;
  }

  get files() {
    return this.showsAll ? [] : [...this.#slices.keys()];
  }

  kept() {
    return [...new Set([...this.#slices.values()].flatMap(({ kept }) => [...kept]))];
  }

  want(text) {
    this.#add(allWords(text));
  }

  of(file, text) {
    if (this.showsAll) return text;
    const isLanguage = LANGUAGE.test(file);
    if (!isLanguage && /\.d\.[cm]?ts$/.test(file) && kindOf(file) !== "own") return this.#slice(file, text);
    if (this.#read.get(file) !== text) {
      // Libraries add to the language's interfaces.
      this.#add(isLanguage ? (text.match(/(?<=^(?:interface|declare namespace) )\w+/gm) ?? []) : allWords(text));
    }
    this.#read.set(file, text);
    return text;
  }

  #add(names) {
    for (const name of names) this.#wanted.add(name);
  }

  #slice(file, whole) {
    if (!this.#slices.has(file)) {
      if (outlines.get(file)?.whole !== whole) outlines.set(file, { whole, parts: outline(whole) });
      this.#slices.set(file, { parts: outlines.get(file).parts, kept: new Set(), seen: new Set() });
    }
    const slice = this.#slices.get(file);
    const isNamed = (name) => this.#wanted.has(name) && slice.kept.add(name);
    // A provider's types are few and all needed. In other libraries, one name leads to thousands that are not.
    const namesIn = kindOf(file) === "generated" ? wordsOf : (piece) => allWords(piece.match(QUESTIONS)?.join() ?? "");
    while (slice.progress !== this.progress) {
      const count = slice.kept.size;
      slice.progress = this.progress;
      const pieces = slice.parts.flatMap((part) => part(isNamed));
      if (slice.text !== undefined && count === slice.kept.size) break;
      for (const piece of pieces.filter((own) => !slice.seen.has(own))) {
        slice.seen.add(piece);
        this.#add(namesIn(piece));
      }
      slice.text = pieces.join("");
      if (!MODULE.test(slice.text) && MODULE.test(whole)) slice.text += "\nexport {};";
    }
    return slice.text;
  }
};
