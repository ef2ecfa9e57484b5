//! A distribution `pulumi_NAME`, laid out as Pulumi's are: a file for each resource, with `_inputs`, `outputs` and `_enums`.

mod items;

use std::collections::HashSet;

use serde_json::json;

use crate::model::{Model, Module, ModulePath};
use crate::names::{Namer, snake};
use crate::{Files, NOTICE, commas, lines, quoted};

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from global if \
                        import in is lambda nonlocal not or pass raise return try while with yield";
const UTILITIES: &str = include_str!("utilities.py");

pub fn module_of(package: &str) -> String {
    format!("pulumi_{}", snake(package))
}

pub fn generate(model: &Model) -> Files {
    let (top, plugin) = (module_of(&model.name), &model.plugin);
    let facts = model.facts(dotted);
    let mut files = Files::from([
        ("pyproject.toml".into(), manifest(&top)),
        (format!("{top}/py.typed"), String::new()),
        (format!("{top}/_package.json"), format!("{facts:#}\n")),
        (format!("{top}/_utilities.py"), format!("# {NOTICE}\n{UTILITIES}")),
    ]);
    // With this, `purlin install` fetches the plugin.
    if let Some(version) = plugin.version.as_ref()
        && plugin.parameters.is_none()
    {
        let note = json!({ "resource": true, "name": model.name, "version": version, "server": plugin.download_url });
        files.insert(format!("{top}/pulumi-plugin.json"), format!("{note:#}\n"));
    }
    for (path, module) in &model.modules {
        let folder = format!("{top}{}", dotted(path).replace('.', "/"));
        for (name, text) in module_files(model, path, module) {
            files.insert(format!("{folder}/{name}.py"), text);
        }
    }
    files
}

fn manifest(top: &str) -> String {
    format!(
        "# {NOTICE}\n[project]\nname = \"{top}\"\nversion = \"0.0.0\"\nrequires-python = \">=3.10\"\n\
         dependencies = [\"pulumi>=3.165,<4\"]\n\n[build-system]\nrequires = [\"setuptools>=61\"]\n\
         build-backend = \"setuptools.build_meta\"\n\n[tool.setuptools.packages.find]\ninclude = [\"{top}*\"]\n\n\
         [tool.setuptools.package-data]\n{top} = [\"py.typed\", \"*.json\"]\n"
    )
}

fn module_name(segment: &str) -> String {
    Namer::avoiding(&[KEYWORDS, "outputs"]).claim(segment.to_owned())
}

/// With a dot before each part.
fn dotted(path: &[String]) -> String {
    path.iter().map(|part| format!(".{}", module_name(part))).collect()
}

/// Returns the name of each file, without `.py`, and its text.
fn module_files(model: &Model, path: &ModulePath, module: &Module) -> Vec<(String, String)> {
    let children = Vec::from_iter(model.children(path).map(|name| module_name(name)));
    let mut namer = Namer::avoiding(&[KEYWORDS, "outputs", &children.join(" ")]);
    // Each has its name, what it exports, and its text.
    let mut parts = vec![
        ("_enums".to_owned(), items::enums(model, module)),
        ("_inputs".to_owned(), items::inputs(model, module)),
    ];
    let nested = module.inputs.iter().map(|id| &model.objects[*id]);
    let nested_names: HashSet<_> =
        nested.flat_map(|object| object.aliases.iter().chain([&object.name])).collect();
    for resource in &module.resources {
        let part = items::resource(model, resource, nested_names.contains(&resource.name));
        parts.push((namer.claim(snake(&resource.name)), part));
    }
    for function in &module.functions {
        let name = namer.claim(snake(&function.name));
        parts.push((name.clone(), items::function(model, function, &name)));
    }
    parts.retain(|(_, (exports, _))| !exports.is_empty());
    let imports = lines(&parts, |(name, _)| format!("from .{name} import *"));
    parts.push(("outputs".into(), items::outputs(model, module)));

    let (top, lazy) =
        (module_of(&model.name), Vec::from_iter(children.iter().map(String::as_str).chain(["outputs"])));
    let index = format!(
        "# {NOTICE}\nimport typing as _t\n\nfrom {top} import _utilities\n\n{imports}\nif _t.TYPE_CHECKING:\n{}else:\n    \
         __getattr__ = _utilities.importer(__name__, [{}])\n",
        lines(&lazy, |name| format!("    from . import {name} as {name}")),
        commas(&lazy, quoted),
    );
    let file = |(name, (exports, text)): (String, items::Part)| {
        let imports = format!(
            "import builtins as _builtins\nimport enum as _enum\nimport typing as _t\n\nimport pulumi\nimport {top} as _root\nfrom {top} import _utilities"
        );
        let typing = "if _t.TYPE_CHECKING:\n    import typing_extensions as _te";
        let exports = commas(&exports, quoted);
        let head = format!("# {NOTICE}\nfrom __future__ import annotations\n\n{imports}\n\n{typing}");
        (name, format!("{head}\n\n__all__: list[str] = [{exports}]\n\n\n{text}"))
    };
    parts.into_iter().map(file).chain([("__init__".into(), index)]).collect()
}
