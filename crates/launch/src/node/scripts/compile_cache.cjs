// Keeps what V8 makes of libraries, and nothing of the user's own code, which may have a secret written in it.
// Node's cache takes every file, so it is reached through a link that exists only while a library loads.
const fs = require("node:fs");
const Module = require("node:module");

module.exports = (folder) => {
  if (!Module.flushCompileCache || Module.getCompileCacheDir()) return;
  const link = `${folder}-${process.pid}-${Date.now()}`;
  let isLinked = false;
  // Without the link, a flush only forgets.
  const toggle = () => {
    Module.flushCompileCache();
    if (isLinked) fs.rmSync(link, { force: true });
    else fs.symlinkSync(folder, link, "junction");
    isLinked = !isLinked;
  };
  try {
    fs.mkdirSync(folder, { recursive: true });
    toggle();
  } catch {
    return;
  }
  Module.enableCompileCache(link);
  toggle();
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    if (/[\\/]node_modules[\\/]/.test(file) === isLinked) return load.call(this, file);
    toggle();
    try {
      return load.call(this, file);
    } finally {
      toggle();
    }
  };
};
