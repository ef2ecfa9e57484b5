//! `plugin install`.

use std::path::PathBuf;

use clap::Args;
use purlin_core::{Context, ErrorClass, Result};
use purlin_fetch::{Plugin, parse_version, platform};
use purlin_terraform::Source;
use purlin_workspace::Workspace;
use purlin_workspace::plugins::TERRAFORM;
use purlin_workspace::plugins::install::{Installation, install_pulumi_plugin};
use purlin_workspace::plugins::terraform::{self, install_terraform_providers};
use serde_json::{Value as Json, json};

use super::check_kind;
use crate::errors::usage;

#[derive(Args)]
pub struct Install {
    /// One of resource, language, analyzer, tool and converter; or terraform, which may be left out
    kind: Option<String>,
    /// The plugin's name, such as aws; or for Terraform [HOST/]NAMESPACE/NAME, such as hashicorp/aws
    name: Option<String>,
    /// The version, or for Terraform a constraint such as '~> 6.0' [default: the latest]
    version: Option<String>,
    /// Where to download a Pulumi plugin from: https://, github:// or gitlab://
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Take a Pulumi plugin from this archive, executable or folder
    #[arg(short, long, value_name = "PATH", conflicts_with = "server")]
    file: Option<PathBuf>,
    /// The SHA-256 of a Pulumi plugin's archive, in hex
    #[arg(long, value_name = "HEX")]
    checksum: Option<String>,
    /// Accepted, but a version is always taken exactly
    #[arg(long, hide = true)]
    exact: bool,
    /// Download a Pulumi plugin even if it is installed
    #[arg(long)]
    reinstall: bool,
    /// Take the latest Terraform provider that is allowed, and not the one that is pinned
    #[arg(long)]
    upgrade: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Install {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (name, version) = (self.name.as_deref(), self.version.as_deref());
        let done = match self.kind.as_deref() {
            None | Some(TERRAFORM) => self.terraform(workspace, name, version)?,
            Some(source) if source.contains('/') && version.is_none() => {
                self.terraform(workspace, Some(source), name)?
            }
            Some(kind) => vec![self.pulumi(workspace, kind)?],
        };
        let (ui, mut needed) = (workspace.ui.as_ref(), 0);
        if self.kind.is_none() && workspace.project()?.is_some() {
            let installation = Installation { no_dependencies: true, ..Installation::default() };
            needed = installation.install_packages(workspace)?;
        }
        if done.is_empty() && needed == 0 {
            ui.note("Nothing to install: the program, Purlin.yaml and Purlin.lock name no provider.");
        }
        if self.json { ui.print_json(&done) } else { Ok(()) }
    }

    fn terraform(
        &self,
        workspace: &Workspace,
        source: Option<&str>,
        version: Option<&str>,
    ) -> Result<Vec<Json>> {
        if self.server.is_some() || self.file.is_some() || self.checksum.is_some() || self.reinstall {
            return Err(usage("--server, --file, --checksum and --reinstall are for one Pulumi plugin")
                .hint("name it, as in `purlin plugin install resource NAME VERSION`"));
        }
        let Some(source) = source else { return install_terraform_providers(workspace, self.upgrade) };
        let source = Source::parse(source).map_err(|error| error.class(ErrorClass::Usage))?;
        Ok(vec![terraform::install_one(workspace, source, version, self.upgrade)?])
    }

    fn pulumi(&self, workspace: &Workspace, kind: &str) -> Result<Json> {
        let mut plugin = self.plugin(kind).map_err(|error| error.class(ErrorClass::Usage))?;
        let folder = match &self.file {
            Some(file) => workspace.plugins.cache().install_file(&plugin, file)?,
            None => {
                if plugin.version.is_none() {
                    let latest = workspace.plugins.cache().latest_version(&plugin);
                    plugin.version = Some(latest.with_context(|| format!("cannot install {plugin}"))?);
                }
                install_pulumi_plugin(workspace, &plugin, self.reinstall)?
            }
        };
        workspace.ui.note(format!("{plugin} is installed."));
        let version = plugin.version.map(|version| version.to_string());
        Ok(json!({"package": plugin.name, "version": version, "path": folder}))
    }

    fn plugin(&self, kind: &str) -> Result<Plugin> {
        check_kind(kind)?;
        if self.upgrade {
            return Err(usage("--upgrade is for Terraform providers")
                .hint("without a version, a Pulumi plugin gets the latest"));
        }
        let name = self.name.as_deref().ok_or_else(|| {
            usage("the plugin's name is missing")
                .hint(format!("write `purlin plugin install {kind} NAME [VERSION]`"))
        })?;
        let (name, version) = match (name.split_once('@'), self.version.as_deref()) {
            (Some((name, version)), None) => (name, Some(version)),
            (_, version) => (name, version),
        };
        let download_url = self.server.clone();
        let mut plugin = Plugin { kind: kind.into(), name: name.into(), download_url, ..Plugin::default() };
        plugin.check()?;
        plugin.version = version.map(parse_version).transpose()?;
        if self.file.is_some() && version.is_none() {
            return Err(usage("--file needs the plugin's version").hint("add it after the name"));
        }
        if let Some(text) = &self.checksum {
            let sum = hex::decode(text).ok().filter(|sum| sum.len() == 32);
            let malformed =
                || usage("--checksum is not a SHA-256").hint("give the 64 hex digits that sha256sum prints");
            plugin.checksums.insert(platform(), sum.ok_or_else(malformed)?);
        }
        Ok(plugin)
    }
}
