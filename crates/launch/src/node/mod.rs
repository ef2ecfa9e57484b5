//! JavaScript and TypeScript programs and plugins, through the launchers that the SDK brings.

mod scripts;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::program::ProgramContext;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Error, Events, Result, err, suggest};
use purlin_proto::process::Launch;
use serde_json::{Value as Json, json};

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

/// Files that a package manager writes whenever it installs.
const SIGNS_OF_INSTALLS: [&str; 5] = [
    "node_modules",
    "node_modules/@pulumi",
    "node_modules/.package-lock.json",
    "node_modules/.modules.yaml",
    "node_modules/.yarn-integrity",
];

pub async fn program(codebase: &Codebase, context: &ProgramContext, address: &str) -> Result<Launch> {
    let (root, parallel) = (codebase.project.root().to_string_lossy(), context.parallel.to_string());
    let mut settings = vec![
        ("monitor", address),
        ("engine", address),
        ("organization", ORGANIZATION),
        ("project", &context.stack.project),
        ("stack", &context.stack.name),
        ("parallel", &parallel),
        ("root-directory", &root),
    ];
    let flags = settings.iter().map(|(name, value)| format!("--{name}={value}"));
    let mut args = Vec::from_iter(flags.chain(context.preview.then(|| "--dry-run".into())));
    args.extend([format!("--pwd={}", codebase.folder.display()), codebase.entry_text()]);
    settings.extend(context.preview.then_some(("dry-run", "true")));
    let variable = |name: &str| format!("PULUMI_NODEJS_{}", name.to_uppercase().replace('-', "_"));
    let installed =
        codebase.folder.ancestors().flat_map(|folder| SIGNS_OF_INSTALLS.map(|name| folder.join(name)));
    let program = json!({
        "debug": context.debug,
        "looksAhead": context.looks_ahead,
        "sharedStack": context.is_shared_stack.then_some(&context.stack.name),
        // As the SDK's launcher sets them, for the libraries that are loaded ahead of it.
        "settings": BTreeMap::from_iter(settings.iter().map(|(name, value)| (variable(name), value))),
        "installed": Vec::from_iter(installed.map(|path| path.to_string_lossy().into_owned())),
    });
    Ok(with_config(codebase, launcher(codebase, "run", args, program).await?, context))
}

/// Whether the program's process can be started early without running any of the user's code.
pub fn can_stand_by(codebase: &Codebase) -> bool {
    let nodeargs = codebase.project.runtime_text("nodeargs").ok().flatten().map(OsStr::new);
    let given = nodeargs.into_iter().chain(codebase.machine.variable("NODE_OPTIONS"));
    // These options load code or files at the start, or open a port.
    let is_active = |word: &str| {
        word.trim_matches(['"', '\'']) == "-r"
            || ["require", "import", "loader", "-file", "snapshot", "inspect", "prof"]
                .iter()
                .any(|part| word.contains(part))
    };
    takes_preloads(codebase)
        && !given.into_iter().any(|words| words.to_string_lossy().split_whitespace().any(is_active))
}

pub async fn plugin(codebase: &Codebase) -> Result<Launch> {
    launcher(codebase, "run-plugin", vec![codebase.folder.to_string_lossy().into_owned()], Json::Null).await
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
    find_command(codebase, "run").await.map(drop)
}

pub fn takes_preloads(codebase: &Codebase) -> bool {
    codebase.project.runtime != "bun"
}

pub async fn dynamic_provider(codebase: &Codebase, context: &ProgramContext) -> Result<Launch> {
    host(codebase, "dynamic-provider", context).await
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
    host(codebase, "run-policy-pack", context).await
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

async fn host(codebase: &Codebase, command: &str, context: &ProgramContext) -> Result<Launch> {
    Ok(with_config(codebase, launcher(codebase, command, Vec::new(), Json::Null).await?, context)
        .env("PULUMI_NODEJS_ORGANIZATION", ORGANIZATION)
        .env("PULUMI_NODEJS_PROJECT", &context.stack.project)
        .env("PULUMI_NODEJS_STACK", &context.stack.name))
}

/// The runtime, and the script of one of the SDK's commands.
async fn find_command(codebase: &Codebase, command: &str) -> Result<(Launch, PathBuf)> {
    let runtime = if takes_preloads(codebase) {
        codebase.tool("node", "install Node.js 22 or later, for instance with `nvm install 22`")?
    } else {
        codebase.tool("bun", "install Bun")?
    };
    let Some(script) = resolve(codebase, &runtime, &format!("@pulumi/pulumi/cmd/{command}")).await else {
        let hint = "run `purlin install`, or `npm install @pulumi/pulumi` if package.json does not list it";
        let folder = codebase.folder.display();
        return Err(err!("the Pulumi SDK, @pulumi/pulumi, is not installed for {folder}").hint(hint));
    };
    Ok((runtime, script))
}

/// The runtime, with the project's options, about to run one of the SDK's commands. `program` is for options.cjs.
async fn launcher(codebase: &Codebase, command: &str, args: Vec<String>, program: Json) -> Result<Launch> {
    let ((runtime, script), project) = (find_command(codebase, command).await?, &codebase.project);
    let extra = shlex::split(project.runtime_text("nodeargs")?.unwrap_or_default())
        .ok_or_else(|| Error::new("`nodeargs` has a quote that is not closed"))?;
    let typescript = project
        .runtime_option("typescript")
        .map_or(Ok(takes_preloads(codebase)), |node| project.document.flag(node, "`typescript`"))?;
    let launch = if takes_preloads(codebase) {
        let (scripts, edition) = scripts::install(&codebase.machine.scratch)?;
        let options = json!({
            "script": script.to_string_lossy(),
            "args": args,
            "cache": codebase.builds("node").join(edition).join(command).to_string_lossy(),
            "compiled": codebase.machine.scratch.join("node/compiled").to_string_lossy(),
            "program": program,
        });
        // As two words, it would make the SDK think that the user has a loader for ES modules.
        let preload = format!("--require={}", scripts.join("preload.cjs").display());
        runtime
            .args([preload])
            .args(extra)
            .args([scripts.join("start.cjs")])
            .env("PURLIN_NODE", options.to_string())
    } else {
        runtime.args(["run"]).args(extra).args([script]).args(args)
    };
    let mut launch = launch.env("PULUMI_NODEJS_TYPESCRIPT", typescript.to_string());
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
