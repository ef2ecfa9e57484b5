//! Readies the create of a resource or of its replacement, which may be the retry of one that was cut off.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::program::Fault;
use purlin_core::provider::{Plan, Seed};
use purlin_core::step::Step;
use purlin_planner::change::Change;
use purlin_planner::orphans::Note;

use super::adopt::{Adoption, Source};
use super::write::{Origin, Write};
use super::{Assessment, Lifecycle};
use crate::driver::Driver;
use crate::executor::Placement;
use crate::gate::Admitted;
use crate::goal::Goal;
use crate::orphans::Orphan;
use crate::state::RunResult;

pub(crate) struct Creation<'a> {
    /// The record to create, with inputs that the provider has checked.
    pub record: Record,
    pub plan: Plan,
    pub origin: Origin,
    /// An object that exists already, and makes the create needless.
    pub adoption: Option<Box<Adoption<'a>>>,
}

impl Lifecycle {
    /// `may_revive` says that an earlier object of the resource will do.
    pub(super) async fn plan_creation(
        &self,
        goal: &Goal,
        driver: &Driver,
        draft: Record,
        old: Option<&Record>,
        may_revive: bool,
    ) -> RunResult<Creation<'_>> {
        let (mut retried, mut adoption) = (None, None);
        let orphans = self.orphans.orphans_of(goal.urn());
        for orphan in orphans.into_iter().filter(|orphan| self.orphans.is_in_reach(orphan, &draft)) {
            let Some(found) = Box::pin(self.orphans.find_object(&orphan, driver)).await? else {
                retried = Some(orphan).filter(|orphan| orphan.note.awaits_retry(old)).or(retried);
                continue;
            };
            retried = None;
            // An object that the program has since changed beyond an update is left for the last deletes.
            match self.assess(goal, driver, draft.clone(), &found, None).await {
                Ok(Assessment { change: Change::Replace(_), .. }) | Err(Fault::Error(_)) => {}
                Ok(_) if !self.run.state().claim_orphan(orphan.operation) => {}
                assessment => {
                    let source = Source::Orphan(orphan.operation);
                    adoption = Some(Adoption { found, assessment: assessment?, source });
                }
            }
            break;
        }
        if may_revive {
            adoption = Box::pin(self.find_replaced(goal, driver, &draft)).await?.or(adoption);
        }
        let mut creation = self.plan_new(driver, draft, retried.as_ref(), true).await?;
        creation.origin.note.replaces = old.and_then(|old| old.stored_id());
        Ok(Creation { adoption: adoption.map(Box::new), ..creation })
    }

    /// Checks and plans inputs with no regard for any old object. Generated names are fresh, or those of `retried`,
    /// or for a first choice those of the plan.
    async fn plan_new(
        &self,
        driver: &Driver,
        draft: Record,
        retried: Option<&Orphan>,
        is_first_choice: bool,
    ) -> RunResult<Creation<'static>> {
        let seed: Seed = retried.and_then(Orphan::seed).map_or_else(|| self.gate.seed_for(&draft.urn), Ok)?;
        // A provider that ignores the seed still reuses a name from the old inputs. It would also reuse an
        // input that the user has since removed, so the old inputs are passed only if there is none.
        let earlier =
            retried.map(|orphan| (&orphan.record.inputs, &orphan.note.filled)).filter(|(inputs, filled)| {
                inputs.keys().all(|key| draft.inputs.contains_key(key) || filled.contains(key))
            });
        let mut inputs = self.check(driver, &draft, earlier.map(|(inputs, _)| inputs), &seed).await?;
        if is_first_choice
            && let Some(plan_constraint) = &self.run.options.plan_constraint
            && let Some(planned) = plan_constraint.other_names(&draft.urn, &draft.inputs, &inputs)
        {
            let (mut olds, mut generated) = (inputs.clone(), planned.clone());
            generated.retain(|key, value| !draft.inputs.contains_key(key) && !value.contains_unknown());
            olds.extend(generated);
            inputs = self.check(driver, &draft, Some(&olds), &seed).await?;
        }
        let filled = inputs.keys().filter(|key| !draft.inputs.contains_key(key)).cloned().collect();
        let note = Note { seed: Some(hex::encode(seed)), filled, ..Note::default() };
        let origin = Origin { note, fallback: retried.map(|_| draft.clone()) };
        let record = Record { inputs, ..draft };
        let plan = self.run.consult(&record, driver.plan(None, &record)).await?;
        Ok(Creation { record, plan, origin, adoption: None })
    }

    /// `step` is a create or a replacement, of the creation's record.
    pub(super) async fn admit_creation(&self, creation: &Creation<'_>, step: Step) -> RunResult<Admitted> {
        match &creation.adoption {
            Some(adoption) => Box::pin(self.admit_adoption(adoption, step)).await,
            None => self.gate.admit(step).await,
        }
    }

    pub(super) async fn create(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        Creation { plan, origin, adoption, .. }: Creation<'_>,
        admitted: Admitted,
        placement: Placement,
    ) -> RunResult {
        match adoption {
            Some(adoption) => Box::pin(self.adopt(goal, driver, *adoption, admitted, placement)).await,
            None => self.write(Write { admitted, driver, plan, placement, origin: Some(origin) }).await,
        }
    }

    /// If a retry's generated name is taken, its own orphan most likely has it, so the retry picks a fresh
    /// name. That is another step, which the gate may refuse.
    pub(super) async fn rename_retry(
        &self,
        driver: &Driver,
        origin: &mut Origin,
        step: &Step,
    ) -> Option<(Admitted, Plan)> {
        let draft = origin.fallback.take()?;
        let Creation { record, plan, origin: fresh, .. } =
            self.plan_new(driver, draft, None, false).await.ok()?;
        if record.inputs == step.record.inputs {
            return None;
        }
        let admitted = self.gate.admit(Step { record: record.into(), ..step.clone() }).await;
        let admitted = admitted.map_err(|fault| self.run.report(fault)).ok()?;
        origin.note = Note { replaces: origin.note.replaces.take(), ..fresh.note };
        Some((admitted, plan))
    }
}
