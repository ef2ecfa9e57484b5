// Tells Pulumi's packages from other code.
const fs = require("node:fs");
const path = require("node:path");

const kinds = new Map();

// "sdk" is @pulumi/pulumi, and "generated" a provider's. "unrelated" ones are installed, and never speak of Pulumi.
exports.kindOf = (file) => kindIn(path.dirname(file));

function kindIn(folder) {
  if (!kinds.has(folder)) kinds.set(folder, declaredIn(folder) ?? (path.dirname(folder) === folder ? "other" : kindIn(path.dirname(folder))));
  return kinds.get(folder);
}

function declaredIn(folder) {
  const file = path.join(folder, "package.json");
  if (!fs.existsSync(file)) return undefined;
  try {
    const text = fs.readFileSync(file, "utf8");
    const { name, pulumi } = JSON.parse(text);
    if (!name) return undefined;
    if (!folder.split(/[\\/]/).includes("node_modules")) return "other";
    if (name === "@pulumi/pulumi") return "sdk";
    if (pulumi?.resource === true) return "generated";
    return text.includes("pulumi") ? "other" : "unrelated";
  } catch {
    return "other";
  }
}
