//! A preview or a saved plan, for someone who decides whether it is to happen.

use purlin_core::policy::Audit;
use purlin_core::step::{Counts, PropertyChange, Step};
use purlin_core::{Diagnostic, Event, Events, Properties, Result, Snapshot, StackRef, count_of};
use purlin_plans::StackPlan;

use crate::tally::{Ended, Tally};
use crate::text::Palette;
use crate::{Conclusion, Display, Format, summary, tree};

/// One stack. Its secrets are masked or sealed.
#[derive(Clone, Default)]
pub struct Review {
    /// `PROJECT/STACK`.
    pub stack: String,
    pub steps: Vec<Step>,
    pub outputs: Vec<PropertyChange>,
    pub counts: Counts,
    pub diagnostics: Vec<Diagnostic>,
    pub audit: Audit,
    /// Why there is no whole preview.
    pub obstacle: Option<String>,
}

impl Tally {
    /// The tally must come from `Format::Review`, which keeps the values of every step.
    pub fn review(&self, stack: String, counts: Counts) -> Review {
        Review {
            stack,
            steps: self.steps().cloned().collect(),
            outputs: self.outputs.as_ref().map(|(_, changes)| changes.clone()).unwrap_or_default(),
            counts,
            diagnostics: self.warnings_and_errors().cloned().collect(),
            audit: self.audit.clone(),
            obstacle: None,
        }
    }
}

impl Review {
    pub fn of_plan(stack: &StackPlan) -> Result<Self> {
        let (masks, no_state) = (Events::new(drop::<Event>), Snapshot::default());
        let steps = stack.steps.iter().map(|step| Ok(masks.masked(step.decode(None, &no_state)?.step)));
        let unchecked = stack.steps.iter().filter(|step| step.is_unchecked()).count();
        let warning = format!(
            "no provider could be asked about {}, since its settings were not known",
            count_of(unchecked, "step")
        );
        Ok(Self {
            stack: StackRef::parse(&stack.name, None)?.label(),
            steps: steps.collect::<Result<_>>()?,
            outputs: masks.masked_changes(
                stack.outputs.iter().map(|change| change.decode(None)).collect::<Result<_>>()?,
            ),
            counts: stack.counts(),
            diagnostics: Vec::from_iter((unchecked > 0).then(|| Diagnostic::warning(warning))),
            audit: stack.policies.clone(),
            obstacle: None,
        })
    }

    /// Only the steps, with every diff.
    pub fn to_tree(&self, palette: Palette) -> String {
        tree::of_steps(&self.tally(), &Display::for_review(palette)).join("\n")
    }

    pub fn to_text(&self, palette: Palette) -> String {
        let conclusion = Conclusion { counts: self.counts.clone(), succeeded: true };
        let closing = summary::closing(&self.tally(), &conclusion, &Display::for_review(palette));
        format!("{}\n{}", self.to_tree(palette), closing.join("\n"))
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for step in &self.steps {
            tally.ended.push(Ended { step: step.clone(), succeeded: true, took: None });
        }
        tally.audit = self.audit.clone();
        tally.outputs = Some((Properties::new(), self.outputs.clone()));
        tally
    }
}

impl Display {
    pub(crate) fn for_review(palette: Palette) -> Self {
        Self { format: Format::Tree, palette, preview: true, full_diffs: true, ..Self::default() }
    }
}
