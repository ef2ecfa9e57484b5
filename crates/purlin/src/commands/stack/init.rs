//! `stack init` and `stack select`.

use clap::Args;
use purlin_core::{Result, StackRef};
use purlin_workspace::Workspace;
use purlin_workspace::config::StackConfig;
use purlin_workspace::earlier_stacks::CreationCause;
use purlin_workspace::stacks::create::create;

use crate::errors::usage;
use crate::flags::{SecretsFlag, one_name};

#[derive(Args)]
pub struct Init {
    /// The new stack's name
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Do not select it
    #[arg(long)]
    no_select: bool,
    /// Start with this stack's settings
    #[arg(long, value_name = "STACK")]
    copy_config_from: Option<String>,
    #[command(flatten)]
    secrets: SecretsFlag,
}

impl Init {
    pub fn run(self, workspace: &Workspace, flag: Option<&str>) -> Result<()> {
        let name = required_name(workspace, one_name(self.name.as_deref(), flag)?)?;
        let source = match &self.copy_config_from {
            Some(source) => Some(StackConfig::open(workspace, workspace.stack(Some(source))?)?),
            None => None,
        };
        create(workspace, &name, &self.secrets.choice(), source)?;
        if self.no_select || workspace.project()?.is_none() { Ok(()) } else { workspace.select(Some(&name)) }
    }
}

#[derive(Args)]
pub struct Select {
    /// The stack's name
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Create it if it does not exist
    #[arg(short, long)]
    create: bool,
    #[command(flatten)]
    secrets: SecretsFlag,
}

impl Select {
    pub fn run(self, workspace: &Workspace, flag: Option<&str>) -> Result<()> {
        let given = one_name(self.name.as_deref(), flag)?;
        let chosen = if given.is_none() && !self.create { choose(workspace)? } else { None };
        let (name, backend) = (required_name(workspace, given.or(chosen.as_deref()))?, workspace.backend()?);
        if self.create && backend.find(&name)?.is_none() {
            workspace.check_is_new(&name, CreationCause::CreateFlag)?;
            create(workspace, &name, &self.secrets.choice(), None)?;
        }
        let stack = workspace.stack(Some(&name.to_string()))?;
        self.secrets.choice().warn_if_unused(workspace.ui.as_ref(), &stack)?;
        workspace.select(Some(&stack.name))
    }
}

/// `None` if there is nobody to ask, or no stack to offer.
fn choose(workspace: &Workspace) -> Result<Option<String>> {
    if !workspace.ui.is_interactive() {
        return Ok(None);
    }
    let stacks = workspace.backend()?.list(Some(&workspace.require_project()?.name))?;
    let mut names = Vec::from_iter(stacks.into_iter().map(|stack| stack.name.name));
    if names.is_empty() {
        return Ok(None);
    }
    Ok(Some(names.swap_remove(workspace.ui.choose("Which stack?", &names)?)))
}

fn required_name(workspace: &Workspace, given: Option<&str>) -> Result<StackRef> {
    match given {
        Some(name) => {
            let name = workspace.parse_stack(name)?;
            if workspace.project()?.is_some() {
                workspace.require_project_of(&name)?;
            }
            Ok(name)
        }
        None if workspace.ui.is_interactive() => {
            workspace.parse_stack(workspace.ui.ask("Stack name:")?.trim())
        }
        None => Err(usage("a stack name is needed").hint("give it after the command")),
    }
}
