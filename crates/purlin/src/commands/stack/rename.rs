use clap::Args;
use purlin_core::{Error, Result, StackRef};
use purlin_state::Stack;

use crate::context::Context;
use crate::other_stacks::refuse_if_read;
use crate::remote::rules::Rules;

#[derive(Args)]
pub struct Rename {
    /// The new name, or organization/PROJECT/STACK to move the stack to another project
    new_name: String,
    /// Rename it even if other stacks read its outputs under the old name
    #[arg(long)]
    force: bool,
}

impl Rename {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let (name, backend) =
            (StackRef::parse(&self.new_name, Some(&stack.name.project))?, context.backend()?);
        backend.check_free(&name)?;
        let project = context.project_of(&stack.name)?;
        let files = project
            .map(|project| (project.stack_file_path(&stack.name.name), project.stack_file_path(&name.name)));
        let files = files.filter(|(from, to)| from != to && from.exists());
        if let Some((_, to)) = files.as_ref().filter(|(_, to)| to.exists()) {
            return Err(Error::new(format!("{} exists already", to.display()))
                .hint("move it away, so that the stack's own settings can take its name"));
        }
        let was_selected = project.is_some() && context.selected()?.as_ref() == Some(&stack.name);

        let writer = context.lock(stack)?;
        if !self.force {
            refuse_if_read(
                &stack.name,
                &context.readers_of(stack, &writer.state()?.snapshot)?,
                "renames it",
            )?;
        }
        let rules = backend.store().server().map(|server| Rules::of(server, &stack.name)).transpose()?;
        rules.iter().try_for_each(|rules| rules.protect(&name))?;
        context.claim(|claim| writer.rename(&backend, &name, claim))?;
        rules
            .iter()
            .filter_map(|rules| rules.schedule(&name).err())
            .for_each(|error| context.terminal.warn(error));
        files
            .map(|(from, to)| fs_err::rename(&from, to.with_extension(from.extension().unwrap_or_default())))
            .transpose()?;
        if was_selected {
            context.select(Some(&name))?;
        }
        context.terminal.note(format!(
            "Renamed {} to {}",
            context.stack_label(&stack.name),
            context.stack_label(&name)
        ));
        if name.project != stack.name.project {
            context.terminal.note(format!(
                "Now set `name: {}` in Pulumi.yaml, and change the namespace of its settings.",
                name.project
            ));
        }
        Ok(())
    }
}
