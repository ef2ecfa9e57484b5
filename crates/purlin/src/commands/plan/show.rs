use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_plans::PlanFile;
use purlin_report::review::Review;
use purlin_report::text::{Tone, one_line};
use purlin_workspace::Workspace;
use purlin_workspace::saved_plans::comment;
use purlin_workspace::source::USER;

use crate::flags::Form;

#[derive(Args)]
pub struct Show {
    /// The plan
    file: PathBuf,
    /// With `markdown`, print a comment for a pull request
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Form,
    /// Print JSON: the plan itself, without its signatures
    #[arg(short, long)]
    json: bool,
}

impl Show {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (file, ui) = (PlanFile::read(&self.file)?, workspace.ui.as_ref());
        if self.json {
            return ui.write(&file.payload);
        }
        let (plan, digest) = (&file.plan, file.digest());
        let reviews = plan.stacks.iter().map(Review::of_plan).collect::<Result<Vec<_>>>()?;
        if self.format == Form::Markdown {
            return ui.write(comment::render(plan, Some(&digest), &reviews, None).as_bytes());
        }
        let by =
            plan.stacks.iter().find_map(|stack| stack.source.get(USER)).map(|user| format!(", by {user}"));
        let mut facts = vec![("Made", format!("{}{}", plan.created, by.unwrap_or_default()))];
        facts.extend(comment::facts(plan, Some(&digest)));
        facts.extend(file.signers.iter().map(|key| ("Signed", key.to_string())));
        let heading = format!("A plan for `purlin {}`:", plan.operation.command());
        ui.print(&ui.palette().paint(Tone::Heading, &heading))?;
        facts.iter().try_for_each(|(label, text)| ui.print(&format!("    {label:<10}{}", one_line(text))))?;
        for (stack, review) in plan.stacks.iter().zip(&reviews) {
            let start = stack.state.as_ref().map(|state| format!(", from version {}", state.version));
            let heading =
                ui.palette().paint(Tone::Heading, &format!("{}{}:", review.stack, start.unwrap_or_default()));
            ui.print(&format!("\n{heading}\n{}", review.to_text(ui.palette())))?;
            for warning in &review.diagnostics {
                ui.say(warning);
            }
        }
        Ok(())
    }
}
