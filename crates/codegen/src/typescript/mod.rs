//! A package `@pulumi/NAME`, as it would be published: JavaScript with declarations, so that it needs no build.

mod declarations;

use serde_json::{Map, Value as Json, json};

use crate::model::{Model, Module, ModulePath, Property, Returns, Side};
use crate::names::{Namer, camel};
use crate::{Files, NOTICE, lines, quoted};

const KEYWORDS: &str = "any await boolean break case catch class const continue debugger default delete do else enum export \
                        extends false finally for function if implements import in instanceof interface let new null number \
                        package private protected public return static string super switch this throw true try typeof var \
                        void while with yield";
const UTILITIES: &str = include_str!("utilities.cjs");

pub fn package_name(package: &str) -> String {
    format!("@pulumi/{}", package.to_lowercase())
}

pub fn generate(model: &Model) -> Files {
    let (plugin, facts) = (&model.plugin, model.facts(folder_of));
    // With a version here, `purlin install` fetches the plugin.
    let version = if plugin.parameters.is_none() { plugin.version.as_ref() } else { None };
    let manifest = json!({
        "name": package_name(&model.name),
        "version": "0.0.0",
        "private": true,
        "type": "commonjs",
        "main": "index.js",
        "types": "index.d.ts",
        "peerDependencies": { "@pulumi/pulumi": "^3.165.0" },
        "pulumi": { "resource": version.is_some(), "name": model.name, "version": version, "server": plugin.download_url },
    });
    let types = "export * as input from \"./input\";\nexport * as output from \"./output\";\n";
    let mut files = Files::from([
        ("utilities.js".into(), UTILITIES.into()),
        ("types/index.js".into(), String::new()),
        ("types/index.d.ts".into(), types.into()),
        ("types/input.d.ts".into(), declarations::objects(model, Side::Input)),
        ("types/output.d.ts".into(), declarations::objects(model, Side::Output)),
    ]);
    for (path, module) in &model.modules {
        files.insert(format!("{}index.js", folder_of(path)), script(model, path, module));
        files.insert(format!("{}index.d.ts", folder_of(path)), declarations::module(model, path, module));
    }
    for text in files.values_mut() {
        text.insert_str(0, &format!("// {NOTICE}\n"));
    }
    files.insert("package.json".into(), format!("{manifest:#}\n"));
    files.insert("facts.json".into(), format!("{facts:#}\n"));
    files
}

fn module_name(segment: &str) -> String {
    Namer::avoiding(&[KEYWORDS, "types utilities pulumi"]).claim(segment.to_owned())
}

fn folder_of(path: &[String]) -> String {
    path.iter().map(|part| module_name(part) + "/").collect()
}

/// The plain name and the `Output` name of each of the module's functions, in their order.
fn function_names(model: &Model, path: &ModulePath, module: &Module) -> Vec<[String; 2]> {
    let children = Vec::from_iter(model.children(path).map(|name| module_name(name)));
    let mut namer = Namer::avoiding(&[KEYWORDS, "types pulumi", &children.join(" ")]);
    let names = module.functions.iter().map(|function| camel(&function.name));
    names.map(|name| ["", "Output"].map(|ending| namer.claim(format!("{name}{ending}")))).collect()
}

fn script(model: &Model, path: &ModulePath, module: &Module) -> String {
    let keys = |properties: &[Property], has: fn(&Property) -> bool| {
        let chosen = properties.iter().filter(|property| has(property));
        json!(Vec::from_iter(chosen.map(|property| &property.key)))
    };
    let resources = lines(&module.resources, |resource| {
        let facts = json!({
            "token": resource.token,
            "base": resource.kind.base_class(),
            "inputs": keys(&resource.inputs, |_| true),
            "required": keys(&resource.inputs, |input| input.is_required),
            "defaults": defaults(&resource.inputs),
            "secretInputs": keys(&resource.inputs, |input| input.is_secret),
            "outputs": keys(&resource.outputs, |_| true),
            "secretOutputs": keys(&resource.outputs, |output| output.is_secret),
            "replaceOnChanges": resource.replace_on_changes,
            "formerTypes": resource.former_types,
        });
        format!("exports.{0} = utilities.resource(\"{0}\", {facts});", resource.name)
    });
    let functions = module.functions.iter().zip(function_names(model, path, module));
    let functions = lines(functions, |(function, [plain, output])| {
        let is_wrapped = matches!(function.result, Returns::Value(_));
        let facts = json!({ "token": function.token, "defaults": defaults(&function.inputs), "isWrapped": is_wrapped });
        format!(
            "exports.{plain} = utilities.invoker({facts}, false);\nexports.{output} = utilities.invoker({facts}, true);"
        )
    });
    let enums = lines(module.enums.iter().map(|id| &model.enums[*id]), |enumeration| {
        let cases = lines(&enumeration.cases, |case| format!("  {}: {},", case.name, case.value));
        format!("exports.{} = {{\n{cases}}};", enumeration.name)
    });
    // The assignment is what tells an ES module that the name is exported.
    let children = lines(model.children(path).map(|name| module_name(name)), |name| {
        let key = quoted(&name);
        format!("exports.{name} = undefined;\nutilities.lazily(exports, {key}, () => require(\"./{name}\"));")
    });
    let root = if path.is_empty() { "./".into() } else { "../".repeat(path.len()) };
    format!(
        "\"use strict\";\nObject.defineProperty(exports, \"__esModule\", {{ value: true }});\n\
         const utilities = require(\"{root}utilities\");\n\n{resources}{functions}{enums}{children}"
    )
}

fn defaults(inputs: &[Property]) -> Map<String, Json> {
    inputs
        .iter()
        .filter_map(|input| Some((input.key.clone(), input.default.as_ref()?.parse().ok()?)))
        .collect()
}

/// Whether leaving out the whole object of arguments will do.
fn is_optional(inputs: &[Property]) -> &'static str {
    if inputs.iter().any(|input| input.is_required) { "" } else { "?" }
}
