//! Making a plan from a preview, and holding a run to one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin_core::journal::RecordId;
use purlin_core::provider::Seed;
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, ErrorClass, Properties, Record, Result, Urn, lock};
use purlin_planner::plan_constraint::{Basis, Planned, Proposed, is_worth_planning};
use tokio::sync::oneshot;

use super::Gate;
use crate::api::{EngineOptions, ExtraStepRequest};
use crate::driver::Driver;
use crate::goal::{Goal, Prior};
use crate::state::RunResult;

#[derive(Default)]
pub(crate) struct PlanNotes {
    /// Each resource's inputs as the program gave them, and whether its provider could be asked.
    given: HashMap<Urn, (Properties, bool)>,
    seeds: HashMap<Urn, Seed>,
    planned: Vec<Planned>,
    adopted: HashSet<Urn>,
    /// What the user has allowed beyond the plan. The same step with other inputs is asked about again.
    granted: HashMap<(Urn, Op), Arc<Record>>,
}

impl Gate {
    fn takes_notes(&self) -> bool {
        self.run.options.makes_plan || self.run.options.plan_constraint.is_some()
    }

    pub fn note_given(&self, goal: &Goal, driver: &Driver) {
        if self.takes_notes() {
            let given = (driver.concealed(&goal.record), !matches!(driver, Driver::Unconfigured(_)));
            lock(&self.plan_notes).given.insert(goal.urn().clone(), given);
        }
    }

    /// A run that follows a plan uses the plan's seed, so that it generates the names that the plan shows.
    pub fn seed_for(&self, urn: &Urn) -> Result<Seed> {
        let planned = self.run.options.plan_constraint.as_ref().and_then(|plan| plan.seed(urn));
        let seed = planned.map_or_else(|| self.run.host.seed(), Ok)?;
        Ok(if self.run.options.makes_plan {
            *lock(&self.plan_notes).seeds.entry(urn.clone()).or_insert(seed)
        } else {
            seed
        })
    }

    /// Adds a preview's step to the plan. Deletions are added by `note_deletion`.
    pub fn note_step(&self, step: &Step) {
        if !matches!(step.op, Op::Delete | Op::DeleteReplaced) {
            self.note(step.clone());
        }
    }

    /// Adds an untargeted provider to the plan. A preview skips it while its config is unknown, but the update uses it.
    pub fn note_unready_provider(&self, goal: &Goal, prior: Option<&Prior>) {
        if goal.record.type_token.is_provider() {
            let record = Arc::new(goal.record.clone());
            let old = prior.map_or(&record, |prior| &prior.record).clone();
            self.note(Step::new(Op::Same, Some(old), record));
        }
    }

    fn note(&self, step: Step) {
        if !(self.run.is_preview() && self.takes_notes() && is_worth_planning(&step)) {
            return;
        }
        let (step, mut notes) = (self.run.with_defaults(step), lock(&self.plan_notes));
        let given =
            notes.given.get(step.urn()).filter(|_| !matches!(step.op, Op::Delete | Op::DeleteReplaced));
        let (mut inputs, is_checked) = given.cloned().unwrap_or((Properties::new(), true));
        carry_secrets(&step.record.inputs, &mut inputs);
        let seed = notes.seeds.get(step.urn()).copied();
        notes.planned.push(Planned { step, basis: Basis::Given { inputs, is_checked }, seed });
    }

    /// Returns this preview's steps. A preview that follows a plan also fails for each planned step that it lacks.
    pub fn finish_plan(&self) -> Vec<Planned> {
        let planned = std::mem::take(&mut lock(&self.plan_notes).planned);
        let is_whole = self.run.is_preview() && self.run.state().failure.is_none();
        if is_whole && let Some(plan_constraint) = &self.run.options.plan_constraint {
            for omission in plan_constraint.omissions(&planned) {
                _ = self.refuse(omission);
            }
        }
        planned
    }

    fn objection_to(&self, step: &Step) -> Option<Error> {
        let plan_constraint = self.run.options.plan_constraint.as_ref()?;
        let (notes, none) = (lock(&self.plan_notes), Properties::new());
        let given = notes.given.get(step.urn()).map_or(&none, |(inputs, _)| inputs);
        let granted = notes.granted.get(&(step.urn().clone(), step.op));
        if granted.is_some_and(|granted| granted.inputs == step.record.inputs) {
            return None;
        }
        let is_adopted = notes.adopted.contains(step.urn());
        plan_constraint.objection(Proposed { step, given, is_preview: self.run.is_preview(), is_adopted })
    }

    fn objection_to_deleting(&self, id: RecordId, step: &Step) -> Option<Error> {
        let plan_constraint = self.run.options.plan_constraint.as_ref()?;
        let is_granted = |op| lock(&self.plan_notes).granted.contains_key(&(step.urn().clone(), op));
        let follows_replacement =
            step.replacement.is_some() && [Op::Replace, Op::ImportReplacement].into_iter().any(is_granted);
        let stored = self.run.base.records.get(id.0).unwrap_or(&step.record);
        let objection = plan_constraint.objection_to_deleting(step, stored)?;
        if is_granted(step.op) || follows_replacement { None } else { Some(objection) }
    }

    /// If the plan lacks the step, the user may still allow it.
    pub(super) async fn clear_with_plan(&self, step: &Step) -> RunResult {
        if step.op == Op::Import {
            lock(&self.plan_notes).adopted.insert(step.urn().clone());
        }
        match self.objection_to(step) {
            Some(objection) => Box::pin(self.extra_step(step, objection)).await,
            None => Ok(()),
        }
    }

    pub(super) async fn clear_deletion_with_plan(&self, id: RecordId, step: &Step) -> RunResult {
        match self.objection_to_deleting(id, step) {
            Some(objection) => Box::pin(self.extra_step(step, objection)).await,
            None => Ok(()),
        }
    }

    /// Whether another record keeps the object shows only when the delete is due, so until then assume that one may.
    pub(super) fn assume_kept_if_shared(&self, id: RecordId, early_delete: &Step) -> Step {
        let may_be_kept =
            self.run.options.plan_constraint.is_some() && self.identities.may_have_other_holders(id);
        Step { retained: early_delete.retained || may_be_kept, ..early_delete.clone() }
    }

    /// Whether a delete that the plan lacks is left for a later run instead of failing this one. In a
    /// targeted run, an object that the plan kept for an untargeted resource may be free once unknowns
    /// resolve. And a late refresh may find an object that the preview found gone, if a create has brought it
    /// back.
    pub fn is_deferred_by_plan(&self, id: RecordId, step: &Step) -> bool {
        let EngineOptions { scope, extra_steps, refresh_as_declared, .. } = &self.run.options;
        let has_scope = !scope.targets.is_empty() || !scope.excludes.is_empty();
        let is_unplanned =
            || self.objection_to_deleting(id, &Step { retained: true, ..step.clone() }).is_some();
        let may_be_back = || *refresh_as_declared && self.identities.has_lookalikes(id);
        !self.run.is_preview() && extra_steps.is_none() && is_unplanned() && (has_scope || may_be_back())
    }

    pub(super) fn note_deletion(&self, id: RecordId, step: &Step) {
        if self.takes_notes() {
            let old = self.run.base.records.get(id.0).cloned().or_else(|| step.old.clone());
            self.note(Step { old, ..step.clone() });
        }
    }

    /// Whether the plan keeps a dependant through a planned replacement, since its preview dropped the
    /// dependency first.
    pub fn is_spared_by_plan(&self, id: RecordId, early_delete: &Step, replacement: &Step) -> bool {
        let is_as_planned = replacement.replacement.is_some()
            && !lock(&self.plan_notes).granted.contains_key(&(replacement.urn().clone(), replacement.op));
        let mut plans = self.run.options.plan_constraint.iter();
        // An object that the program now retains is not merely kept by another record.
        let step = if plans.any(|plan| plan.retains(early_delete.urn())) {
            early_delete.clone()
        } else {
            self.assume_kept_if_shared(id, early_delete)
        };
        is_as_planned && self.objection_to_deleting(id, &step).is_some()
    }

    async fn extra_step(&self, step: &Step, objection: Error) -> RunResult {
        let Some(extra_steps) = self.run.options.extra_steps.as_ref().filter(|_| !self.run.is_preview())
        else {
            return self.refuse(objection);
        };
        let (consent, answer) = oneshot::channel();
        let objection = self.run.events.redact(&objection.to_string());
        let masked = self.run.events.masked(self.run.with_defaults(step.clone()));
        _ = extra_steps.send(ExtraStepRequest { step: masked, objection, consent });
        if self.run.unless_halted(answer).await?.is_err() {
            let error = Error::new("the further changes were declined, and are not made");
            return Err(self.run.abort(error.class(ErrorClass::Cancelled).into()));
        }
        lock(&self.plan_notes).granted.insert((step.urn().clone(), step.op), step.record.clone());
        Ok(())
    }

    /// A preview goes on, so that it shows every deviation.
    fn refuse(&self, objection: Error) -> RunResult {
        let error = objection.hint("undo what has changed since the plan was made, or make a new plan");
        self.run.state().has_deviated = true;
        if self.run.is_preview() {
            self.run.report(error.into());
            return Ok(());
        }
        Err(self.run.abort(error.into()))
    }
}
