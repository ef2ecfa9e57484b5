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
use purlin_core::{Error, Result, err};
use purlin_providers::{Search, check_package_name};

use super::source::Source;
use crate::runtime::{block_on, run_interruptible, until_interrupted};
use crate::workspace::Workspace;

pub struct Loaded {
    pub name: String,
    schema: Arc<Schema>,
    plugin: PluginChoice,
    pub entry: Option<Data>,
}

impl Source {
    pub fn load(self, workspace: &Workspace, project: &Project) -> Result<Loaded> {
        let (asked, entry, (schema, plugin)) = match self {
            Self::File(schema) => {
                let name = schema.name.clone().ok_or_else(|| Error::new("the schema has no `name`"))?;
                let plugin = PluginChoice { version: schema.version.clone(), ..PluginChoice::default() };
                (name, None, (schema, plugin))
            }
            Self::Package(name, entry) => {
                let mut project = project.clone();
                if let Some(entry) = &entry {
                    let package = package_of(entry, project.root())?;
                    project.packages.insert(name.clone(), package);
                }
                let mut found = ask(workspace, &project, &name);
                if found.is_err() && entry.is_some() && install_sources(workspace, &project, &name)? {
                    found = ask(workspace, &project, &name);
                }
                (name, entry, found?)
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
        Ok(Loaded { name, schema, plugin, entry })
    }
}

impl Loaded {
    pub fn model(&self, modules: &[String]) -> Result<Model> {
        Model::read(&self.schema, Request { package: &self.name, plugin: self.plugin.clone(), modules })
    }
}

/// Also returns the plugin for programs to ask for. The lock chooses a Terraform provider's version.
fn ask(workspace: &Workspace, project: &Project, name: &str) -> Result<(Arc<Schema>, PluginChoice)> {
    let spec = PluginSpec::new(name, project.plugin_choice(name));
    let (schema, found) = block_on(async {
        let host = workspace.plugins.quiet_host(Some(project))?;
        let schema = until_interrupted(workspace.ui.as_ref(), host.schema(&spec)).await;
        host.shut_down().await;
        Ok((schema?, host.found().into_iter().find(|plugin| plugin.package == name)))
    })?;
    let schema = schema.ok_or_else(|| err!("the `{name}` plugin publishes no schema"))?;
    let plugin = match found {
        Some(found) if found.kind == PluginKind::Pulumi => {
            PluginChoice { version: found.version.or(spec.choice.version.clone()), ..spec.choice }
        }
        _ => PluginChoice::default(),
    };
    Ok((schema, plugin))
}

/// Whether the package is source code, whose dependencies it has then installed.
fn install_sources(workspace: &Workspace, project: &Project, name: &str) -> Result<bool> {
    let named = project.packages.get_key_value(name).map(|(name, package)| (name.clone(), package.clone()));
    let sources = Search::new(named.into_iter().collect(), workspace.plugins.machine()?).sources();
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
