use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;

use crate::flags::{StackFlag, one_name};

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
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (stack, ui) =
            (workspace.stack(one_name(self.name.as_deref(), self.stack.name())?)?, workspace.ui.as_ref());
        let name = workspace.stack_label(&stack.name);
        let question = format!(
            "If a Pulumi update of '{name}' is still running, this lets another run beside it. Go on?"
        );
        workspace.confirm(self.yes, &question)?;
        workspace.report_recovery(&workspace.claim(|claim| stack.cancel(claim))?);
        ui.note(format!("The stack '{name}' is unlocked."));
        Ok(())
    }
}
