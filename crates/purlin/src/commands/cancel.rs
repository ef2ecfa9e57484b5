use clap::Args;
use purlin_core::{Diagnostic, Result};

use crate::context::Context;
use crate::selection::StackFlag;
use crate::terminal::needs_yes;

#[derive(Args)]
pub struct Cancel {
    /// The stack, instead of the selected one
    name: Option<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    stack: StackFlag,
}

impl Cancel {
    pub fn run(self, context: &Context) -> Result<()> {
        let (stack, terminal) =
            (context.stack(self.name.as_deref().or(self.stack.name()))?, context.terminal);
        let name = context.stack_label(&stack.name);
        match (context.skips_confirmation(self.yes), terminal.interactive) {
            (true, _) => {}
            (false, true) => terminal.confirm(&format!(
                "If a Pulumi update of '{name}' is still running, this lets another run beside it. Go on?"
            ))?,
            (false, false) => return Err(needs_yes()),
        }
        if let Some((path, creations)) = stack.cancel(&context.holder())? {
            let listed: String = creations.iter().map(|creation| format!("\n{creation}")).collect();
            let message = format!(
                "the journal did not fit the state, and is now {}. It had created:{listed}",
                path.display()
            );
            terminal.say(
                &Diagnostic::warning(message)
                    .hint("import those that the state lacks, and run `purlin refresh`"),
            );
        }
        terminal.note(format!("The stack '{name}' is unlocked."));
        Ok(())
    }
}
