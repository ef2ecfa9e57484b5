//! Renames a stack, with its config file and its rules on the server.

use purlin_core::{Result, StackRef, err};
use purlin_state::Stack;

use crate::other_stacks::refuse_if_read;
use crate::remote::rules::Rules;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace, stack: &Stack, new_name: &str, force: bool) -> Result<()> {
    let (name, backend) = (StackRef::parse(new_name, Some(&stack.name.project))?, workspace.backend()?);
    backend.check_free(&name)?;
    let project = workspace.project_of(&stack.name)?;
    let files = project
        .map(|project| (project.stack_file_path(&stack.name.name), project.stack_file_path(&name.name)));
    let files = files.filter(|(from, to)| from != to && from.exists());
    if let Some((_, to)) = files.as_ref().filter(|(_, to)| to.exists()) {
        return Err(err!("{} exists already", to.display())
            .hint("move it away, so that the stack's own settings can take its name"));
    }
    let was_selected = project.is_some() && workspace.selected()?.as_ref() == Some(&stack.name);

    let writer = workspace.lock(stack)?;
    if !force {
        refuse_if_read(&stack.name, &workspace.readers_of(stack, &writer.state()?.snapshot)?, "renames it")?;
    }
    let rules = backend.store().server().map(|server| Rules::of(server, &stack.name)).transpose()?;
    if let Some(rules) = &rules {
        rules.protect(&name)?;
    }
    workspace.claim(|claim| writer.rename(&backend, &name, claim))?;
    if let Some(Err(error)) = rules.map(|rules| rules.schedule(&name)) {
        workspace.ui.warn(error);
    }
    if let Some((from, to)) = files {
        fs_err::rename(&from, to.with_extension(from.extension().unwrap_or_default()))?;
    }
    if was_selected {
        workspace.select(Some(&name))?;
    }
    let (ui, project) = (&workspace.ui, &name.project);
    ui.note(format!("Renamed {} to {}", workspace.stack_label(&stack.name), workspace.stack_label(&name)));
    if *project != stack.name.project {
        ui.note(format!(
            "Now set `name: {project}` in Pulumi.yaml, and change the namespace of its settings."
        ));
    }
    Ok(())
}
