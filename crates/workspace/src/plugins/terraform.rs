//! Installs Terraform providers.

use purlin_core::{Context, Result};
use purlin_terraform::{Installer, Source};
use serde_json::{Value as Json, json};

use crate::variables;
use crate::workspace::Workspace;

const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

/// Installs those that `Purlin.yaml` and `Purlin.lock` name, and describes each for `--json`.
pub fn install_terraform_providers(workspace: &Workspace, upgrade: bool) -> Result<Vec<Json>> {
    let mut installer = installer(workspace, upgrade)?;
    let packages = installer.declared();
    packages.iter().map(|package| install(workspace, &mut installer, package, None, None)).collect()
}

pub fn install_missing_providers(workspace: &Workspace) -> Result<()> {
    let mut installer = installer(workspace, false)?;
    for package in installer.declared() {
        if !matches!(installer.search.find(&package, None, None), Ok(Some(_))) {
            install(workspace, &mut installer, &package, None, None)?;
        }
    }
    Ok(())
}

pub fn install_one(
    workspace: &Workspace,
    source: Source,
    version: Option<&str>,
    upgrade: bool,
) -> Result<Json> {
    let mut installer = installer(workspace, upgrade)?;
    let package = installer.package_of(&source);
    install(workspace, &mut installer, &package, Some(source), version)
}

pub fn installer(workspace: &Workspace, upgrade: bool) -> Result<Installer> {
    Ok(Installer {
        search: workspace.plugins.terraform_search(workspace.project()?)?,
        folder: workspace.plugins.terraform_providers(),
        default_host: workspace.variables.text(variables::REGISTRY).unwrap_or(DEFAULT_REGISTRY).to_owned(),
        upgrade,
    })
}

pub(crate) fn install(
    workspace: &Workspace,
    installer: &mut Installer,
    package: &str,
    source: Option<Source>,
    version: Option<&str>,
) -> Result<Json> {
    let label = format!("the Terraform provider for `{package}`");
    let installed = installer
        .install(package, source, version, &*workspace.ui.show_download(&label))
        .with_context(|| format!("cannot install `{package}`"))?;
    workspace.ui.note(format!("{} is installed.", installed.label()));
    let version = installed.version.map(|version| version.to_string());
    Ok(json!({"package": package, "version": version, "path": installed.executable}))
}
