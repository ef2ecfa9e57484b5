//! A stack's state as a document.

use purlin_core::json::Secrets;
use purlin_core::{Context, Result};
use purlin_state::Stack;

use super::versions;
use crate::exposure::Masking;
use crate::workspace::Workspace;

/// Without a `version`, it is the present state.
pub fn to_bytes(
    workspace: &Workspace,
    stack: &Stack,
    version: Option<usize>,
    show_secrets: bool,
) -> Result<Vec<u8>> {
    let mut state = version.map_or_else(|| stack.load(), |version| versions::version(stack, version))?;
    if show_secrets {
        workspace.keyring.unseal(&stack.name, &mut state)?;
    }
    // It is encrypted and not masked, so that the export can still be imported.
    let is_exposed = version.is_some() && Masking::of_states(workspace, stack)?.mark(&mut state.snapshot);
    if show_secrets || !is_exposed {
        return state.to_export(if show_secrets { Secrets::Labelled } else { Secrets::AlreadySealed });
    }
    let key = workspace.keyring.open_state(&stack.name, &state);
    let key = key.context("this version has a setting in clear that is secret now, and cannot encrypt it")?;
    state.to_export(Secrets::Encrypted(key.as_ref()))
}
