use clap::Args;
use purlin_core::Result;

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
        context.report_recovery(&context.claim(|claim| stack.cancel(claim))?);
        terminal.note(format!("The stack '{name}' is unlocked."));
        Ok(())
    }
}
