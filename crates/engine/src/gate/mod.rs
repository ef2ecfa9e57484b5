//! The one gate in front of every step: protection, policy, the plan, and whether the run has halted.
//!
//! Only this module can make an [`Admitted`], and nothing calls a provider's mutation or places a record without one.

mod plan;
mod policy;

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use purlin_core::journal::RecordId;
use purlin_core::step::{Op, Step};
use purlin_core::{Error, ErrorClass, Record};
use purlin_planner::targets::Scope;

use self::plan::PlanNotes;
use self::policy::PolicyChecks;
use crate::holders::Verdict;
use crate::identity::Identities;
use crate::run::Run;
use crate::state::RunResult;

/// Admits each step, or refuses it.
pub(crate) struct Gate {
    pub run: Arc<Run>,
    pub identities: Arc<Identities>,
    pub plan_notes: Mutex<PlanNotes>,
    pub policy_checks: Mutex<PolicyChecks>,
}

/// A step that has passed the gate. It cannot be changed, so other inputs must pass again.
pub(crate) struct Admitted(Step);

impl Deref for Admitted {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.0
    }
}

impl Gate {
    /// For any step but a deletion.
    pub async fn admit(&self, step: Step) -> RunResult<Admitted> {
        self.admit_towards(step.record.clone(), step).await
    }

    /// For a step that takes over an object. Policies judge it by what it is about to become.
    pub async fn admit_towards(&self, wanted: Arc<Record>, step: Step) -> RunResult<Admitted> {
        refuse_displacing(&step, &self.run.options.scope)?;
        self.check_step(&step, wanted).await?;
        self.clear_with_plan(&step).await?;
        self.pass(step)
    }

    /// Requiring a verdict proves that the caller has looked for other records of the same object.
    pub async fn admit_deletion(&self, id: RecordId, step: Step, verdict: &Verdict) -> RunResult<Admitted> {
        let step = Step { retained: step.retained || verdict.keeps_object(), ..step };
        let is_protected = self.run.options.scope.protects(&step.record);
        if step.op == Op::Delete && is_protected && !step.record.pending_replacement {
            return Err(purlin_planner::removal::protected(&step.record).into());
        }
        self.check_deletion(id, &step).await?;
        self.clear_deletion_with_plan(id, &step).await?;
        self.note_deletion(id, &step);
        self.pass(step)
    }

    /// Checks a delete in advance, so that no dependant is deleted for a replacement that would then be refused.
    pub async fn precheck_early_delete(&self, id: RecordId, early_delete: &Step) -> RunResult {
        self.check_deletion(id, early_delete).await?;
        self.clear_deletion_with_plan(id, &self.assume_kept_if_shared(id, early_delete)).await
    }

    fn pass(&self, step: Step) -> RunResult<Admitted> {
        if step.op != Op::Same {
            self.run.refuse_if_halted()?;
        }
        if self.run.options.expect_no_changes
            && !self.run.is_preview()
            && step.op.is_change()
            && !step.is_hidden()
        {
            let message = format!("the next step would be to {} `{}`", step.op.name(), step.urn().name());
            let error = Error::new(message).class(ErrorClass::UnexpectedChanges).about(step.urn());
            return Err(self.run.abort(error.into()));
        }
        Ok(Admitted(step))
    }
}

/// A managed object is deleted when its resource comes to look up or import another, so protection forbids that.
fn refuse_displacing(step: &Step, scope: &Scope) -> RunResult {
    let is_displacement =
        step.replacement.is_some() && (step.record.external || step.record.import_id.is_some());
    match &step.old {
        Some(old)
            if is_displacement
                && scope.protects(old)
                && !old.pending_replacement
                && step.record.id.is_some() =>
        {
            let message =
                format!("`{}` now names another object, but the old one is protected", old.urn.name());
            let hint = format!("restore the id, or run purlin state unprotect {}", old.urn.quoted());
            Err(Error::new(message).hint(hint).into())
        }
        _ => Ok(()),
    }
}
