//! Gives a resource an object that exists already, and then updates it if the program wants it otherwise.

use std::sync::Arc;

use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Record};
use purlin_planner::change::Change;
use tokio::sync::MutexGuard;

use super::{Assessment, Lifecycle};
use crate::driver::Driver;
use crate::executor::Placement;
use crate::gate::Admitted;
use crate::goal::{Goal, Prior};
use crate::state::RunResult;

pub(crate) struct Adoption<'a> {
    /// The object as it is.
    pub found: Record,
    /// What is left to do to the object. It is never a replacement.
    pub assessment: Assessment,
    pub source: Source<'a>,
}

pub(crate) enum Source<'a> {
    /// The `import` option. It has the number of the step, if that has been announced.
    Import(Option<usize>),
    /// A create that was cut off.
    Orphan(OperationId),
    /// Another stack, which made the object before it became shared.
    Stack(String),
    /// The resource's own earlier object, which a replacement has not yet deleted. Its record stays locked.
    Replaced { id: RecordId, _lock: Option<MutexGuard<'a, ()>> },
}

impl Adoption<'_> {
    pub fn is_finished(&self) -> bool {
        self.assessment.change == Change::Keep
    }

    /// The program's options, with the object's own id and values.
    fn record(&self) -> Record {
        let Record { inputs, outputs, init_errors, refresh_before_update, modified, .. } = self.found.clone();
        let wanted = self.assessment.record.clone();
        let mut record = Record { outputs, init_errors, refresh_before_update, modified, ..wanted };
        record.continue_from(&self.found);
        if !self.is_finished() {
            record.inputs = inputs;
            record.add_dependencies_of(&self.found);
        }
        record
    }
}

impl Lifecycle {
    /// `step` is the create or the replacement for which the adoption stands in.
    pub(super) async fn admit_adoption(&self, adoption: &Adoption<'_>, step: Step) -> RunResult<Admitted> {
        let op = if step.op == Op::Create { Op::Import } else { Op::ImportReplacement };
        let mut record = adoption.record();
        record.folder = self.run.host.identify(&record).folder;
        record.provisional = self.identities.may_be_mistaken(None, &record);
        self.conceal_import_id(&mut record, &adoption.found);
        let step = Step { op, record: record.into(), defaults: Vec::new(), ..step };
        self.gate.admit_towards(Arc::new(adoption.assessment.record.clone()), step).await
    }

    pub(super) async fn adopt(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        adoption: Adoption<'_>,
        admitted: Admitted,
        placement: Placement,
    ) -> RunResult {
        let (is_finished, record) = (adoption.is_finished(), &admitted.record);
        let (entry, placement) = match adoption.source {
            Source::Orphan(operation) => (vec![Effect::End(operation)], placement),
            Source::Replaced { id, .. } => (Entry::new(), Placement::Back { id, current: placement.prior() }),
            Source::Import(_) | Source::Stack(_) => (Entry::new(), placement),
        };
        let id = self.executor.place(&admitted, entry, record, placement)?;
        let (name, mut number) = (goal.urn().name(), None);
        let say = |message: String| self.run.events.say(Diagnostic::info(message).about(goal.urn()));
        match &adoption.source {
            Source::Import(started) => {
                number = *started;
                self.orphans.settle_by_import(id, driver).await?;
            }
            Source::Orphan(_) => {
                self.orphans.settle_by_id(id, self.orphans.orphans_of(goal.urn()), true).await?;
                self.orphans.announce_find(record);
            }
            Source::Stack(stack) => say(format!("`{name}` is taken over from the stack {stack}")),
            Source::Replaced { .. } => say(format!(
                "`{name}` takes back its earlier object ({}), which a replacement had not yet deleted.",
                record.id_or_empty()
            )),
        }
        self.run.flush().await?;
        self.executor.done(number, Step::clone(&admitted));
        if let Source::Orphan(_) = adoption.source {
            self.hooks.run_hooks_after(&Step { op: Op::Create, ..Step::clone(&admitted) }).await;
        }
        if !is_finished {
            Box::pin(self.carry_out(goal, driver, Prior { id, record: record.clone() }, adoption.assessment))
                .await?;
        }
        Ok(())
    }
}
