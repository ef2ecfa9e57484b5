//! The one gate in front of every step: protection, policy, the plan, and whether the run has halted.
//!
//! Only this module can make an [`Admitted`], and nothing calls a provider's mutation or places a record without one.

mod plan;
mod policy;

use std::ops::Deref;
use std::sync::{Arc, Mutex};

pub use plan::Appeal;
use purlin_core::journal::RecordId;
use purlin_core::program::Fault;
use purlin_core::step::{Op, Step};
use purlin_core::{Error, ErrorClass, Record};

use crate::deletion::Verdict;
use crate::run::{Attempt, Run};

#[derive(Default)]
pub(crate) struct Gate {
    notes: Mutex<plan::Notes>,
    docket: Mutex<policy::Docket>,
}

/// A step that has passed the gate. It cannot be changed, so other inputs must pass again.
pub(crate) struct Admitted(Step);

impl Deref for Admitted {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.0
    }
}

impl Run {
    /// For any step but a deletion.
    pub(crate) async fn admit(&self, step: Step) -> Attempt<Admitted> {
        self.admit_towards(step.record.clone(), step).await
    }

    /// For a step that takes over an object. Policies judge it by what it is about to become.
    pub(crate) async fn admit_towards(&self, wanted: Arc<Record>, step: Step) -> Attempt<Admitted> {
        refuse_displacing(&step)?;
        self.judge(&step, wanted).await?;
        self.clear_with_plan(&step).await?;
        self.pass(step)
    }

    /// The verdict shows that the other holders of the object have been sought.
    pub(crate) async fn admit_deletion(
        &self,
        id: RecordId,
        step: Step,
        verdict: &Verdict,
    ) -> Attempt<Admitted> {
        let step = Step { retained: step.retained || verdict.keeps_object(), ..step };
        if step.op == Op::Delete && step.record.protect && !step.record.pending_replacement {
            return Err(purlin_planner::removal::protected(&step.record).into());
        }
        self.judge_deletion(id, &step).await?;
        self.clear_deletion_with_plan(id, &step).await?;
        self.note_deletion(id, &step);
        self.pass(step)
    }

    /// Asks ahead, so that no dependant goes down for a replacement whose later deletions would be refused.
    pub(crate) async fn foresee_eviction(&self, id: RecordId, eviction: &Step) -> Attempt {
        self.judge_deletion(id, eviction).await?;
        self.clear_deletion_with_plan(id, &self.at_best(id, eviction)).await
    }

    fn pass(&self, step: Step) -> Attempt<Admitted> {
        if step.op != Op::Same {
            self.refuse_if_halted()?;
        }
        if self.settings.expect_no_changes && !self.is_preview() && step.op.is_change() && !step.is_hidden() {
            let message = format!("the next step would be to {} `{}`", step.op.name(), step.urn().name());
            let error = Error::new(message).class(ErrorClass::UnexpectedChanges).about(step.urn());
            return Err(self.abort(error.into()));
        }
        Ok(Admitted(step))
    }

    /// An admitted step that has waited for its turn asks once more.
    pub(crate) fn refuse_if_halted(&self) -> Attempt {
        if self.halt.is_cancelled() { Err(Fault::Stopped) } else { Ok(()) }
    }
}

/// A managed object is deleted when its resource comes to look up or import another, so protection forbids that.
fn refuse_displacing(step: &Step) -> Attempt {
    let is_displacement =
        step.replacement.is_some() && (step.record.external || step.record.import_id.is_some());
    match &step.old {
        Some(old)
            if is_displacement && old.protect && !old.pending_replacement && step.record.id.is_some() =>
        {
            let message =
                format!("`{}` now names another object, but the old one is protected", old.urn.name());
            let hint = format!("restore the id, or run purlin state unprotect {}", old.urn.quoted());
            Err(Error::new(message).hint(hint).into())
        }
        _ => Ok(()),
    }
}
