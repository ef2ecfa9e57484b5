//! Readies the create of a resource or of its replacement, which may be the retry of one that was cut off.

use std::sync::Arc;

use purlin_core::journal::{Effect, OperationId};
use purlin_core::program::Fault;
use purlin_core::provider::{Plan, Seed};
use purlin_core::step::{Op, Step};
use purlin_core::{Error, Record};
use purlin_planner::change::Change;
use purlin_planner::orphans::Note;

use crate::converge::{Assessment, Prior};
use crate::declare::Goal;
use crate::orphans::Orphan;
use crate::placement::Placement;
use crate::providers::Driver;
use crate::run::{Attempt, Run};
use crate::writing::Write;

/// How clouds say that a name is in use.
const CLASHES: [&str; 7] = ["already", "exists", "conflict", "duplicate", "in use", "taken", "unique"];

pub(crate) struct Creation {
    /// With its inputs checked.
    pub record: Record,
    pub plan: Plan,
    pub origin: Origin,
    found: Option<Found>,
}

/// Where a create's inputs came from.
pub(crate) struct Origin {
    pub note: Note,
    /// For a retry: the record as the program gave it, in case the earlier attempt's name proves to be taken.
    pub fallback: Option<Record>,
}

/// The object that an earlier attempt made, and what is left to do to it.
struct Found {
    operation: OperationId,
    record: Record,
    assessment: Assessment,
}

impl Creation {
    /// What a create or a replacement comes to if an earlier attempt has made the object.
    pub fn import_for(&self, step: &Step) -> Option<Step> {
        let found = self.found.as_ref()?;
        let (record, _) = found.assessment.continuing(found.record.clone());
        Some(Step { op: import_op(step.op), record: record.into(), defaults: Vec::new(), ..step.clone() })
    }
}

fn import_op(op: Op) -> Op {
    if op == Op::Create { Op::Import } else { Op::ImportReplacement }
}

impl Run {
    pub(crate) async fn plan_creation(
        &self,
        goal: &Goal,
        driver: &Driver,
        draft: Record,
        old: Option<&Record>,
    ) -> Attempt<Creation> {
        let (mut retried, mut found) = (None, None);
        for orphan in
            self.orphans_of(goal.urn()).into_iter().filter(|orphan| self.is_in_reach(orphan, &draft))
        {
            let Some(record) = Box::pin(self.find_object(&orphan, driver)).await? else {
                retried = Some(orphan).filter(|orphan| orphan.note.awaits_retry(old)).or(retried);
                continue;
            };
            retried = None;
            // An object that the program has since changed beyond an update is left for the last deletes.
            match self.assess(goal, driver, draft.clone(), &record, None).await {
                Ok(Assessment { change: Change::Replace(_), .. }) | Err(Fault::Error(_)) => {}
                assessment => {
                    found = Some(Found { operation: orphan.operation, record, assessment: assessment? })
                }
            }
            break;
        }
        let mut creation = self.plan_new(driver, draft, retried.as_ref(), true).await?;
        creation.origin.note.replaces = old.and_then(|old| old.id.clone());
        Ok(Creation { found, ..creation })
    }

    /// Checks and plans inputs with no regard for any old object. Generated names are fresh, or those of `retried`,
    /// or for a first choice those of the plan.
    pub(crate) async fn plan_new(
        &self,
        driver: &Driver,
        draft: Record,
        retried: Option<&Orphan>,
        is_first_choice: bool,
    ) -> Attempt<Creation> {
        let seed: Seed = retried.and_then(Orphan::seed).map_or_else(|| self.seed_for(&draft.urn), Ok)?;
        // A provider that ignores the seed still keeps a name from the old inputs, but would keep the user's too.
        let earlier =
            retried.map(|orphan| (&orphan.record.inputs, &orphan.note.filled)).filter(|(inputs, filled)| {
                inputs.keys().all(|key| draft.inputs.contains_key(key) || filled.contains(key))
            });
        let mut inputs = self.check(driver, &draft, earlier.map(|(inputs, _)| inputs), &seed).await?;
        let mandate = self.settings.mandate.as_ref().filter(|_| is_first_choice);
        if let Some(planned) = mandate.and_then(|own| own.other_names(&draft.urn, &draft.inputs, &inputs)) {
            let mut olds = inputs.clone();
            olds.extend(
                planned
                    .clone()
                    .into_iter()
                    .filter(|(key, own)| !draft.inputs.contains_key(key) && !own.contains_unknown()),
            );
            inputs = self.check(driver, &draft, Some(&olds), &seed).await?;
        }
        let filled = inputs.keys().filter(|key| !draft.inputs.contains_key(*key)).cloned().collect();
        let note = Note { seed: Some(hex::encode(seed)), filled, ..Note::default() };
        let origin = Origin { note, fallback: retried.map(|_| draft.clone()) };
        let record = Record { inputs, ..draft };
        let plan = self.consult(&record, driver.plan(None, &record)).await?;
        Ok(Creation { record, plan, origin, found: None })
    }

    /// `step` is a create or a replacement, of the creation's record.
    pub(crate) async fn create(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        Creation { plan, origin, found, .. }: Creation,
        step: Step,
        placement: Placement,
    ) -> Attempt {
        let Some(Found { operation, record, assessment }) = found else {
            return self.write(Write { step, driver, plan, placement, origin: Some(origin) }).await;
        };
        let (record, is_finished) = assessment.continuing(record);
        let step = Step { record: Arc::new(record), defaults: Vec::new(), ..step };
        let import = Step { op: import_op(step.op), ..step.clone() };
        self.judge_as_wanted(&import, &assessment.record).await?;
        self.clear(&import).await?;
        self.allow(&import)?;
        let id = self.place(vec![Effect::End(operation)], &step.record, placement)?;
        self.settle_by_id(id, self.orphans_of(goal.urn()), true).await?;
        self.flush().await?;
        self.announce_find(&step.record);
        self.done(None, import);
        self.run_hooks_after(&step).await;
        if !is_finished {
            Box::pin(self.carry_out(goal, driver, Prior { id, record: step.record }, assessment)).await?;
        }
        Ok(())
    }

    /// For a create that was refused because its name is taken.
    pub(crate) async fn avoid_clash(
        &self,
        driver: &Driver,
        origin: &mut Origin,
        step: &Step,
        placement: Placement,
    ) -> Option<WayOut> {
        if let Some(draft) = origin.fallback.take() {
            let Creation { record, plan, origin: fresh, .. } =
                self.plan_new(driver, draft, None, false).await.ok()?;
            if record.inputs != step.record.inputs {
                origin.note = Note { replaces: origin.note.replaces.take(), ..fresh.note };
                return Some(WayOut::Renamed(record.into(), plan.into()));
            }
        }
        let own = match placement {
            Placement::New => None,
            Placement::Over(id) | Placement::IntoGap(id) | Placement::Beside(id) => Some(id),
        };
        let is_freed = self.evict_leftover(step, own).await.map_err(|fault| self.report(fault));
        is_freed.ok()?.then_some(WayOut::Freed)
    }
}

pub(crate) enum WayOut {
    /// A retry's generated name is most likely the orphan's, so it goes on under a fresh one.
    Renamed(Arc<Record>, Box<Plan>),
    Freed,
}

pub(crate) fn is_clash(error: &Error) -> bool {
    let text = error.to_string().to_lowercase();
    CLASHES.iter().any(|words| text.contains(words))
}
