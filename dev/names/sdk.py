"""Reads the resources and functions of a published Python SDK from its source, without importing it."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Constant = str | int | float | bool

PLAIN_KINDS = {
    "_builtins.str": "string",
    "_builtins.int": "number",
    "_builtins.float": "number",
    "_builtins.bool": "boolean",
    "pulumi.Asset": "asset",
    "pulumi.Archive": "archive",
    "Any": "any",
}
WRAPPERS = {"Optional", "pulumi.Input", "pulumi.Output"}


@dataclass(eq=False)
class Shape:
    """A plain kind, a `document` (text or an object), a `list` or `map` of `items`, or an `object`.

    An object can contain itself, so a walk must be bounded by something else.
    """

    kind: str
    items: "Shape | None" = None
    properties: "dict[str, Shape]" = field(default_factory=dict)


@dataclass
class Member:
    """A resource, a function or the provider itself."""

    token: str
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    required: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)
    defaults: dict[str, Constant] = field(default_factory=dict)
    variables: dict[str, list[str]] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    # The attributes of Terraform's resource identity, as the notes on importing list them.
    identity: list[str] = field(default_factory=list)
    optional_identity: list[str] = field(default_factory=list)


@dataclass
class Sdk:
    version: str
    config: Member
    resources: dict[str, Member]
    functions: dict[str, Member]


def read_sdk(site_packages: Path, package: str) -> Sdk:
    root = site_packages / f"pulumi_{package}"
    version = json.loads((root / "pulumi-plugin.json").read_text())["version"]
    resources: dict[str, Member] = {}
    functions: dict[str, Member] = {}
    for folder in sorted(path.parent for path in root.rglob("__init__.py")):
        module = Module(folder)
        for path in sorted(folder.glob("[!_]*.py")):
            if path.stem == "outputs":
                continue
            tree = parse(path)
            resources |= {each.token: each for each in module.resources(tree)}
            functions |= {each.token: each for each in module.functions(tree)}
    return Sdk(version, resources.pop(f"pulumi:providers:{package}"), resources, functions)


class Module:
    """One folder of an SDK, with the nested types that its files share."""

    def __init__(self, folder: Path) -> None:
        shared = [folder / "_inputs.py", folder / "outputs.py"]
        self.classes = {name: node for path in shared if path.exists() for name, node in classes(parse(path)).items()}
        self.objects: dict[str, Shape] = {}

    def resources(self, tree: ast.Module) -> Iterator[Member]:
        local = classes(tree)
        for name, node in local.items():
            for token in calls(node.decorator_list, "pulumi.type_token"):
                arguments = local.get(f"{name}Args") or local[f"{name}InitArgs"]
                member = Member(text(token.args[0]), self.properties(arguments), self.properties(node))
                # A parameter that would clash with one of the constructor's own ends in an underscore.
                wire_names = {getter.name + end: wire for wire, getter in getters(arguments) for end in ("", "_")}
                read_constructor(member, node, wire_names)
                read_identity(member, node)
                yield member

    def functions(self, tree: ast.Module) -> Iterator[Member]:
        for node in tree.body:
            if not isinstance(node, ast.FunctionDef):
                continue
            for call in calls(node.body, "pulumi.runtime.invoke", "pulumi.runtime.invoke_single"):
                annotations = {each.arg: each.annotation for each in node.args.args}
                inputs = {}
                for statement in node.body:
                    match statement:
                        case ast.Assign([ast.Subscript(ast.Name("__args__"), key)], ast.Name(parameter)):
                            inputs[text(key)] = self.shape(annotations[parameter])
                results = [classes(tree)[dotted(each.value)] for each in call.keywords if each.arg == "typ"]
                yield Member(text(call.args[0]), inputs, self.properties(results[0]) if results else {})

    def properties(self, node: ast.ClassDef) -> dict[str, Shape]:
        return {name: self.shape(getter.returns) for name, getter in getters(node)}

    def shape(self, annotation: ast.expr | None) -> Shape:
        match annotation:
            case ast.Subscript(outer, inner) if dotted(outer) in WRAPPERS:
                return self.shape(inner)
            case ast.Subscript(ast.Name("Sequence"), inner):
                return Shape("list", self.shape(inner))
            case ast.Subscript(ast.Name("Mapping"), ast.Tuple([_, inner])):
                return Shape("map", self.shape(inner))
            case ast.Subscript(ast.Name("Union"), ast.Tuple(choices)):
                first, *others = [self.shape(each) for each in choices]
                is_document = first.kind == "string" and any(each.kind == "object" for each in others)
                return Shape("document") if is_document else first
            case ast.Constant(str(name)):
                return self.named(name)
            case ast.Name() | ast.Attribute() if dotted(annotation) in PLAIN_KINDS:
                return Shape(PLAIN_KINDS[dotted(annotation)])
        raise ValueError(f"the SDK has an annotation of a new form: {annotation and ast.unparse(annotation)}")

    def named(self, reference: str) -> Shape:
        name = reference.removeprefix("outputs.")
        if name not in self.classes:
            # What is left is enumerations of strings, and the insides of documents, which other modules declare.
            return Shape("object" if name.endswith(("Args", "ArgsDict")) else "string")
        if name not in self.objects:
            self.objects[name] = Shape("object")
            self.objects[name].properties = self.properties(self.classes[name])
        return self.objects[name]


def read_constructor(member: Member, node: ast.ClassDef, wire_names: dict[str, str]) -> None:
    """Takes what `_internal_init` demands, fills in and adds to the options."""
    (body,) = [each.body for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "_internal_init"]
    for each in (inner for statement in body for inner in ast.walk(statement)):
        match each:
            case ast.If(ast.BoolOp(values=[ast.Compare(ast.Name(name), [ast.Is()]), _]), [ast.Raise()]):
                member.required.add(wire_names[name])
            case ast.If(ast.Compare(ast.Name(name), [ast.Is()]), [ast.Assign(value=value)]) if name in wire_names:
                read_default(member, wire_names[name], value)
            case ast.keyword("additional_secret_outputs", ast.List(names)):
                member.secrets.update(map(text, names))
            case ast.Call(function, [ast.Name(name)]) if dotted(function) == "pulumi.Output.secret":
                member.secrets.add(wire_names[name])
            case ast.keyword("type_", token) if text(token) not in [member.token, *member.aliases]:
                member.aliases.append(text(token))


def read_identity(member: Member, node: ast.ClassDef) -> None:
    constructor = next(each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__")
    notes = (ast.get_docstring(constructor) or "").partition("### Identity Schema")[2]
    for heading, items in re.findall(r"#### (Required|Optional)\s+((?:[*-] .*\s+)+)", notes):
        attributes = member.identity if heading == "Required" else member.optional_identity
        attributes += re.findall(r"^[*-] `(\w+)`", items, re.MULTILINE)


def read_default(member: Member, name: str, value: ast.expr) -> None:
    match value:
        case ast.Constant(str() | int() | float() as constant):
            member.defaults[name] = constant
        case ast.Call(function, variables) if dotted(function).startswith("_utilities.get_env"):
            member.variables[name] = [text(each) for each in variables]
        case ast.BoolOp(ast.Or(), choices):
            for choice in choices:
                read_default(member, name, choice)
        case _:
            raise ValueError(f"{member.token} has a default of a new form: {ast.unparse(value)}")


def getters(node: ast.ClassDef) -> Iterator[tuple[str, ast.FunctionDef]]:
    """The properties of a class, under the names that they have on the wire."""
    for method in node.body:
        if isinstance(method, ast.FunctionDef):
            for decorator in method.decorator_list:
                match decorator:
                    case ast.Attribute(attr="getter"):
                        yield method.name, method
                    case ast.Call(ast.Attribute(attr="getter"), [], [ast.keyword("name", name)]):
                        yield text(name), method


def calls(roots: list[ast.expr] | list[ast.stmt], *names: str) -> list[ast.Call]:
    nodes = (node for root in roots for node in ast.walk(root))
    return [node for node in nodes if isinstance(node, ast.Call) and dotted(node.func) in names]


def classes(tree: ast.Module) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}


def dotted(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name):
            return f"{dotted(owner)}.{name}"
    return ""


def text(node: ast.expr) -> str:
    return str(ast.literal_eval(node))


def parse(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes(), path)
