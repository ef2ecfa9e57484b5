//! From what the user has named to a schema.

use std::path::Path;
use std::sync::Arc;

use purlin_codegen::{Model, Request};
use purlin_config::packages::{self, Package};
use purlin_config::yaml::Document;
use purlin_config::{Data, Project, edit};
use purlin_core::path::Segment;
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginKind, PluginSpec};
use purlin_core::schema::Schema;
use purlin_core::{Error, ErrorClass, Events, Result};
use purlin_providers::{LocalHost, check_package_name};

use crate::commands::plugin::terraform;
use crate::context::Context;
use crate::deploy;

/// Pulumi reaches Terraform's providers through a plugin of this name. purlin runs them itself.
const BRIDGE: &str = "terraform-provider";

pub enum Source {
    /// With its entry for `packages` in the project file, if it needs one to be found.
    Package(String, Option<Data>),
    File(Arc<Schema>),
}

pub struct Loaded {
    pub name: String,
    schema: Arc<Schema>,
    plugin: PluginChoice,
    entry: Option<Data>,
}

impl Source {
    pub fn named(name: &str) -> Self {
        Self::Package(name.to_owned(), None)
    }

    /// A Terraform provider that the machine lacks is installed.
    pub fn parse(context: &Context, project: &Project, written: &str, parameters: &[String]) -> Result<Self> {
        let (first, path) = (written.split('/').next().unwrap_or_default(), context.cwd.join(written));
        let is_path = written.starts_with(['.', '/']);
        match parameters {
            [] if written.ends_with(".json") => {
                return Ok(Self::File(Schema::parse(&fs_err::read_to_string(path)?)?.into()));
            }
            [] if !is_path && written.matches('/').count() == 1 && !first.contains(['.', ':']) => {
                let (address, version) =
                    written.split_once('@').map_or((written, None), |(own, version)| (own, Some(version)));
                return Self::of_terraform(context, address, version);
            }
            [address, version @ ..] if written == BRIDGE && version.len() < 2 => {
                return Self::of_terraform(context, address, version.first().map(String::as_str));
            }
            [] if !is_path && !written.contains(['@', '/', ':']) => return Ok(Self::named(written)),
            _ => {}
        }
        let source = Data::Text(if is_path {
            relative_to(project.root(), &fs_err::canonicalize(&path)?)
        } else {
            written.into()
        });
        let entry = match parameters {
            [] => source,
            _ => Data::map([
                ("source", source),
                ("parameters", Data::List(parameters.iter().cloned().map(Data::Text).collect())),
            ]),
        };
        let name = if is_path { name_in(&fs_err::canonicalize(path)?)? } else { name_of(written) };
        Ok(Self::Package(name, Some(entry)))
    }

    fn of_terraform(context: &Context, address: &str, version: Option<&str>) -> Result<Self> {
        let source =
            purlin_terraform::Source::parse(address).map_err(|error| error.class(ErrorClass::Usage))?;
        let installer = terraform::installer(context, false)?;
        let name = installer.package_of(&source);
        let found = installer.search.find(&name, Some(&source.namespace), None).ok().flatten();
        let is_there =
            found.is_some_and(|own| own.namespace.is_none_or(|namespace| namespace == source.namespace));
        if version.is_some() || !is_there {
            terraform::install_one(context, source, version, false)?;
        }
        Ok(Self::named(&name))
    }

    pub fn load(self, context: &Context, project: &Project) -> Result<Loaded> {
        let (asked, entry, (schema, plugin)) = match self {
            Self::File(schema) => {
                let name = schema.name.clone().ok_or_else(|| Error::new("the schema has no `name`"))?;
                let plugin = PluginChoice { version: schema.version.clone(), ..PluginChoice::default() };
                (name, None, (schema, plugin))
            }
            Self::Package(name, entry) => {
                let mut project = project.clone();
                project.packages.extend(
                    entry
                        .as_ref()
                        .map(|own| Ok::<_, Error>((name.clone(), package_of(own, project.root())?)))
                        .transpose()?,
                );
                let found = ask(context, &project, &name).or_else(|error| match entry {
                    Some(_) if install_sources(context, &project, &name)? => ask(context, &project, &name),
                    _ => Err(error),
                })?;
                (name, entry, found)
            }
        };
        let name = schema.name.clone().unwrap_or(asked);
        // It becomes a folder.
        check_package_name(&name)?;
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err(Error::new(format!("`{name}` is not a package name")));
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

    /// Puts its source into the project file.
    pub fn record(&self, project: &Project) -> Result<()> {
        let Some(entry) = &self.entry else { return Ok(()) };
        let mut data = Data::from(project.document.root.as_ref());
        data.set(&["packages", &self.name].map(|key| Segment::Key(key.into())), entry.clone())?;
        Ok(fs_err::write(&project.path, edit::rewrite(&project.document, &data)?)?)
    }
}

/// Also returns the plugin for programs to ask for. The lock chooses a Terraform provider's version.
fn ask(context: &Context, project: &Project, name: &str) -> Result<(Arc<Schema>, PluginChoice)> {
    let spec = PluginSpec::new(name, project.plugin_choice(name));
    let (schema, found) = deploy::block_on(async {
        let host = LocalHost::new(deploy::host_options_of(context, project)?, Events::new(drop));
        let schema = deploy::until_interrupted(host.schema(&spec)).await;
        host.shut_down().await;
        Ok((schema?, host.found().into_iter().find(|own| own.package == name)))
    })?;
    let schema = schema.ok_or_else(|| Error::new(format!("the `{name}` plugin publishes no schema")))?;
    let plugin = match found {
        Some(own) if own.kind == PluginKind::Pulumi => {
            PluginChoice { version: own.version.or(spec.choice.version.clone()), ..spec.choice }
        }
        _ => PluginChoice::default(),
    };
    Ok((schema, plugin))
}

/// Whether the package is source code, whose dependencies it has then installed.
fn install_sources(context: &Context, project: &Project, name: &str) -> Result<bool> {
    let own = project.packages.get_key_value(name).map(|(name, package)| (name.clone(), package.clone()));
    let sources = purlin_providers::Search::new(own.into_iter().collect(), context.machine()?).sources();
    let (sources, events) =
        (sources.into_iter().rev().collect::<Result<Vec<_>>>()?, context.terminal.events());
    for source in &sources {
        deploy::block_on(deploy::until_interrupted(source.install_dependencies(&events)))?;
    }
    Ok(!sources.is_empty())
}

fn package_of(entry: &Data, root: &Path) -> Result<Package> {
    let document = Document::parse("the command line".into(), entry.to_json())?;
    packages::read_package(&document, &document.root, root)
}

/// A guess, until the schema says.
fn name_of(source: &str) -> String {
    let last = source.trim_end_matches('/').rsplit('/').next().unwrap_or(source);
    let last = last.split('@').next().unwrap_or(last).trim_end_matches(".git");
    last.trim_start_matches("pulumi-resource-").trim_start_matches("pulumi-").to_owned()
}

fn name_in(path: &Path) -> Result<String> {
    let files = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let executable =
        files.filter_map(|name| name.into_string().ok()).find(|name| name.starts_with("pulumi-resource-"));
    let declared =
        Project::of_plugin(path)?.and_then(|own| Some(own.document.root.get("name")?.text()?.to_owned()));
    Ok(declared.unwrap_or_else(|| name_of(executable.as_deref().unwrap_or(&path.to_string_lossy()))))
}

/// Both are absolute. It starts with a dot.
pub fn relative_to(base: &Path, path: &Path) -> String {
    let (steps, common) =
        base.ancestors().enumerate().find(|(_, own)| path.starts_with(own)).unwrap_or((0, base));
    let rest = path.strip_prefix(common).unwrap_or(path).display();
    format!("{}{rest}", if steps == 0 { "./".into() } else { "../".repeat(steps) })
}
