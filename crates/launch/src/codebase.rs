//! A folder of source code with its project file: a program, or a plugin.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use purlin_config::Project;
use purlin_core::program::ProgramContext;
use purlin_core::{Diagnostic, Error, Events, Result, err, suggest};
use purlin_platform::programs;
use purlin_proto::process::{Launch, Pipes, Relay};
use sha2::{Digest, Sha256};

use crate::{Machine, go, language_plugin, node, python, rust};

const BUILT_IN: [&str; 6] = ["yaml", "python", "nodejs", "bun", "go", "rust"];
/// Pulumi publishes a language plugin for each of these.
const PUBLISHED: [&str; 3] = ["dotnet", "java", "hcl"];
/// Lists runtimes that should go through their language plugin although purlin has its own way.
const PREFER_PLUGINS: &str = "PURLIN_LANGUAGE_PLUGINS";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Yaml,
    Python,
    Node,
    Go,
    Rust,
    /// Any language that runs through `pulumi-language-NAME`.
    Plugin,
}

#[derive(Clone)]
pub struct Codebase {
    pub project: Project,
    /// The folder that the program runs in, and the file in it that `main` names.
    pub folder: PathBuf,
    pub entry: Option<PathBuf>,
    pub is_plugin: bool,
    pub machine: Machine,
}

impl Codebase {
    pub fn of_project(project: &Project, machine: Machine) -> Result<Self> {
        let (folder, entry) = project.entry_point()?;
        Ok(Self { folder, entry, ..Self::at_root(project, machine) })
    }

    /// For a project whose program need not be there.
    pub fn at_root(project: &Project, machine: Machine) -> Self {
        let folder = project.root().to_owned();
        Self { project: project.clone(), folder, entry: None, is_plugin: false, machine }
    }

    /// `None` if the folder has no `PulumiPlugin.yaml`.
    pub fn of_plugin(folder: &Path, machine: &Machine) -> Result<Option<Self>> {
        let Ok(folder) = folder.canonicalize() else { return Ok(None) };
        Ok(Project::of_plugin(&folder)?
            .map(|project| Self { is_plugin: true, ..Self::at_root(&project, machine.clone()) }))
    }

    /// Fails early for a runtime that cannot be run, before any stack is made for it.
    pub fn check_runtime(project: &Project, machine: &Machine) -> Result<()> {
        project.check_pulumi_version()?;
        let (runtime, known) = (project.runtime.as_str(), || BUILT_IN.into_iter().chain(PUBLISHED));
        if known().any(|name| name == runtime) || language_plugin::find(runtime, machine).is_some() {
            return Ok(());
        }
        let hint = suggest::did_you_mean(runtime, known()).unwrap_or_else(|| {
            let choices = Vec::from_iter(known()).join(", ");
            format!("choose from {choices}, or install pulumi-language-{runtime}")
        });
        let error = err!("there is no runtime `{runtime}`").hint(hint);
        let Some(node) = project.document.root.get("runtime") else { return Err(error) };
        Err(error.at(project.document.site(&node.range)))
    }

    pub fn language(&self) -> Language {
        let runtime = self.project.runtime.as_str();
        let preferred = self.machine.variable(PREFER_PLUGINS).and_then(OsStr::to_str).unwrap_or_default();
        match runtime {
            "yaml" => Language::Yaml,
            _ if preferred.split(',').any(|name| name.trim() == runtime) => Language::Plugin,
            "python" => Language::Python,
            "nodejs" | "bun" => Language::Node,
            "go" => Language::Go,
            "rust" => Language::Rust,
            _ => Language::Plugin,
        }
    }

    /// YAML runs in this process, so it has no command.
    pub fn is_yaml(&self) -> bool {
        self.language() == Language::Yaml
    }

    /// The command that serves this code as a plugin, once the engine's address is added.
    pub async fn plugin_command(&self) -> Result<Launch> {
        Self::check_runtime(&self.project, &self.machine)?;
        match self.language() {
            Language::Yaml => Err(Error::new("a YAML plugin has no command")),
            Language::Python => python::plugin(self).await,
            Language::Node => node::plugin(self).await,
            Language::Go => go::executable(self).await,
            Language::Rust => Err(Error::new("a plugin cannot have the runtime `rust`")
                .hint("share a component in Rust as a crate")),
            Language::Plugin => language_plugin::plugin(self),
        }
    }

    /// The command that serves this code as a policy pack. `engine` takes its logs.
    pub async fn policy_command(&self, context: &ProgramContext, engine: &str) -> Result<Launch> {
        let dry_run = context.preview.to_string();
        let launch = match self.project.runtime.as_str() {
            "python" => python::policy_pack(self, context).await?.env("PULUMI_DRY_RUN", dry_run),
            "nodejs" | "bun" => node::policy_pack(self, context).await?.env("PULUMI_NODEJS_DRY_RUN", dry_run),
            other => {
                return Err(err!("a policy pack cannot have the runtime `{other}`")
                    .maybe_hint(suggest::near_or_all(other, ["cel", "python", "nodejs"])));
            }
        };
        let entry = self.entry.as_ref().map_or(self.folder.clone(), |entry| self.folder.join(entry));
        Ok(launch.args([engine]).args([entry]))
    }

    pub async fn install_dependencies(&self, events: &Events) -> Result<()> {
        Self::check_runtime(&self.project, &self.machine)?;
        match self.language() {
            Language::Yaml => Ok(()),
            Language::Python => python::install(self, events).await,
            Language::Node => node::install(self, events).await,
            Language::Go => go::install(self, events).await,
            Language::Rust => rust::install(self, events).await,
            Language::Plugin => language_plugin::install(self, events).await,
        }
    }

    /// A command that runs in the program's folder.
    pub(crate) fn launch(&self, program: impl Into<PathBuf>) -> Launch {
        self.machine.launch(program, &self.folder)
    }

    /// The command of a tool on PATH. If the tool is missing, `hint` tells the user how to install it.
    pub(crate) fn tool(&self, name: &str, hint: &str) -> Result<Launch> {
        let missing = || err!("`{name}` is missing: it is not on PATH").hint(hint);
        Ok(self.launch(self.machine.find_program(name).ok_or_else(missing)?))
    }

    /// The nearest folder, from the program's upwards, that has this file.
    pub(crate) fn folder_with(&self, name: &str) -> Option<&Path> {
        self.folder.ancestors().find(|folder| folder.join(name).exists())
    }

    /// Where what is built for this code is kept from one run to the next.
    pub(crate) fn builds(&self, language: &str) -> PathBuf {
        let digest = Sha256::digest(self.folder.as_os_str().as_encoded_bytes());
        self.machine.scratch.join(language).join(hex::encode(&digest[..16]))
    }

    pub(crate) fn entry_text(&self) -> String {
        self.entry.as_ref().map_or(".".into(), |entry| entry.to_string_lossy().into_owned())
    }
}

/// The program that the option `binary` names.
pub(crate) fn prebuilt(codebase: &Codebase, name: &str) -> Result<PathBuf> {
    let nearby = [&codebase.folder, codebase.project.root()].map(|folder| folder.join(name));
    let found = nearby.iter().find_map(|path| programs::at(path));
    found.or_else(|| codebase.machine.find_program(name)).ok_or_else(|| {
        err!("the binary `{name}` is neither in the project nor on PATH")
            .hint("build it, or remove the `binary` option")
    })
}

/// Runs a tool to its end, and passes on what it prints.
pub(crate) async fn run_tool(launch: Launch, events: &Events) -> Result<()> {
    let words = launch.program.file_name().into_iter().chain(launch.args.iter().map(|word| word.as_os_str()));
    let command = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    events.say(Diagnostic::info(format!("Running `{command}` in {}", launch.dir.display())));
    let (process, Pipes { stdout, stderr, stdin }) = launch.spawn()?;
    drop(stdin);
    let pass_on = |events: Events| move |line| events.say(Diagnostic::info(line));
    let mut relay = Relay::default();
    relay.add(stdout, pass_on(events.clone()));
    relay.add(stderr, pass_on(events.clone()));
    let status = process.exit().await?;
    relay.drain().await;
    if status.success() {
        return Ok(());
    }
    Err(err!("`{command}` failed, with {status}").hint("see what it printed above"))
}

/// What a tool prints if it succeeds. Otherwise all that it printed is the error.
pub(crate) async fn output_of(launch: Launch) -> Result<String> {
    let output = launch.output(&[]).await?;
    if !output.status.success() {
        let printed = [output.stdout, output.stderr].concat();
        return Err(err!("\n{}", String::from_utf8_lossy(&printed).trim_end()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
