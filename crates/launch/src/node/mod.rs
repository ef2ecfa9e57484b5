//! JavaScript and TypeScript programs and plugins, through the launchers that the SDK brings.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::program::ProgramContext;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Error, Events, Result, err, suggest};
use purlin_proto::process::Launch;
use serde_json::{Value as Json, json};
use tempfile::TempPath;

use crate::codebase::{output_of, run_tool};
use crate::dependencies::Dependencies;
use crate::{Codebase, ReadQuery, requirements, with_config_in_parts};

pub const DYNAMIC_PACKAGE: &str = "pulumi-nodejs";

/// Each package manager is recognised by its lock file, or before the first install by its settings.
const PACKAGE_MANAGERS: [(&str, &str); 8] = [
    ("yarn", "yarn.lock"),
    ("pnpm", "pnpm-lock.yaml"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("npm", "package-lock.json"),
    ("pnpm", "pnpm-workspace.yaml"),
    ("yarn", ".yarnrc.yml"),
    ("bun", "bunfig.toml"),
];

/// Also returns the file of patches that Node preloads, which must be kept while the program runs.
pub async fn program(
    codebase: &Codebase,
    context: &ProgramContext,
    address: &str,
) -> Result<(Launch, Option<TempPath>)> {
    let mut node = launcher(codebase, "run").await?;
    let preload = if takes_preloads(codebase) { Some(write_preload(context)?) } else { None };
    if let Some(file) = &preload {
        node.args.splice(..0, ["--require".into(), file.as_os_str().to_owned()]);
    }
    let node = with_config(codebase, node, context)
        .args(["--monitor", address, "--engine", address, "--organization", ORGANIZATION])
        .args([format!("--project={}", context.stack.project), format!("--stack={}", context.stack.name)])
        .args(["--parallel", &context.parallel.to_string()])
        .args(["--root-directory".as_ref(), codebase.project.root(), "--pwd".as_ref(), &codebase.folder])
        .args(context.preview.then_some("--dry-run"))
        .args([codebase.entry_text()]);
    Ok((node, preload))
}

pub async fn plugin(codebase: &Codebase) -> Result<Launch> {
    Ok(launcher(codebase, "run-plugin").await?.args([&codebase.folder]))
}

pub async fn install(codebase: &Codebase, events: &Events) -> Result<()> {
    let folder = codebase.folder_with("package.json").ok_or_else(|| {
        err!("there is no package.json in {} or above it", codebase.folder.display())
            .hint("run `npm install @pulumi/pulumi` there")
    })?;
    let hint = "install it, or name another in the runtime's `packagemanager` option";
    let install = codebase.tool(package_manager(codebase)?, hint)?.args(["install"]);
    run_tool(Launch { dir: folder.to_owned(), ..install }, events).await
}

pub fn required_plugins(codebase: &Codebase) -> Vec<PluginSpec> {
    let plugin = |manifest: &Json| {
        let (name, version) = name_and_version(manifest);
        requirements::plugin_of(&manifest["pulumi"], name.rsplit('/').next().unwrap_or(name), version)
    };
    manifests(codebase, usize::MAX).iter().filter_map(plugin).collect()
}

pub fn dependencies(codebase: &Codebase, transitive: bool) -> Dependencies {
    let installed = manifests(codebase, if transitive { usize::MAX } else { 1 });
    installed
        .iter()
        .skip(1)
        .map(name_and_version)
        .map(|(name, version)| (name.into(), version.into()))
        .collect()
}

pub async fn check_sdk(codebase: &Codebase) -> Result<()> {
    launcher(codebase, "run").await.map(drop)
}

pub fn takes_preloads(codebase: &Codebase) -> bool {
    codebase.project.runtime != "bun"
}

fn write_preload(context: &ProgramContext) -> Result<TempPath> {
    let shared_stack = context.is_shared_stack.then_some(&context.stack.name);
    let options = json!({"looksAhead": context.looks_ahead, "sharedStack": shared_stack});
    let path = tempfile::Builder::new().suffix(".cjs").tempfile()?.into_temp_path();
    fs_err::write(&path, format!("{}module.exports({options});\n", include_str!("sdk_patches.cjs")))?;
    Ok(path)
}

pub async fn dynamic_provider(codebase: &Codebase, context: &ProgramContext) -> Result<Launch> {
    Ok(with_names(with_config(codebase, launcher(codebase, "dynamic-provider").await?, context), context))
}

/// Wraps a dynamic provider's code in that of a provider whose `read` says whether the first has one.
pub fn read_query(code: &str) -> String {
    let (answer, deletes) = (ReadQuery::ANSWER, ReadQuery::DELETE_ANSWER);
    format!(
        "{code}\n;{{ const {answer} = typeof exports.handler().read === 'function'; \
         const {deletes} = typeof exports.handler().delete === 'function'; \
         exports.handler = () => ({{ read: async (id) => ({{ id, props: {{ {answer}, {deletes} }} }}) }}); }}"
    )
}

pub async fn policy_pack(codebase: &Codebase, context: &ProgramContext) -> Result<Launch> {
    Ok(with_names(with_config(codebase, launcher(codebase, "run-policy-pack").await?, context), context))
}

fn with_config(codebase: &Codebase, node: Launch, context: &ProgramContext) -> Launch {
    if !takes_preloads(codebase) {
        return crate::with_config(node, context);
    }
    let (mut node, is_in_parts) = with_config_in_parts(node, context);
    if is_in_parts {
        let script = BASE64_STANDARD.encode(include_str!("join_config.mjs"));
        node.args.splice(..0, ["--import".into(), format!("data:text/javascript;base64,{script}").into()]);
    }
    node
}

fn with_names(node: Launch, context: &ProgramContext) -> Launch {
    node.env("PULUMI_NODEJS_ORGANIZATION", ORGANIZATION)
        .env("PULUMI_NODEJS_PROJECT", &context.stack.project)
        .env("PULUMI_NODEJS_STACK", &context.stack.name)
}

/// The runtime, with the project's options, about to run one of the SDK's commands.
async fn launcher(codebase: &Codebase, command: &str) -> Result<Launch> {
    let (project, is_bun) = (&codebase.project, codebase.project.runtime == "bun");
    let runtime = if is_bun {
        codebase.tool("bun", "install Bun")?
    } else {
        codebase.tool("node", "install Node.js 22 or later, for instance with `nvm install 22`")?
    };
    let Some(script) = resolve(codebase, &runtime, &format!("@pulumi/pulumi/cmd/{command}")).await else {
        let hint = "run `purlin install`, or `npm install @pulumi/pulumi` if package.json does not list it";
        let folder = codebase.folder.display();
        return Err(err!("the Pulumi SDK, @pulumi/pulumi, is not installed for {folder}").hint(hint));
    };
    let extra = shlex::split(project.runtime_text("nodeargs")?.unwrap_or_default())
        .ok_or_else(|| Error::new("`nodeargs` has a quote that is not closed"))?;
    let typescript = project
        .runtime_option("typescript")
        .map_or(Ok(!is_bun), |node| project.document.flag(node, "`typescript`"))?;
    let command = runtime.args(is_bun.then_some("run")).args(extra).args([script]);
    let mut launch = command.env("PULUMI_NODEJS_TYPESCRIPT", typescript.to_string());
    if let Some(path) = project.runtime_text("tsconfig")? {
        launch = launch.env("PULUMI_NODEJS_TSCONFIG_PATH", path);
    }
    Ok(launch)
}

/// Node itself is asked only about the unusual layouts, since starting it takes time.
async fn resolve(codebase: &Codebase, runtime: &Launch, module: &str) -> Option<PathBuf> {
    let usual = format!("node_modules/{module}/index.js");
    if let Some(folder) = codebase.folder_with(&usual) {
        return Some(folder.join(usual));
    }
    let query = runtime.clone().args(["-e", &format!("console.log(require.resolve({module:?}))")]);
    Some(output_of(query).await.ok()?.trim().into())
}

fn package_manager(codebase: &Codebase) -> Result<&str> {
    let names = || PACKAGE_MANAGERS.iter().map(|(name, _)| *name);
    let used_in = |folder: &Path| {
        let manifest = requirements::read_json(&folder.join("package.json"));
        let declared = manifest["packageManager"].as_str().and_then(|text| text.split('@').next());
        let by_file =
            || PACKAGE_MANAGERS.iter().find(|(_, file)| folder.join(file).exists()).map(|(name, _)| *name);
        names().find(|name| Some(*name) == declared).or_else(by_file)
    };
    match codebase.project.runtime_text("packagemanager")? {
        None | Some("auto") if codebase.project.runtime == "bun" => Ok("bun"),
        None | Some("auto") => Ok(codebase.folder.ancestors().find_map(used_in).unwrap_or("npm")),
        Some(name) if names().any(|known| known == name) => Ok(name),
        Some(other) => Err(err!("`{other}` is not a package manager")
            .maybe_hint(suggest::near_or_all(other, BTreeSet::from_iter(names())))),
    }
}

/// The program's `package.json`, and then those of its dependencies. The rest of a shared `node_modules` is left out.
fn manifests(codebase: &Codebase, most_levels: usize) -> Vec<Json> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting =
        VecDeque::from_iter(codebase.folder_with("package.json").map(|own| (own.to_owned(), 0)));
    while let Some((package, level)) = waiting.pop_front() {
        let Some(package) = package.canonicalize().ok().filter(|path| seen.insert(path.clone())) else {
            continue;
        };
        let manifest = requirements::read_json(&package.join("package.json"));
        let sections =
            ["dependencies", "peerDependencies"].into_iter().chain((level == 0).then_some("devDependencies"));
        let names =
            sections.filter_map(|section| manifest[section].as_object()).flat_map(|names| names.keys());
        for name in names.filter(|_| level < most_levels) {
            let mut candidates = package.ancestors().map(|folder| folder.join("node_modules").join(name));
            waiting.extend(candidates.find(|path| path.is_dir()).map(|folder| (folder, level + 1)));
        }
        found.push(manifest);
    }
    found
}

fn name_and_version(manifest: &Json) -> (&str, &str) {
    ["name", "version"].map(|key| manifest[key].as_str().unwrap_or_default()).into()
}
