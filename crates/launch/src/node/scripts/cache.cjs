// What is kept from one run of a project to the next, and how to tell that a file has changed since.
const { createCipheriv, createDecipheriv, createHash, randomBytes } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const options = require("./options.cjs");

// A file system may give two edits this close together the same time.
const TICK_MS = 2000;
const CIPHER = "aes-256-ctr";

exports.digest = (data) => createHash("sha256").update(data).digest("base64url");

// The cache only saves time, so a damaged one is an empty one, and a write may fail.
exports.read = (name) => attempt(() => JSON.parse(fs.readFileSync(path.join(options.cache, name), "utf8")));

exports.write = (name, value) =>
  attempt(() => {
    const [file, draft] = [name, `${name}.${process.pid}`].map((own) => path.join(options.cache, own));
    fs.mkdirSync(options.cache, { recursive: true });
    fs.writeFileSync(draft, JSON.stringify(value));
    fs.renameSync(draft, file);
  });

// A source may have a secret written in it, so what is made of it can be read only by whoever has that source.
exports.seal = (text, source) => {
  const nonce = randomBytes(16);
  return Buffer.concat([nonce, createCipheriv(CIPHER, keyOf(source), nonce).update(text)]).toString("base64");
};

exports.unseal = (sealed, source) => {
  const bytes = Buffer.from(sealed, "base64");
  return createDecipheriv(CIPHER, keyOf(source), bytes.subarray(0, 16)).update(bytes.subarray(16)).toString();
};

const keyOf = (source) => createHash("sha256").update("key:").update(source).digest();

exports.CHANGED = "changed";

// Take it before the file is read, or say `since` when it was, so that an edit in between shows.
exports.stamp = (file, since) => {
  const stats = statOf(file);
  if (stats?.ctimeMs > since) return exports.CHANGED;
  return stats?.isFile() && Date.now() - stats.ctimeMs < TICK_MS ? contentOf(file) : summary(stats);
};

exports.isUnchanged = (file, stamp) => stamp === (stamp.startsWith("#") ? contentOf(file) : summary(statOf(file)));

const statOf = (file) => attempt(() => fs.statSync(file, { throwIfNoEntry: false }));
const summary = (stats) => (stats ? [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join() : "");
const contentOf = (file) => attempt(() => `#${exports.digest(fs.readFileSync(file))}`) ?? "#";

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}
