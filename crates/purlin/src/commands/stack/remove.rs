use clap::Args;
use purlin_core::{Diagnostic, Error, Result, count_of};
use purlin_state::Stack;

use crate::context::Context;
use crate::other_stacks::read_by;
use crate::selection::one_name;

#[derive(Args)]
pub struct Remove {
    /// The stack [default: the selected one]
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Remove it even if it has resources, which then go on existing unmanaged
    #[arg(short, long)]
    force: bool,
    /// Keep its settings file
    #[arg(long)]
    preserve_config: bool,
}

impl Remove {
    pub fn run(self, context: &Context, flag: Option<&str>) -> Result<()> {
        let stack = context.stack(one_name(self.name.as_deref(), flag)?)?;
        context.confirm_by_name(self.yes, "stack", &stack.name.name)?;
        remove(context, &stack, self.force, self.preserve_config)
    }
}

pub fn remove(context: &Context, stack: &Stack, force: bool, preserve_config: bool) -> Result<()> {
    let (writer, name) = (context.lock(stack)?, context.stack_label(&stack.name));
    if !force {
        let snapshot = writer.state()?.snapshot;
        let (resources, pending) = (snapshot.records.len(), snapshot.pending.len());
        if resources + pending > 0 {
            let (left, remedy) = match resources {
                0 => (count_of(pending, "pending operation"), "refresh --clear-pending-creates"),
                _ => (count_of(resources, "resource"), "destroy"),
            };
            return Err(Error::new(format!("the stack `{name}` still has {left}"))
                .hint(format!("run `purlin {remedy}` first, or add --force to abandon them")));
        }
    }
    // This is the way out for a state that cannot be read, so nothing here may stop it.
    let readers = force.then(|| context.readers_of(stack, &writer.state()?.snapshot));
    let backup = writer.remove()?;
    if let Some(Ok(readers)) = readers
        && !readers.is_empty()
    {
        let warning = Diagnostic::warning(read_by(&stack.name, &readers));
        context.terminal.say(&warning.hint("an update of such a stack fails until it does without them"));
    }
    if let Some(project) = context.project_of(&stack.name)? {
        let settings = project.stack_file_path(&stack.name.name);
        if !preserve_config && settings.exists() {
            fs_err::remove_file(settings)?;
        }
        if context.selected()?.as_ref() == Some(&stack.name) {
            context.select(None)?;
        }
    }
    context.terminal.note(format!("Stack '{name}' has been removed. Its last state is in {backup}"));
    Ok(())
}
