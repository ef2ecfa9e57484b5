//! Replaces a stack's state.

use std::collections::HashSet;

use purlin_core::json::Secrets;
use purlin_core::{Context, Error, Result, Snapshot, StackRef, count_of, err};
use purlin_planner::integrity;
use purlin_state::{Stack, State, Writer};

use crate::keyring;
use crate::other_stacks::{has_outputs, refuse_if_read};
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace, stack: &Stack, mut state: State, force: bool) -> Result<()> {
    if !force {
        check(&state.snapshot, &stack.name)
            .map_err(|error| error.hint("correct the file, or add --force"))?;
    }
    let pending = std::mem::take(&mut state.snapshot.pending);
    replace(workspace, &mut workspace.lock(stack)?, state, force)?;
    // Exporting and importing is how Pulumi users clear these.
    for operation in pending {
        let (activity, urn) = (operation.activity.name(), &operation.record.urn);
        workspace.ui.warn(err!("dropping the pending operation: {activity} {urn}"));
    }
    workspace.ui.note("Import complete.");
    Ok(())
}

/// Backs up the present state first.
pub fn replace(workspace: &Workspace, writer: &mut Writer, mut state: State, force: bool) -> Result<()> {
    let stack = &writer.stack.clone();
    let current = writer.state().or_else(|error| if force { Ok(State::default()) } else { Err(error) })?;
    if !force && !has_outputs(&state.snapshot) {
        refuse_if_read(&stack.name, &workspace.readers_of(stack, &current.snapshot)?, "imports it")
            .context("this state has no outputs")?;
    }

    // Decrypting proves that the secrets will open. They are then stored under the stack's own key.
    if state.has_sealed_secrets() {
        workspace.keyring.unseal(&stack.name, &mut state)?;
    }
    state.secrets_provider =
        current.secrets_provider.or(keyring::key_of(&state).as_ref().map(keyring::provider_of));
    let mut cipher = None;
    if state.has_secrets() {
        let file = workspace.local_stack_file(&stack.name)?;
        workspace.keyring.ensure_key(&workspace.backend()?, &mut state, file.as_ref())?;
        cipher = Some(workspace.keyring.open_state(&stack.name, &state)?);
    }
    let forgotten = forgotten(&current.snapshot, &state.snapshot);
    let backup = writer.back_up()?;
    writer.save(state, cipher.as_deref().map_or(Secrets::AlreadySealed, Secrets::Encrypted))?;

    if let Some(message) = forgotten {
        let path = shlex::try_quote(&backup).unwrap_or_default().into_owned();
        let name = workspace.stack_label(&stack.name);
        let hint =
            format!("to get the previous state back, run purlin stack import --stack {name} --file {path}");
        workspace.ui.warn(Error::new(message).hint(hint));
    }
    Ok(())
}

/// How many forgotten resources are listed by name.
const MAX_LISTED: usize = 20;

pub fn check(snapshot: &Snapshot, stack: &StackRef) -> Result<()> {
    let is_foreign = |urn: &&purlin_core::Urn| urn.stack() != stack.name || urn.project() != stack.project;
    if let Some(urn) = snapshot.records.iter().map(|record| &record.urn).find(is_foreign) {
        return Err(err!("{urn} belongs to another stack than {stack}"));
    }
    integrity::check_usable(snapshot)
}

/// Names the objects that the stack manages now and will not afterwards.
fn forgotten(old: &Snapshot, new: &Snapshot) -> Option<String> {
    let kept: HashSet<_> = new.records.iter().map(|record| (&record.urn, record.stored_id())).collect();
    let managed = old.records.iter().filter(|record| record.has_object() && !record.external);
    let lost = Vec::from_iter(managed.filter(|record| !kept.contains(&(&record.urn, record.stored_id()))));
    let lines = lost.iter().map(|record| format!("\n{} (id {})", record.urn, record.id_or_empty()));
    let (count, listed) = (count_of(lost.len(), "resource"), String::from_iter(lines.take(MAX_LISTED)));
    let more = if lost.len() > MAX_LISTED { "\n..." } else { "" };
    (!lost.is_empty())
        .then(|| format!("the stack has forgotten {count}, which may still exist:{listed}{more}"))
}
