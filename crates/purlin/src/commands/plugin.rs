//! `plugin install`.

use clap::{Args, Subcommand};
use purlin_core::{Error, ErrorClass, Result};
use purlin_terraform::{Installer, Source};
use serde_json::json;

use crate::context::Context;
use crate::environment;

const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

#[derive(Args)]
pub struct PluginCommand {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Download Terraform providers, and pin them in Purlin.lock
    ///
    /// Without arguments, it installs those that Purlin.yaml and Purlin.lock name.
    Install(Install),
}

#[derive(Args)]
struct Install {
    /// `terraform`. It may be left out
    kind: Option<String>,
    /// The provider, such as hashicorp/aws
    #[arg(value_name = "[HOST/]NAMESPACE/NAME")]
    source: Option<String>,
    /// A version, or a constraint such as '~> 6.0'
    version: Option<String>,
    /// Take the latest version that is allowed, and not the one that is pinned
    #[arg(long)]
    upgrade: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl PluginCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let Command::Install(install) = self.command;
        install.run(context)
    }
}

impl Install {
    fn run(self, context: &Context) -> Result<()> {
        let mut installer = Installer {
            search: context.terraform_search(context.project()?)?,
            folder: context.terraform_providers(),
            default_host: context
                .environment
                .text(environment::REGISTRY)
                .unwrap_or(DEFAULT_REGISTRY)
                .to_owned(),
            upgrade: self.upgrade,
        };
        let (source, version) = self.wanted().map_err(|error| error.class(ErrorClass::Usage))?;
        let packages = source
            .as_ref()
            .map_or_else(|| installer.declared(), |source| [installer.package_of(source)].into());
        if packages.is_empty() {
            context.terminal.note(
                "Nothing to install: no provider has a `source` in Purlin.yaml, or an entry in Purlin.lock.",
            );
        }
        let mut done = Vec::new();
        for package in packages {
            let installed = installer.install(&package, source.clone(), version);
            let installed =
                installed.map_err(|error| error.context(format!("cannot install `{package}`")))?;
            context.terminal.note(format!("{} is installed.", installed.label()));
            done.push(json!({"package": package, "version": installed.version.map(|version| version.to_string()), "path": installed.executable}));
        }
        if self.json { context.terminal.print_json(&done) } else { Ok(()) }
    }

    fn wanted(&self) -> Result<(Option<Source>, Option<&str>)> {
        let (source, version) = match self.kind.as_deref() {
            None | Some("terraform") => (self.source.as_deref(), &self.version),
            Some(source) if source.contains('/') && self.version.is_none() => (Some(source), &self.source),
            Some(kind) => {
                return Err(Error::new(format!("purlin installs only Terraform providers, and `{kind}` is none"))
                    .hint("name one like `terraform hashicorp/aws`; Pulumi's plugins come from `pulumi plugin install`"));
            }
        };
        Ok((source.map(Source::parse).transpose()?, version.as_deref()))
    }
}
