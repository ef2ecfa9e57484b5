//! Operations on a stack and its state that touch no real resource.

pub mod copy;
pub mod create;
pub mod export;
pub mod import;
pub mod key_change;
pub mod outputs;
pub mod remove;
pub mod rename;
pub mod repair;
pub mod resource_history;
pub mod transfer;
pub mod versions;

use purlin_core::{Context, Result};
use purlin_planner::integrity;
use purlin_state::{State, Writer};

use crate::workspace::Workspace;

pub fn valid_state(workspace: &Workspace, writer: &Writer) -> Result<State> {
    let (state, name) = (writer.state()?, workspace.stack_label(&writer.stack.name));
    let hint = format!("`purlin state repair --stack {name}` shows what would mend it");
    integrity::check_usable(&state.snapshot)
        .context("the state is not valid")
        .map_err(|error| error.hint(hint))?;
    Ok(state)
}
