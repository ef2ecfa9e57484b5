// Tells Pulumi's packages from other code.
const fs = require("node:fs");
const path = require("node:path");

const kinds = new Map();

// "sdk" is @pulumi/pulumi, and "generated" a provider's. Any other is a "library" if it is installed, or else "own".
exports.kindOf = (file) => kindIn(path.dirname(file));

function kindIn(folder) {
  if (!kinds.has(folder))
    kinds.set(folder, declaredIn(folder) ?? (path.dirname(folder) === folder ? "own" : kindIn(path.dirname(folder))));
  return kinds.get(folder);
}

function declaredIn(folder) {
  const file = path.join(folder, "package.json");
  if (!fs.existsSync(file)) return undefined;
  try {
    const { name, pulumi } = JSON.parse(fs.readFileSync(file, "utf8"));
    if (!name) return undefined;
    if (!folder.split(/[\\/]/).includes("node_modules")) return "own";
    if (name === "@pulumi/pulumi") return "sdk";
    return pulumi?.resource === true ? "generated" : "library";
  } catch {
    return "own";
  }
}
