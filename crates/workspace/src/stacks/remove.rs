//! Removes a stack, and keeps a backup of its last state.

use purlin_core::{Diagnostic, Result, count_of, err};
use purlin_state::Stack;

use crate::other_stacks::read_by;
use crate::workspace::Workspace;

pub fn remove(workspace: &Workspace, stack: &Stack, force: bool, preserve_config: bool) -> Result<()> {
    let (writer, name) = (workspace.lock(stack)?, workspace.stack_label(&stack.name));
    if !force {
        let snapshot = writer.state()?.snapshot;
        let (resources, pending) = (snapshot.records.len(), snapshot.pending.len());
        if resources + pending > 0 {
            let (left, remedy) = match resources {
                0 => (count_of(pending, "pending operation"), "refresh --clear-pending-creates"),
                _ => (count_of(resources, "resource"), "destroy"),
            };
            return Err(err!("the stack `{name}` still has {left}")
                .hint(format!("run `purlin {remedy}` first, or add --force to abandon them")));
        }
    }
    // This is the way out for a state that cannot be read, so nothing here may stop it.
    let readers = force.then(|| workspace.readers_of(stack, &writer.state()?.snapshot));
    let backup = writer.remove()?;
    if let Some(Ok(readers)) = readers
        && !readers.is_empty()
    {
        let warning = Diagnostic::warning(read_by(&stack.name, &readers));
        workspace.ui.say(&warning.hint("an update of such a stack fails until it does without them"));
    }
    if let Some(project) = workspace.project_of(&stack.name)? {
        let config_file = project.stack_file_path(&stack.name.name);
        if !preserve_config && config_file.exists() {
            fs_err::remove_file(config_file)?;
        }
        if workspace.selected()?.as_ref() == Some(&stack.name) {
            workspace.select(None)?;
        }
    }
    workspace.ui.note(format!("Stack '{name}' has been removed. Its last state is in {backup}"));
    Ok(())
}
