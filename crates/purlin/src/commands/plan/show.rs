use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_plans::PlanFile;
use purlin_report::review::Review;
use purlin_report::text::{Tone, one_line};

use crate::context::Context;
use crate::planning::{Form, comment};
use crate::source::USER;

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
    pub fn run(self, context: &Context) -> Result<()> {
        let (file, terminal) = (PlanFile::read(&self.file)?, context.terminal);
        if self.json {
            return terminal.write(&file.payload);
        }
        let (plan, digest) = (&file.plan, file.digest());
        let reviews = plan.stacks.iter().map(Review::of_plan).collect::<Result<Vec<_>>>()?;
        if self.format == Form::Markdown {
            return terminal.write(comment::render(plan, Some(&digest), &reviews, None).as_bytes());
        }
        let by =
            plan.stacks.iter().find_map(|stack| stack.source.get(USER)).map(|user| format!(", by {user}"));
        let mut facts = vec![("Made", format!("{}{}", plan.created, by.unwrap_or_default()))];
        facts.extend(comment::facts(plan, Some(&digest)));
        facts.extend(file.signers.iter().map(|key| ("Signed", key.to_string())));
        terminal.print(
            &terminal
                .palette
                .paint(Tone::Heading, &format!("A plan for `purlin {}`:", plan.operation.command())),
        )?;
        facts
            .iter()
            .try_for_each(|(label, text)| terminal.print(&format!("    {label:<10}{}", one_line(text))))?;
        for (stack, review) in plan.stacks.iter().zip(&reviews) {
            let start = stack.state.as_ref().map(|state| format!(", from version {}", state.version));
            let heading = terminal
                .palette
                .paint(Tone::Heading, &format!("{}{}:", review.stack, start.unwrap_or_default()));
            terminal.print(&format!("\n{heading}\n{}", review.to_text(terminal.palette)))?;
            review.diagnostics.iter().for_each(|warning| terminal.say(warning));
        }
        Ok(())
    }
}
