//! A package's source: as the user names it, and as the project file records it.

use std::path::Path;

use purlin_config::{Data, Project, edit, text};
use purlin_core::path::Segment;
use purlin_core::schema::Schema;
use purlin_core::{Context, ErrorClass, Result};

use super::loading::Loaded;
use crate::plugins::terraform;
use crate::workspace::Workspace;

/// Pulumi reaches Terraform's providers through a plugin of this name. purlin runs them itself.
const BRIDGE: &str = "terraform-provider";

pub enum Source {
    /// With its entry for `packages` in the project file, if it needs one to be found.
    Package(String, Option<Data>),
    /// A package that is to run on its Terraform provider.
    Terraform(String),
    /// The text of a schema.
    File(String),
}

impl Source {
    pub fn named(name: &str) -> Self {
        Self::Package(name.to_owned(), None)
    }

    /// A Terraform provider that the machine lacks is installed. `project` is the one that is to record the package.
    pub fn parse(
        workspace: &Workspace,
        project: Option<&Project>,
        written: &str,
        parameters: &[String],
    ) -> Result<Self> {
        let (first, path) = (written.split('/').next().unwrap_or_default(), workspace.folder.join(written));
        let is_path = written.starts_with(['.', '/']);
        match parameters {
            [] if written.ends_with(".json") => {
                let text = text::read_generated(&path)?;
                return Schema::parse(&text).context(written).map(|_| Self::File(text));
            }
            [] if !is_path && written.matches('/').count() == 1 && !first.contains(['.', ':']) => {
                let (address, version) = written.split_once('@').unzip();
                return Self::of_terraform(workspace, address.unwrap_or(written), version, project.is_some());
            }
            [address, version @ ..] if written == BRIDGE && version.len() < 2 => {
                return Self::of_terraform(
                    workspace,
                    address,
                    version.first().map(String::as_str),
                    project.is_some(),
                );
            }
            [] if !is_path && !written.contains(['@', '/', ':']) => return Ok(Self::named(written)),
            _ => {}
        }
        let (name, mut entry) = if is_path {
            let path = fs_err::canonicalize(path)?;
            (
                name_in(&path)?,
                Data::Text(relative_to(project.map_or(&workspace.folder, Project::root), &path)),
            )
        } else {
            (name_of(written), Data::Text(written.into()))
        };
        if !parameters.is_empty() {
            let parameters = Data::List(parameters.iter().cloned().map(Data::Text).collect());
            entry = Data::map([("source", entry), ("parameters", parameters)]);
        }
        Ok(Self::Package(name, Some(entry)))
    }

    fn of_terraform(workspace: &Workspace, address: &str, version: Option<&str>, pins: bool) -> Result<Self> {
        let source =
            purlin_terraform::Source::parse(address).map_err(|error| error.class(ErrorClass::Usage))?;
        let mut installer = terraform::installer(workspace, false)?;
        let name = installer.package_of(&source);
        let found = installer.search.find(&name, Some(&source.namespace), None).ok().flatten();
        let is_there =
            found.is_some_and(|found| found.namespace.is_none_or(|namespace| namespace == source.namespace));
        if !pins {
            installer.search.lock = Default::default();
        }
        if version.is_some() || !is_there {
            terraform::install(workspace, &mut installer, &name, Some(source), version)?;
        }
        Ok(Self::Terraform(name))
    }
}

impl Loaded {
    /// Puts its source into the project file.
    pub fn record(&self, project: &Project) -> Result<()> {
        let Some(entry) = &self.entry else { return Ok(()) };
        let mut data = Data::from(project.document.root.as_ref());
        data.set(&["packages", &self.name].map(|key| Segment::Key(key.into())), entry.clone())?;
        edit::save(&project.path, &project.document, &data)
    }
}

/// Guesses the package's name, which its schema may correct later.
fn name_of(source: &str) -> String {
    let last = source.trim_end_matches('/').rsplit('/').next().unwrap_or(source);
    let last = last.split('@').next().unwrap_or(last).trim_end_matches(".git");
    last.trim_start_matches("pulumi-resource-").trim_start_matches("pulumi-").to_owned()
}

fn name_in(path: &Path) -> Result<String> {
    let files = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let executable =
        files.filter_map(|name| name.into_string().ok()).find(|name| name.starts_with("pulumi-resource-"));
    let declared = Project::of_plugin(path)?
        .and_then(|plugin| Some(plugin.document.root.get("name")?.text()?.to_owned()));
    Ok(declared.unwrap_or_else(|| name_of(executable.as_deref().unwrap_or(&path.to_string_lossy()))))
}

/// Both are absolute. It starts with a dot.
pub fn relative_to(base: &Path, path: &Path) -> String {
    let (steps, common) =
        base.ancestors().enumerate().find(|(_, ancestor)| path.starts_with(ancestor)).unwrap_or((0, base));
    let rest = path.strip_prefix(common).unwrap_or(path).display();
    format!("{}{rest}", if steps == 0 { "./".into() } else { "../".repeat(steps) })
}
