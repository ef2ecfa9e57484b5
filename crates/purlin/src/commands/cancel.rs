use clap::Args;
use purlin_core::Result;

use crate::context::Context;
use crate::selection::{StackFlag, one_name};

#[derive(Args)]
pub struct Cancel {
    /// The stack [default: the selected one]
    #[arg(value_name = "STACK")]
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
            (context.stack(one_name(self.name.as_deref(), self.stack.name())?)?, context.terminal);
        let name = context.stack_label(&stack.name);
        let question = format!(
            "If a Pulumi update of '{name}' is still running, this lets another run beside it. Go on?"
        );
        context.confirm(self.yes, &question)?;
        context.report_recovery(&context.claim(|claim| stack.cancel(claim))?);
        terminal.note(format!("The stack '{name}' is unlocked."));
        Ok(())
    }
}
