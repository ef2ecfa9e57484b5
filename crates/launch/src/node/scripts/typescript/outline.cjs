// Splits a file of declarations into statements by its indentation, which tsc always writes the same way.
// What is not recognised is kept.
const STATEMENT = /^(?=(?:export|import|declare|interface|type) )/m;
const DECLARED = /^\s*(?:export )?(?:declare )?(?:abstract )?(?:const|class|function|interface|type|namespace) (?!enum )([\w$]+)/;
const WHOLE_IMPORT = /^(?:import|export) \* as ([\w$]+) from /;
const LIST = /^((?:import|export)(?: type)?) \{([^{}]*)\}( from "[^"]*")?;/;
const NAMESPACE = /^ *(?:export )?(?:declare )?namespace [\w$]+ \{\n/;
const DOC_COMMENT = /^ *\/\*\*[\s\S]*?\*\/\n?/gm;
// A property's or a parameter's own name refers to nothing.
const TOKEN = /"[^"\n]*"|[\w$]+\??:|([\w$]+)/g;

// Each part is a function from a test of names to the pieces of text that are then kept.
exports.outline = (text) => text.split(STATEMENT).map(partOf);

exports.wordsOf = (piece) => Array.from(piece.matchAll(TOKEN), (match) => match[1]).filter(Boolean);

function partOf(statement) {
  const list = statement.match(LIST);
  if (list) return listPart(list);
  const name = (statement.match(WHOLE_IMPORT) ?? statement.match(DECLARED))?.[1];
  // One statement can declare several constants.
  const isSingle = name && !/^[^\n]*\bconst [^\n]*, [\w$]+( =|:)/.test(statement);
  let inner;
  return (isNamed) => {
    if (isSingle && !isNamed(name)) return [];
    inner ??= membersOf(statement) ?? [constant(statement)];
    return inner.flatMap((part) => part(isNamed));
  };
}

function constant(text) {
  const plain = text.replace(DOC_COMMENT, "");
  return () => plain;
}

// An empty list still makes the file a module whose other declarations are its own.
function listPart([, keyword, list, source = ""]) {
  const entries = list.split(",").map((entry) => [entry, entry.trim().split(" ").pop()]);
  return (isNamed) => {
    const kept = entries.filter(([, name]) => isNamed(name)).map(([entry]) => entry);
    if (kept.length) return `${keyword} {${kept.join()} }${source};\n`;
    return keyword.startsWith("export") ? "export {};\n" : [];
  };
}

// Only a namespace of types is cut, since one that lost its last value would compile to other code.
function membersOf(statement) {
  const head = statement.match(NAMESPACE)?.[0];
  if (!head) return undefined;
  const indent = head.match(/^ */)[0];
  const end = statement.indexOf(`\n${indent}}`, head.length - 1) + 1;
  const body = statement.slice(head.length, end);
  if (!end || /^ *(?:export )?(?:const|let|var|class|function|enum|import) /m.test(body)) return undefined;
  const members = body.split(new RegExp(`^(?=${indent}    (?:export )?(?:interface|type|namespace) )`, "m"));
  return [constant(head), ...members.map(partOf), constant(statement.slice(end))];
}
