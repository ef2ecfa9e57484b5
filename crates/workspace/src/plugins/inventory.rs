//! What is installed: Pulumi's plugins, and the Terraform providers that purlin downloaded.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use purlin_core::provider::PluginSpec;
use purlin_core::{Events, Result};
use purlin_fetch::{Plugin, parse_version};
use purlin_languages::Codebase;
use purlin_providers::{Choice, choose};
use semver::Version;
use walkdir::WalkDir;

use super::{Plugins, TERRAFORM, terraform};
use crate::runtime::block_on;
use crate::workspace::Workspace;

pub struct Item {
    pub kind: String,
    /// For a Terraform provider, `NAMESPACE/NAME`.
    pub name: String,
    pub version: Version,
    pub folder: PathBuf,
}

pub fn installed(plugins: &Plugins) -> Vec<Item> {
    let of_pulumi = plugins.cache().list().into_iter().filter_map(|(plugin, folder)| {
        Some(Item { kind: plugin.kind, name: plugin.name, version: plugin.version?, folder })
    });
    let releases =
        WalkDir::new(plugins.terraform_providers()).min_depth(4).max_depth(4).into_iter().flatten();
    let mut items: Vec<_> =
        of_pulumi.chain(releases.filter_map(|entry| terraform_release(entry.path()))).collect();
    items.sort_by(|a, b| (&a.name, &a.kind, &b.version).cmp(&(&b.name, &b.kind, &a.version)));
    items
}

/// `HOST/NAMESPACE/NAME/VERSION`, which a failed install leaves without a platform's folder.
fn terraform_release(folder: &Path) -> Option<Item> {
    let mut parts = folder.iter().rev().map(|part| part.to_string_lossy());
    let (version, name, namespace) = (Version::parse(&parts.next()?).ok()?, parts.next()?, parts.next()?);
    folder.read_dir().ok()?.flatten().find(|entry| !entry.file_name().to_string_lossy().starts_with('.'))?;
    let name = format!("{namespace}/{name}");
    Some(Item { kind: TERRAFORM.into(), name, version, folder: folder.to_owned() })
}

impl Item {
    pub fn files(&self) -> impl Iterator<Item = std::fs::Metadata> {
        let entries = WalkDir::new(&self.folder).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.kind, self.name, self.version)
    }
}

/// The packages that the project's program and files name.
fn required_by_project(workspace: &Workspace) -> Result<Vec<PluginSpec>> {
    let program = Codebase::of_project(workspace.require_project()?, workspace.plugins.machine()?)?;
    let mut specs = block_on(purlin_languages::required_plugins(&program, &Events::new(drop)))?;
    let declared = program.project.packages.iter();
    specs.extend(declared.map(|(name, package)| PluginSpec::new(name, package.choice.clone())));
    specs.retain(|spec| !purlin_providers::is_built_in(&spec.package));
    Ok(specs)
}

/// The kind and version that each of the project's packages would run on, by its name. Nothing is downloaded.
pub fn plugins_of_project(workspace: &Workspace) -> Result<BTreeSet<(String, &'static str, Option<String>)>> {
    let options = workspace.plugins.host_options(workspace.project()?)?;
    let describe = |spec: PluginSpec| match choose(
        &spec,
        &options.recorded_plugins,
        &options.search,
        &options.terraform,
        None,
    ) {
        Ok(Choice::Terraform(found)) => {
            (spec.package, TERRAFORM, found.version.map(|found| found.to_string()))
        }
        Ok(Choice::Pulumi(found)) => (spec.package, "resource", found.version.map(|found| found.to_string())),
        Err(_) => (spec.package, "resource", spec.choice.version),
    };
    Ok(required_by_project(workspace)?.into_iter().map(describe).collect())
}

pub fn paths_of_project(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let (cache, installer) = (workspace.plugins.cache(), terraform::installer(workspace, false)?);
    let (mut paths, specs) = (Vec::new(), required_by_project(workspace)?);
    for PluginSpec { package: name, choice, .. } in specs {
        let version = choice.version.as_deref().and_then(|text| parse_version(text).ok());
        paths.extend(cache.find(&Plugin { kind: "resource".into(), name, version, ..Plugin::default() }));
    }
    let providers =
        installer.declared().into_iter().filter_map(|name| installer.search.find(&name, None, None).ok()?);
    Ok(paths.into_iter().chain(providers.map(|provider| provider.executable)).collect())
}
