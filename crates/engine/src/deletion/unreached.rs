//! What a program may have left undeclared only because a value was unknown.
//!
//! An SDK does not run an `apply` on the outputs of a resource that has no object, and says nothing of that. Nor does a
//! record show in which `apply` it was declared. So any record that the program lacks may be one that it never reached.

use purlin_core::journal::RecordId;
use purlin_core::{Diagnostic, Urn, listed};

use super::Deleter;
use crate::state::{Declared, Progress, RunState};

impl Deleter {
    /// The resources whose outputs the program had to do without, if that can have kept it from declaring others.
    pub(super) fn unknown_sources(&self, declares_everything: bool) -> Vec<Urn> {
        let state = self.run.state();
        if declares_everything {
            return Vec::new();
        }
        // The shared stack never has the dedicated resources, and it never deletes what other stacks use anyway.
        let is_never_here =
            |declared: &Declared| self.run.options.sharing.is_owner && declared.ownership.dedicated.is_some();
        let is_half_made = |declared: &Declared| {
            declared.record.is_some_and(|id| !state.ledger.record(id).init_errors.is_empty())
        };
        let lacks_outputs = |declared: &Declared| match declared.progress {
            Progress::Failed => !state.exists(declared) || is_half_made(declared),
            Progress::Untargeted => {
                !state.exists(declared)
                    && !self.run.options.scope.admits(declared.targeting)
                    && !is_never_here(declared)
            }
            _ => false,
        };
        let lacking = state.declared.iter().filter(|(_, declared)| lacks_outputs(declared));
        let mut sources = Vec::from_iter(lacking.map(|(urn, _)| urn.clone()));
        sources.sort();
        sources
    }

    /// A record that `--target` names exactly is deleted, as in Pulumi, except after a failure, which no
    /// preview showed.
    pub(super) fn may_be_unreached(&self, state: &RunState, id: RecordId) -> bool {
        let record = state.ledger.record(id);
        !record.condemned && (state.failure.is_some() || !self.run.options.scope.targets.names(&record.urn))
    }

    pub(super) fn warn_of_withheld(&self, withheld: &[RecordId], sources: &[Urn]) {
        let urns = withheld.iter().map(|id| self.run.record(*id).urn.clone());
        let kept = Vec::from_iter(urns.filter(|urn| !urn.is_default_provider()));
        let Some(first) = kept.first() else { return };
        let names =
            |urns: &[Urn]| listed(&Vec::from_iter(urns.iter().map(|urn| format!("`{}`", urn.name()))));
        let (verb, pronoun) = if kept.len() == 1 { ("is", "it") } else { ("are", "them") };
        let message = format!(
            "{} {verb} not deleted: the program may have left {pronoun} out only because the outputs of {} are unknown",
            names(&kept),
            names(sources)
        );
        let hint = format!(
            "an update that has those outputs deletes what is really gone from the program; to delete one now:\n    purlin destroy --stack {} --target {}",
            first.quoted_stack(),
            first.quoted()
        );
        self.run.events.say(Diagnostic::warning(message).hint(hint));
    }
}
