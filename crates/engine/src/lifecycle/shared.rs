//! A shared resource in the stacks that do not manage it. No provider is called.

use std::sync::Arc;

use purlin_core::journal::Entry;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record};
use purlin_planner::differences;
use purlin_planner::sharing::{Peer, is_copy, is_managed, shared_outputs};

use super::Lifecycle;
use super::lookup::displacement;
use crate::executor::Placement;
use crate::goal::{Goal, Prior};
use crate::state::{Progress, RunResult};

impl Lifecycle {
    pub(super) async fn use_shared(
        &self,
        owner: &Peer,
        goal: &Goal,
        prior: Option<Prior>,
    ) -> RunResult<Progress> {
        let old = prior.as_ref().map(|prior| prior.record.clone());
        let Some(twin) = owner.managed(goal.urn()) else {
            return self.fail_as_not_deployed(owner, goal);
        };
        let (outputs, modified) = (shared_outputs(twin), twin.modified.clone());
        let mut record = Record { outputs, modified, ..self.run.draft(goal)? };
        record.continue_from(twin);
        self.run.events.learn_secrets_of(&record);

        let mut step = Step::new(Op::Read, old.clone(), Arc::new(record));
        let mut progress = if owner.is_predicted(twin) { Progress::Changed } else { Progress::Unchanged };
        if let Some(old) = &old {
            if old.external && progress == Progress::Unchanged {
                step.changes = differences::between(&old.outputs, &step.record.outputs);
            }
            if old.id != twin.id {
                progress = Progress::Replaced(displacement());
            }
        }
        let admitted = self.gate.admit(step).await?;
        let placement = match &prior {
            None => Placement::New,
            // The old record is removed last, so the shared stack keeps the old object until nothing here uses it.
            Some(prior) if prior.record.is_shared_reference() && !is_copy(&prior.record, twin) => {
                Placement::Beside(prior.id)
            }
            Some(prior) => {
                self.warn_of_letting_go(owner, prior);
                Placement::Over(prior.id)
            }
        };
        self.executor.place(&admitted, Entry::new(), &admitted.record, placement)?;
        self.executor.done(None, Step::clone(&admitted));
        Ok(progress)
    }

    fn fail_as_not_deployed(&self, Peer { name: owner, .. }: &Peer, goal: &Goal) -> RunResult<Progress> {
        if !self.run.options.scope.admits(goal.targeting) {
            return Ok(Progress::Untargeted);
        }
        self.run.state().awaits_owner = true;
        let message =
            format!("`{}` is shared, and the stack {owner} has not deployed it yet", goal.urn().name());
        Err(Error::new(message).hint(format!("first run `purlin up --stack {owner}`, in which the program must declare it under this same name")).into())
    }

    fn warn_of_letting_go(&self, owner: &Peer, Prior { id, record }: &Prior) {
        if !is_managed(record)
            || record.pending_replacement
            || self.sharing.is_handed_over(&self.run.state(), *id)
        {
            return;
        }
        let message = format!(
            "`{}` is now the one of the stack {}. This stack's own ({}) is not deleted by this, and is no longer managed",
            record.urn.name(),
            owner.name,
            record.id_or_empty()
        );
        let warning =
            Diagnostic::warning(message).hint("move what you need out of it, and then delete it by hand");
        self.run.events.say(warning.about(&record.urn));
    }
}
