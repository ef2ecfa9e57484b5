//! From a package's source to its schema.

use std::path::Path;
use std::sync::Arc;

use purlin_codegen::{Model, Request};
use purlin_config::packages::{self, Package};
use purlin_config::yaml::Document;
use purlin_config::{Data, Project};
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginKind, PluginSpec};
use purlin_core::schema::Schema;
use purlin_core::{Error, Events, Result, err};
use purlin_providers::{HostOptions, LocalHost, Search, check_package_name};

use super::source::Source;
use crate::runtime::{block_on, run_interruptible, until_interrupted};
use crate::workspace::Workspace;

pub struct Loaded {
    pub name: String,
    pub schema: Arc<Schema>,
    /// The schema as its plugin or its file has it, where that is asked for.
    pub text: Option<String>,
    plugin: PluginChoice,
    pub entry: Option<Data>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To add it to this project, whose lock pins its provider.
    Adding(&'a Project),
    Reading,
    /// As `Reading`, and to print its schema.
    Printing,
}

/// What a package's provider has answered.
struct Answer(Arc<Schema>, Option<String>, PluginChoice);

impl Source {
    pub fn load(self, workspace: &Workspace, purpose: Purpose<'_>) -> Result<Loaded> {
        let project =
            if let Purpose::Adding(project) = purpose { Some(project) } else { workspace.project()? };
        let mut options = workspace.plugins.host_options(project)?;
        let choice_of = |name: &str| project.map(|project| project.plugin_choice(name)).unwrap_or_default();
        let (asked, entry, Answer(schema, text, plugin)) = match self {
            Self::File(text) => {
                let schema = Arc::new(Schema::parse(&text)?);
                let name = schema.name.clone().ok_or_else(|| Error::new("the schema has no `name`"))?;
                let plugin = PluginChoice { version: schema.version.clone(), ..PluginChoice::default() };
                (name, None, Answer(schema, Some(text), plugin))
            }
            Self::Terraform(name) => {
                options.terraform.asked_for.insert(name.clone());
                let answer = ask(workspace, options, &PluginSpec::new(&name, choice_of(&name)), purpose)?;
                (name, None, answer)
            }
            Self::Package(name, None) => {
                let answer = ask(workspace, options, &PluginSpec::new(&name, choice_of(&name)), purpose)?;
                (name, None, answer)
            }
            Self::Package(name, Some(entry)) => {
                let root =
                    if let Purpose::Adding(project) = purpose { project.root() } else { &workspace.folder };
                let package = package_of(&entry, root)?;
                let spec = PluginSpec::new(&name, package.choice.clone());
                let mut packages = project.map(|project| project.packages.clone()).unwrap_or_default();
                packages.insert(name.clone(), package.clone());
                options.search = Search::new(packages, options.search.machine);
                // The project file will record it, and so the lock need not.
                let purpose = if let Purpose::Adding(_) = purpose { Purpose::Reading } else { purpose };
                let mut answer = ask(workspace, options.clone(), &spec, purpose);
                if answer.is_err() && install_sources(workspace, &name, package)? {
                    answer = ask(workspace, options, &spec, purpose);
                }
                (name, Some(entry), answer?)
            }
        };
        let name = schema.name.clone().unwrap_or(asked);
        // It becomes a folder.
        check_package_name(&name)?;
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err(err!("`{name}` is not a package name"));
        }
        let mut plugin = schema.plugin_choice(&plugin)?;
        plugin.download_url = plugin.download_url.or(schema.plugin_download_url.clone());
        Ok(Loaded { name, schema, text, plugin, entry })
    }
}

impl Loaded {
    pub fn model(&self, modules: &[String]) -> Result<Model> {
        Model::read(&self.schema, Request { package: &self.name, plugin: self.plugin.clone(), modules })
    }
}

/// Also returns the plugin for programs to ask for. The lock chooses a Terraform provider's version.
fn ask(
    workspace: &Workspace,
    options: HostOptions,
    spec: &PluginSpec,
    purpose: Purpose<'_>,
) -> Result<Answer> {
    let (name, host) = (&spec.package, LocalHost::new(options, Events::new(drop)));
    let asking = async {
        let text = if let Purpose::Printing = purpose { host.schema_text(spec).await? } else { None };
        Ok((host.schema(spec).await?, text))
    };
    let (schema, text) = block_on(async {
        let answer = until_interrupted(workspace.ui.as_ref(), asking).await;
        host.shut_down().await;
        answer
    })?;
    let schema = schema.ok_or_else(|| err!("the `{name}` plugin publishes no schema"))?;
    if let Purpose::Adding(project) = purpose {
        host.pin(project.root(), |package| package == name && !project.packages.contains_key(name))?;
    }
    let plugin = match host.found().into_iter().find(|plugin| plugin.package == *name) {
        Some(found) if found.kind == PluginKind::Pulumi => {
            PluginChoice { version: found.version.or(spec.choice.version.clone()), ..spec.choice.clone() }
        }
        _ => PluginChoice::default(),
    };
    Ok(Answer(schema, text, plugin))
}

/// Whether the package is source code, whose dependencies it has then installed.
fn install_sources(workspace: &Workspace, name: &str, package: Package) -> Result<bool> {
    let sources = Search::new([(name.to_owned(), package)].into(), workspace.plugins.machine()?).sources();
    let (sources, events) = (sources.into_iter().rev().collect::<Result<Vec<_>>>()?, workspace.ui.events());
    for source in &sources {
        run_interruptible(workspace.ui.as_ref(), source.install_dependencies(&events))?;
    }
    Ok(!sources.is_empty())
}

fn package_of(entry: &Data, root: &Path) -> Result<Package> {
    let document = Document::parse("the command line".into(), entry.to_json())?;
    packages::read_package(&document, &document.root, root)
}
