//! Installs Terraform providers.

use purlin_core::Result;
use purlin_terraform::{Installer, Source};
use serde_json::{Value as Json, json};

use super::progress::with_progress;
use crate::context::Context;
use crate::environment;

const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

/// Installs those that `Purlin.yaml` and `Purlin.lock` name, and describes each for `--json`.
pub fn install_terraform_providers(context: &Context, upgrade: bool) -> Result<Vec<Json>> {
    let mut installer = installer(context, upgrade)?;
    installer.declared().iter().map(|package| install(context, &mut installer, package, None, None)).collect()
}

pub fn install_missing_providers(context: &Context) -> Result<()> {
    let mut installer = installer(context, false)?;
    for package in installer.declared() {
        if !matches!(installer.search.find(&package, None, None), Ok(Some(_))) {
            install(context, &mut installer, &package, None, None)?;
        }
    }
    Ok(())
}

pub fn install_one(context: &Context, source: Source, version: Option<&str>, upgrade: bool) -> Result<Json> {
    let mut installer = installer(context, upgrade)?;
    let package = installer.package_of(&source);
    install(context, &mut installer, &package, Some(source), version)
}

pub fn installer(context: &Context, upgrade: bool) -> Result<Installer> {
    Ok(Installer {
        search: context.terraform_search(context.project()?)?,
        folder: context.terraform_providers(),
        default_host: context.environment.text(environment::REGISTRY).unwrap_or(DEFAULT_REGISTRY).to_owned(),
        upgrade,
    })
}

fn install(
    context: &Context,
    installer: &mut Installer,
    package: &str,
    source: Option<Source>,
    version: Option<&str>,
) -> Result<Json> {
    let label = format!("the Terraform provider for `{package}`");
    let installed = with_progress(context.terminal, &label, |progress| {
        installer.install(package, source, version, progress)
    })
    .map_err(|error| error.context(format!("cannot install `{package}`")))?;
    context.terminal.note(format!("{} is installed.", installed.label()));
    let version = installed.version.map(|version| version.to_string());
    Ok(json!({"package": package, "version": version, "path": installed.executable}))
}
