//! Creates a stack with its config file.

use purlin_core::{Result, StackRef};

use crate::config::StackConfig;
use crate::keyring::SecretsChoice;
use crate::workspace::Workspace;

pub fn create(
    workspace: &Workspace,
    name: &StackRef,
    secrets: &SecretsChoice,
    source: Option<StackConfig<'_>>,
) -> Result<()> {
    let stack = workspace.create_stack(name, secrets)?;
    workspace.ui.note(format!("Created stack '{}'", workspace.stack_label(name)));
    if workspace.project_of(name)?.is_none() {
        return Ok(());
    }
    let mut config = StackConfig::open(workspace, stack)?;
    config.ensure_key()?;
    source.map(|source| config.copy_all(&source)).transpose()?;
    config.file.save()
}
