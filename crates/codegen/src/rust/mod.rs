//! A crate: a folder for each module, with its nested types in `inputs`, `outputs` and `enums`.

mod items;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use self::types::Place;
use crate::model::{Model, Module, ModulePath};
use crate::names::{Namer, snake};
use crate::{Files, NOTICE, commas, lines, quoted};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
                        for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
                        super trait true try type typeof unsafe unsized use virtual where while yield";
const OWN_MODULES: &str = "enums inputs lib main missing outputs purlin std";
const PREAMBLE: &str = "use purlin::bindings as b;\n";

pub fn crate_name(package: &str) -> String {
    format!("purlin-{}", snake(package).replace('_', "-"))
}

/// The features that a program must choose from. Empty if the package is compiled whole.
pub fn features(model: &Model) -> BTreeMap<&String, BTreeSet<&String>> {
    if !model.is_large {
        return BTreeMap::new();
    }
    let mut needs = BTreeMap::<Option<&String>, BTreeSet<&String>>::new();
    for (path, module) in &model.modules {
        let tops = model.needs(module).into_iter().filter_map(|path| path.first());
        needs.entry(path.first()).or_default().extend(tops.filter(|top| Some(*top) != path.first()));
    }
    // The root is always compiled, and so is all that it needs.
    let reached = purlin_core::graph::post_order(&[None], |top| {
        needs.get(&top).into_iter().flatten().copied().map(Some)
    });
    let always = BTreeSet::from_iter(reached.into_iter().flatten());
    let optional = needs.into_iter().filter_map(|(top, needed)| Some((top?, &needed - &always)));
    optional.filter(|(top, _)| !always.contains(top)).collect()
}

/// `sdk` is the TOML that names the SDK, as seen from the crate.
pub fn generate(model: &Model, sdk: &str) -> Files {
    let features = features(model);
    let mut files = Files::from([
        ("Cargo.toml".into(), manifest(model, sdk, &features)),
        ("rustfmt.toml".into(), "disable_all_formatting = true\n".into()),
    ]);
    for (path, module) in &model.modules {
        let folder = String::from_iter(path.iter().map(|part| module_name(part) + "/"));
        let (place, mut nested) = (Place { model, depth: path.len() + 1 }, String::new());
        for (name, text) in [
            ("enums", lines(&module.enums, |id| items::enumeration(&model.enums[*id]))),
            ("inputs", place.inputs(module)),
            ("outputs", lines(&module.outputs, |id| place.output_type(*id))),
        ] {
            if !text.is_empty() {
                nested += &format!("pub mod {name};\n");
                files.insert(format!("src/{folder}{name}.rs"), format!("// {NOTICE}\n\n{PREAMBLE}\n{text}"));
            }
        }
        for child in model.children(path) {
            if path.is_empty() && features.contains_key(child) {
                nested += &format!("#[cfg(feature = {})]\n", quoted(child));
            }
            nested += &format!("pub mod {};\n", module_name(child));
        }
        let name = if path.is_empty() { "lib" } else { "mod" };
        files.insert(format!("src/{folder}{name}.rs"), module_file(model, path, module, &nested));
    }
    files
}

fn manifest(model: &Model, sdk: &str, features: &BTreeMap<&String, BTreeSet<&String>>) -> String {
    let features = lines(features, |(name, needs)| format!("{name} = [{}]", commas(needs, quoted)));
    let name = crate_name(&model.name);
    format!(
        "# {NOTICE}\n[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[lib]\ndoctest = false\ntest = false\n\n\
         [dependencies]\npurlin-sdk = {sdk}\n\n[features]\n{features}"
    )
}

fn module_file(model: &Model, path: &ModulePath, module: &Module, nested: &str) -> String {
    let place = Place { model, depth: path.len() };
    let head = if path.is_empty() { root(model) } else { PREAMBLE.into() };
    let mut namer = Namer::avoiding(&[KEYWORDS]);
    let inputs = module.resources.iter().map(|resource| &resource.inputs);
    let inputs = inputs.chain(module.functions.iter().map(|function| &function.inputs));
    format!(
        "// {NOTICE}\n\n{head}\n{nested}\n{}{}{}",
        lines(&module.resources, |resource| place.resource(resource)),
        lines(&module.functions, |function| place.function(function, &mut namer)),
        items::markers(inputs)
    )
}

fn root(model: &Model) -> String {
    let (plugin, docs) = (&model.plugin, lines(model.docs.lines(), |line| format!("//! {line}")));
    let parameterization = plugin.parameters.as_ref().map_or("None".into(), |parameters| {
        let version = plugin.version.as_deref().unwrap_or_default();
        format!("Some(({:?}, {version:?}, b\"{}\"))", parameters.plugin, parameters.value.escape_ascii())
    });
    format!(
        "{docs}#![allow(clippy::all, clippy::pedantic, rustdoc::all, missing_docs, nonstandard_style, unused)]\n\n{PREAMBLE}\n\
         const PACKAGE: b::Package = b::Package {{ name: {:?}, version: {:?}, download_url: {:?}, parameterization: {parameterization} }};\n",
        model.name,
        model.version(),
        plugin.download_url.as_deref().unwrap_or_default(),
    )
}

fn module_name(segment: &str) -> String {
    let is_taken =
        [KEYWORDS, OWN_MODULES, "b"].iter().any(|words| words.split_whitespace().any(|word| word == segment));
    if is_taken { format!("{segment}_") } else { segment.to_owned() }
}
