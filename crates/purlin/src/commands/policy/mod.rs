mod analyze;
mod enable;
mod exemption;
mod list;
mod new;
mod publish;
mod test;

use std::path::Path;

use clap::{Args, Subcommand, ValueEnum};
use purlin_core::Result;
use purlin_workspace::Workspace;

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Start a policy pack from a template
    New(new::New),
    /// Run a pack against the examples in its `tests` folder
    Test(test::Test),
    /// Run packs against a deployed stack or a saved plan
    Analyze(analyze::Analyze),
    /// Accept the packs that a key signs
    Trust(publish::Trust),
    /// Stop accepting the packs that a key signs
    Distrust(publish::Distrust),
    /// Sign the pack in this folder, and store it in the backend
    Publish(publish::Publish),
    /// List the published packs, and where they are enabled
    #[command(alias = "list")]
    Ls(list::List),
    /// Hold a group of stacks to a published pack
    Enable(enable::Enable),
    /// Stop holding a group of stacks to a pack
    Disable(enable::Disable),
    /// Exempt one resource from one rule, for a time
    #[command(subcommand)]
    Exemption(exemption::ExemptionCommand),
}

#[derive(Args)]
struct Report {
    /// The report's format
    #[arg(long, value_enum, default_value_t)]
    format: Form,
    /// Print JSON, as --format json does
    #[arg(short, long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Form {
    #[default]
    Text,
    Json,
    Sarif,
}

impl Report {
    fn form(&self) -> Form {
        if self.json { Form::Json } else { self.format }
    }
}

impl PolicyCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        match self {
            Self::New(command) => command.run(workspace),
            Self::Test(command) => command.run(workspace),
            Self::Analyze(command) => command.run(workspace),
            Self::Trust(command) => command.run(workspace),
            Self::Distrust(command) => command.run(workspace),
            Self::Publish(command) => command.run(workspace),
            Self::Ls(command) => command.run(workspace),
            Self::Enable(command) => command.run(workspace),
            Self::Disable(command) => command.run(workspace),
            Self::Exemption(command) => command.run(workspace),
        }
    }
}

/// Pulumi puts the organisation first, which a backend of one's own does not have.
fn pack_name(given: &str) -> &str {
    given.split_once('/').map_or(given, |(_, name)| name)
}

/// The URI is relative to the repository's root, as code scanning wants it.
fn uri(workspace: &Workspace, file: &Path) -> String {
    const UNSAFE: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let base = purlin_vcs::Repository::root_of(file).unwrap_or(&workspace.folder);
    percent_encoding::utf8_percent_encode(&file.strip_prefix(base).unwrap_or(file).to_string_lossy(), UNSAFE)
        .to_string()
}
