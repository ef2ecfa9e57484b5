//! `env`, and one file for each of its commands.

mod dependents;
mod diff;
mod edit;
mod format;
mod get;
mod import;
mod lifecycle;
mod open;
mod run;
mod set;
mod version;

use std::path::Path;

use clap::{Args, Subcommand};
use purlin_config::text;
use purlin_config::yaml::Document;
use purlin_core::{Context, Diagnostic, Error, PropertyPath, Result};
use purlin_environments::{Environments, Name, Reference, Revision, Written};
use purlin_workspace::{Ui, Workspace, erase_secrets};

use super::erase_secrets::OfEnvironment;
use crate::errors::usage;

#[derive(Args)]
pub struct EnvCommand {
    /// The environment, in place of the first argument
    #[arg(long, global = true, value_name = "ENVIRONMENT")]
    env: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Create an environment
    #[command(alias = "new")]
    Init(lifecycle::Init),
    /// Change an environment's definition in an editor, or from a file
    #[command(aliases = ["update", "modify"])]
    Edit(edit::Edit),
    /// Show values, their definition and where they come from, without opening any source
    Get(get::Get),
    /// Set one value
    Set(set::Set),
    /// Remove one value, or a whole environment
    #[command(aliases = ["remove", "delete"])]
    Rm(lifecycle::Remove),
    /// List environments
    #[command(alias = "list")]
    Ls(lifecycle::List),
    /// Copy an environment
    Clone(lifecycle::Copy),
    /// Show what differs between two revisions or environments
    Diff(diff::Diff),
    /// Print the values, with sources opened and secrets in clear
    Open(open::Open),
    /// Run a command with an environment's variables and files
    Run(run::Run),
    /// Show, tag and roll back revisions
    Version(version::VersionCommand),
    /// Write the outputs of Terraform or OpenTofu into an environment
    Import(import::Import),
    /// List the environments and stacks that use an environment
    Dependents(dependents::Dependents),
    /// Encrypt an environment's secrets again, under a new key
    ChangeSecretsProvider(lifecycle::ChangeKey),
    /// Encrypt values that have become secret in earlier revisions, and in the past of the stacks that used them
    EraseSecrets(OfEnvironment),
}

/// What all the `env` commands work with.
struct EnvSession<'a> {
    workspace: &'a Workspace,
    ui: &'a dyn Ui,
    environments: Environments,
    /// The environment that `--env` names.
    named: Option<String>,
}

#[derive(Args)]
struct Force {
    /// Go ahead even if that breaks an environment or a stack that uses this one
    #[arg(long)]
    force: bool,
}

impl EnvCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (ui, environments) = (workspace.ui.as_ref(), workspace.environments()?);
        let session = &EnvSession { workspace, ui, environments, named: self.env };
        match self.action {
            Action::Init(command) => command.run(session),
            Action::Edit(command) => command.run(session),
            Action::Get(command) => command.run(session),
            Action::Set(command) => command.run(session),
            Action::Rm(command) => command.run(session),
            Action::Ls(command) => command.run(session),
            Action::Clone(command) => command.run(session),
            Action::Diff(command) => command.run(session),
            Action::Open(command) => command.run(session),
            Action::Run(command) => command.run(session),
            Action::Version(command) => command.run(session),
            Action::Import(command) => command.run(session),
            Action::Dependents(command) => command.run(session),
            Action::ChangeSecretsProvider(command) => command.run(session),
            Action::EraseSecrets(command) => {
                erase_secrets::from_environment(workspace, &session.name(command.environment)?)
            }
        }
    }
}

impl EnvSession<'_> {
    /// The environment and the other arguments, each of which comes a place earlier under `--env`.
    fn arguments<const N: usize>(
        &self,
        first: Option<String>,
        others: [Option<String>; N],
    ) -> Result<(String, [Option<String>; N])> {
        let mut words = self.named.clone().into_iter().chain(first).chain(others.into_iter().flatten());
        let environment = words.next().ok_or_else(no_environment)?;
        let others = std::array::from_fn(|_| words.next());
        if words.next().is_some() {
            return Err(usage("there is one argument too many").hint("--env takes the place of the first"));
        }
        Ok((environment, others))
    }

    fn environment(&self, argument: Option<String>) -> Result<String> {
        self.arguments(argument, []).map(|(environment, [])| environment)
    }

    fn name(&self, argument: Option<String>) -> Result<Name> {
        Name::parse(&self.environment(argument)?)
    }

    fn revision(&self, reference: &str) -> Result<Revision> {
        self.environments.catalog.get(&Reference::parse(reference)?)
    }

    fn warn(&self, warnings: &[Diagnostic]) {
        for warning in warnings {
            self.ui.say(warning);
        }
    }

    fn report(&self, Written { revision, is_new, warnings }: &Written) {
        self.warn(warnings);
        let (name, number) = (&revision.name, revision.number);
        self.ui.note(match is_new {
            true => format!("Environment updated: {name} is at revision {number}"),
            false => format!("Nothing changed: {name} stays at revision {number}"),
        });
        if *is_new && self.environments.conceals_earlier_value(revision).unwrap_or(false) {
            let message = "a value that is secret now is still in clear in earlier revisions, and in stacks that used them";
            let hint =
                format!("run `purlin env erase-secrets {name}`, and change the value if others have seen it");
            self.warn(&[Diagnostic::warning(message).hint(hint)]);
        }
    }
}

fn no_environment() -> Error {
    usage("no environment is named").hint("give it as PROJECT/NAME; `purlin env ls` lists them")
}

/// Without a text, the path is empty and means the whole environment.
fn path_of(text: Option<&str>) -> Result<PropertyPath> {
    Ok(text.map(PropertyPath::parse).transpose()?.unwrap_or_default())
}

/// `-` is standard input.
fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = match path == Path::new("-") {
        true => text::read_at_most(std::io::stdin(), text::MAX_FILE),
        false => text::read_at_most(fs_err::File::open(path)?, text::MAX_FILE),
    };
    bytes.with_context(|| source_name(path))
}

fn source_name(path: &Path) -> String {
    if path == Path::new("-") { "<standard input>".into() } else { path.display().to_string() }
}

/// The text, and what messages call its source.
fn read_text(path: &Path) -> Result<(String, String)> {
    let name = source_name(path);
    let text = text::decode(&read_bytes(path)?).context(&name)?;
    Ok((text, name))
}

/// Lines end the same way on every machine, so that another editor alone makes no revision.
fn read_document(path: &Path) -> Result<Document> {
    let (text, name) = read_text(path)?;
    Document::parse(name, text.replace("\r\n", "\n").replace('\r', "\n"))
}
