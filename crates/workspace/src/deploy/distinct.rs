//! Refuses a `--distinct` that matches no resource, since it is probably a typo.

use purlin_core::{Error, Result, Snapshot, StackRef, Urn, err};
use purlin_planner::targets::{Patterns, offer};
use purlin_state::Stack;

use super::Deployment;

impl Deployment<'_> {
    pub(super) async fn check_distinct(&self) -> Result<()> {
        let mut texts = self.request.engine_options.scope.distinct.texts();
        // A run over many stacks has checked the others against all of its states.
        if self.channel.is_some() {
            texts.retain(|text| is_urn_in(text, &self.prepared.stack));
        }
        if texts.is_empty() {
            return Ok(());
        }
        let mut known = stored_urns(&self.prepared.state.snapshot);
        // A resource that is renamed and replaced at once is deleted under its new URN, which only the program has.
        if self.request.action.is_update() && check_matches(&texts, &known).is_err() {
            known.extend(self.probe().await?.declared);
        }
        check_matches(&texts, &known)
    }
}

/// For a run over many stacks. A URN of one of them is checked in that stack's turn.
pub fn check_distinct_among(distinct: &Patterns, stacks: &[&Stack]) -> Result<()> {
    let mut texts = distinct.texts();
    texts.retain(|text| !stacks.iter().any(|stack| is_urn_in(text, &stack.name)));
    if texts.is_empty() {
        return Ok(());
    }
    let mut known = Vec::new();
    for stack in stacks {
        known.extend(stored_urns(&stack.load()?.snapshot));
    }
    check_matches(&texts, &known)
}

fn is_urn_in(text: &str, stack: &StackRef) -> bool {
    Urn::parse(text).is_ok_and(|urn| urn.stack() == stack.name && urn.project() == stack.project)
}

fn stored_urns(snapshot: &Snapshot) -> Vec<Urn> {
    let pending = snapshot.pending.iter().map(|operation| &operation.record);
    snapshot.records.iter().chain(pending).map(|record| record.urn.clone()).collect()
}

fn check_matches(texts: &[String], known: &[Urn]) -> Result<()> {
    let mut errors = Vec::new();
    for text in texts {
        let pattern = Patterns::new([text.clone()])?;
        if !known.iter().any(|urn| pattern.matches(urn)) {
            errors.push(err!("--distinct {text} matches no resource").hint(offer(text, known)));
        }
    }
    Error::gather(errors)
}
