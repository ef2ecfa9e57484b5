//! `install`: all that a project needs before it can run.

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::plugins::install::Installation;

#[derive(Args)]
pub struct Install {
    /// Leave out the plugins and providers
    #[arg(long)]
    no_plugins: bool,
    /// Leave out what the language's package manager installs
    #[arg(long)]
    no_dependencies: bool,
    /// Download Pulumi's plugins even if they are installed
    #[arg(long)]
    reinstall: bool,
    /// Accepted, but purlin always uses the runtime on PATH
    #[arg(long, hide = true)]
    use_language_version_tools: bool,
    /// For a worker: of the plugins, only Terraform providers that the machine lacks. A run fetches Pulumi's itself
    #[arg(long, hide = true, requires = "no_plugins")]
    missing_providers: bool,
}

impl Install {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let Self { no_plugins, no_dependencies, reinstall, missing_providers, .. } = self;
        Installation { no_plugins, no_dependencies, reinstall, missing_providers }.run(workspace)
    }
}
