//! Making a plan from a preview, and holding a run to one.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::journal::RecordId;
use purlin_core::program::Fault;
use purlin_core::provider::Seed;
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, ErrorClass, Properties, Record, Result, Urn, lock};
use purlin_planner::mandate::{Basis, Planned, Proposed, is_worth_planning};
use tokio::sync::oneshot;

use crate::Settings;
use crate::converge::Prior;
use crate::declare::Goal;
use crate::providers::Driver;
use crate::run::{Attempt, Run};

/// A step that goes beyond the plan, for the user to decide on. Dropping it is a refusal.
pub struct Appeal {
    /// With its secrets masked, as is `objection`.
    pub step: Step,
    pub objection: String,
    pub consent: oneshot::Sender<()>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// Each resource's inputs as the program gave them, and whether its provider could be asked.
    given: HashMap<Urn, (Properties, bool)>,
    seeds: HashMap<Urn, Seed>,
    planned: Vec<Planned>,
    /// What the user has allowed beyond the plan. The same step with other inputs is asked about again.
    granted: HashMap<(Urn, Op), Arc<Record>>,
}

impl Run {
    fn takes_notes(&self) -> bool {
        self.settings.makes_plan || self.settings.mandate.is_some()
    }

    pub(crate) fn note_given(&self, goal: &Goal, driver: &Driver) {
        if self.takes_notes() {
            let given = (driver.concealed(&goal.record), !matches!(driver, Driver::Unconfigured(_)));
            lock(&self.gate.notes).given.insert(goal.urn().clone(), given);
        }
    }

    /// Under a plan, generated names are those that it shows.
    pub(crate) fn seed_for(&self, urn: &Urn) -> Result<Seed> {
        let planned = self.settings.mandate.as_ref().and_then(|mandate| mandate.seed(urn));
        let seed = planned.map_or_else(|| self.host.seed(), Ok)?;
        Ok(if self.settings.makes_plan {
            *lock(&self.gate.notes).seeds.entry(urn.clone()).or_insert(seed)
        } else {
            seed
        })
    }

    /// For a preview's step other than a deletion.
    pub(crate) fn note_step(&self, step: &Step) {
        if !matches!(step.op, Op::Delete | Op::DeleteReplaced) {
            self.note(step.clone());
        }
    }

    /// A provider outside the scope is left alone while what it needs is unknown, and serves the run once that is known.
    pub(crate) fn note_unready_provider(&self, goal: &Goal, prior: Option<&Prior>) {
        if goal.record.type_token.is_provider() {
            let record = Arc::new(goal.record.clone());
            self.note(Step::new(
                Op::Same,
                Some(prior.map_or(&record, |prior| &prior.record).clone()),
                record,
            ));
        }
    }

    fn note(&self, step: Step) {
        if !(self.is_preview() && self.takes_notes() && is_worth_planning(&step)) {
            return;
        }
        let (step, mut notes) = (self.with_defaults(step), lock(&self.gate.notes));
        let given =
            notes.given.get(step.urn()).filter(|_| !matches!(step.op, Op::Delete | Op::DeleteReplaced));
        let (mut inputs, is_checked) = given.cloned().unwrap_or((Properties::new(), true));
        carry_secrets(&step.record.inputs, &mut inputs);
        let seed = notes.seeds.get(step.urn()).copied();
        notes.planned.push(Planned { step, basis: Basis::Given { inputs, is_checked }, seed });
    }

    /// The steps of this preview. If it was held to a plan, it also fails for what it lacks of that.
    pub(crate) fn finish_plan(&self) -> Vec<Planned> {
        let planned = std::mem::take(&mut lock(&self.gate.notes).planned);
        let is_whole = self.is_preview() && self.books().failure.is_none();
        for mandate in self.settings.mandate.iter().filter(|_| is_whole) {
            mandate.omissions(&planned).into_iter().for_each(|omission| _ = self.refuse(omission));
        }
        planned
    }

    fn objection_to(&self, step: &Step) -> Option<Error> {
        let (mandate, notes, none) =
            (self.settings.mandate.as_ref()?, lock(&self.gate.notes), Properties::new());
        let given = notes.given.get(step.urn()).map_or(&none, |(inputs, _)| inputs);
        if notes
            .granted
            .get(&(step.urn().clone(), step.op))
            .is_some_and(|granted| granted.inputs == step.record.inputs)
        {
            return None;
        }
        mandate.objection(Proposed { step, given, is_preview: self.is_preview() })
    }

    fn objection_to_deleting(&self, id: RecordId, step: &Step) -> Option<Error> {
        let mandate = self.settings.mandate.as_ref()?;
        let is_granted = |op| lock(&self.gate.notes).granted.contains_key(&(step.urn().clone(), op));
        let follows_replacement =
            step.replacement.is_some() && [Op::Replace, Op::ImportReplacement].into_iter().any(is_granted);
        let stored = self.base.records.get(id.0).unwrap_or(&step.record);
        mandate.objection_to_deleting(step, stored).filter(|_| !is_granted(step.op) && !follows_replacement)
    }

    /// If the plan lacks the step, the user may still allow it.
    pub(super) async fn clear_with_plan(&self, step: &Step) -> Attempt {
        match self.objection_to(step) {
            Some(objection) => Box::pin(self.appeal(step, objection)).await,
            None => Ok(()),
        }
    }

    pub(super) async fn clear_deletion_with_plan(&self, id: RecordId, step: &Step) -> Attempt {
        match self.objection_to_deleting(id, step) {
            Some(objection) => Box::pin(self.appeal(step, objection)).await,
            None => Ok(()),
        }
    }

    /// Only in an eviction's turn does it show whether another record keeps the object.
    pub(super) fn at_best(&self, id: RecordId, eviction: &Step) -> Step {
        let may_be_kept = self.settings.mandate.is_some() && self.may_have_other_holders(id);
        Step { retained: eviction.retained || may_be_kept, ..eviction.clone() }
    }

    /// Whether a last deletion is left for a later run. In a run with a scope, what the plan kept for the sake of a
    /// resource outside it may come free once unknowns resolve. A late refresh may find an object that the preview
    /// found gone, if a create has brought it back.
    pub(crate) fn is_deferred_by_plan(&self, id: RecordId, step: &Step) -> bool {
        let Settings { scope, appeals, refresh_as_declared, .. } = &self.settings;
        let has_scope = !scope.targets.is_empty() || !scope.excludes.is_empty();
        let is_unplanned =
            || self.objection_to_deleting(id, &Step { retained: true, ..step.clone() }).is_some();
        let may_be_back = || *refresh_as_declared && self.has_lookalikes(id);
        !self.is_preview() && appeals.is_none() && is_unplanned() && (has_scope || may_be_back())
    }

    pub(super) fn note_deletion(&self, id: RecordId, step: &Step) {
        if self.takes_notes() {
            self.note(Step {
                old: self.base.records.get(id.0).cloned().or_else(|| step.old.clone()),
                ..step.clone()
            });
        }
    }

    /// Whether the plan has a dependant outlive a planned replacement. In its preview, the program let go of that sooner.
    pub(crate) fn is_spared_by_plan(&self, id: RecordId, eviction: &Step, replacement: &Step) -> bool {
        let is_as_planned = replacement.replacement.is_some()
            && !lock(&self.gate.notes).granted.contains_key(&(replacement.urn().clone(), replacement.op));
        is_as_planned && self.objection_to_deleting(id, &self.at_best(id, eviction)).is_some()
    }

    async fn appeal(&self, step: &Step, objection: Error) -> Attempt {
        let Some(appeals) = self.settings.appeals.as_ref().filter(|_| !self.is_preview()) else {
            return self.refuse(objection);
        };
        let (consent, answer) = oneshot::channel();
        let objection = self.events.redact(&objection.to_string());
        _ = appeals.send(Appeal {
            step: self.events.masked(self.with_defaults(step.clone())),
            objection,
            consent,
        });
        if self.halt.run_until_cancelled(answer).await.ok_or(Fault::Stopped)?.is_err() {
            let error = Error::new("the further changes were declined, and are not made")
                .class(ErrorClass::Cancelled);
            return Err(self.abort(error.into()));
        }
        lock(&self.gate.notes).granted.insert((step.urn().clone(), step.op), step.record.clone());
        Ok(())
    }

    /// A preview goes on, so that it shows every deviation.
    fn refuse(&self, objection: Error) -> Attempt {
        let error = objection.hint("undo what has changed since the plan was made, or make a new plan");
        self.books().has_deviated = true;
        if self.is_preview() {
            self.report(error.into());
            return Ok(());
        }
        Err(self.abort(error.into()))
    }
}
