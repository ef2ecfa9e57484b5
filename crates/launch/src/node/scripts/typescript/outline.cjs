// Splits a file of declarations into statements by its indentation. What is not recognised is kept.
const KEYWORDS = "export|import|declare|interface|type|namespace|global|abstract|class|function|const|let|var|enum";
const DECLARED =
  /^ *(?:export )?(?:declare )?(?:abstract )?(?:const enum|const|let|var|enum|class|function|interface|type|namespace) ([\w$]+)/;
const IMPORTED = /^ *(?:export )?(?:import|export)(?: type)? (?:\* as )?([\w$]+) (?:from |= )/;
const LIST = /^ *((?:import|export)(?: type)?) \{([\w$,\s]*)\}( from ["'][^"']*["'])?;?/;
const SEVERAL_VARIABLES = /^.*\b(?:const|let|var) [^(<{\n]*,/;
const BLOCK = /^( *)(?:export )?(?:declare )?(?:(namespace) [\w$]+|module ["'][^"']*["']|global) \{\r?\n/;
const VALUE = /^ *(?:export )?(?:const|let|var|class|function|enum|import) /m;
const DOC_COMMENT = /^ *\/\*\*[\s\S]*?\*\/\n?/gm;
// A property's or a parameter's own name refers to nothing.
const TOKEN = /"[^"\n]*"|[\w$]+\??:|([\w$]+)/g;

// Each part is a function from a test of names to the pieces of text that are then kept.
exports.outline = outline;

exports.wordsOf = (piece) => Array.from(piece.matchAll(TOKEN), (match) => match[1]).filter(Boolean);

function outline(text, indent = "") {
  return text.split(new RegExp(`^(?=${indent}(?:${KEYWORDS}) )`, "m")).map(partOf);
}

function partOf(statement) {
  const list = statement.match(LIST);
  if (list) return listPart(list, constant(statement.slice(list[0].length)));
  const name = !SEVERAL_VARIABLES.test(statement) && (statement.match(IMPORTED) ?? statement.match(DECLARED))?.[1];
  let inner;
  return (isNamed) => {
    if (name && !isNamed(name)) return [];
    inner ??= membersOf(statement) ?? [constant(statement)];
    return inner.flatMap((part) => part(isNamed));
  };
}

function constant(text) {
  const plain = text.replace(DOC_COMMENT, "");
  return () => plain;
}

// An empty list still makes the file a module whose other declarations are its own.
function listPart([, keyword, list, source = ""], rest) {
  const entries = list.split(",").map((entry) => [entry, entry.trim().split(" ").pop()]);
  return (isNamed) => {
    const kept = entries.filter(([, name]) => name === "default" || isNamed(name)).map(([entry]) => entry);
    if (kept.length) return [`${keyword} {${kept.join()} }${source};`, rest()];
    return [keyword.startsWith("export") ? "export {};" : "", rest()];
  };
}

function membersOf(statement) {
  const [head, indent, isNamespace] = statement.match(BLOCK) ?? [];
  const end = head && statement.indexOf(`\n${indent}}`, head.length - 1) + 1;
  if (!end) return undefined;
  const body = statement.slice(head.length, end);
  // A namespace that lost its last value would compile to other code.
  if (isNamespace && VALUE.test(body)) return undefined;
  return [constant(head), ...outline(body, body.match(/^ *(?=\S)/m)?.[0]), constant(statement.slice(end))];
}
