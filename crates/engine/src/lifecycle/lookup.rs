//! Resources that a program only looks up, with `.get()`.

use std::sync::Arc;

use purlin_core::journal::Entry;
use purlin_core::provider::{Lookup, Object};
use purlin_core::step::{Op, ReplaceOrder, ReplaceReason, Replacement, Step};
use purlin_core::value::same_properties;
use purlin_core::{Error, PropertyPath, Record, err};
use purlin_planner::identity::holds_object;

use super::Lifecycle;
use crate::driver::Driver;
use crate::executor::Placement;
use crate::goal::{Goal, Prior};
use crate::records::store_found_object;
use crate::state::{Progress, RunResult};

impl Lifecycle {
    pub(super) async fn read(
        &self,
        goal: &Goal,
        mut record: Record,
        driver: &Driver,
        prior: Option<Prior>,
    ) -> RunResult<Progress> {
        let mut progress = Progress::Unchanged;
        let mut number = None;
        record.inputs = driver.concealed(&record);
        match (driver, record.id.clone()) {
            (Driver::Plugin(_), Some(id)) => {
                let step = Step::new(Op::Read, None, Arc::new(record.clone()));
                let known = Some(&record.inputs);
                let lookup =
                    Lookup { urn: goal.urn(), inputs: known, outputs: known, ..Lookup::by_id(&record, &id) };
                let (object, started) = self.fetch(driver, lookup, step).await?;
                number = Some(started);
                store_found_object(&self.run.events, &mut record, object);
            }
            _ if self.run.is_preview() => progress = Progress::Changed,
            _ => return Err(Error::new("the id to look up is empty or unknown").into()),
        }

        let old = prior.as_ref().map(|prior| prior.record.clone());
        let unchanged = old.as_ref().filter(|old| same_properties(&old.outputs, &record.outputs));
        record.modified = unchanged.map_or_else(|| self.run.now(), |old| old.modified.clone());
        record.created = old.as_ref().map_or_else(|| self.run.now(), |old| old.created.clone());
        let mut step = Step::new(Op::Read, old, Arc::new(record));
        let placement = match prior {
            None => Placement::New,
            // Reading the very object that it managed is how a program lets go of one without deleting it.
            Some(prior)
                if !self.displaces(goal, driver, &prior, &step.record, goal.record.id.as_deref()).await? =>
            {
                Placement::Over(prior.id)
            }
            Some(prior) => {
                let replacement = displacement();
                (step.op, step.replacement) = (Op::Replace, Some(replacement.clone()));
                progress = Progress::Replaced(replacement);
                Placement::Beside(prior.id)
            }
        };
        let admitted = self.gate.admit(step).await?;
        self.executor.place(&admitted, Entry::new(), &admitted.record, placement)?;
        self.executor.done(number, Step::clone(&admitted));
        Ok(progress)
    }

    /// Reads an object that has to exist, as the step announced. Also returns that step's number.
    pub(super) async fn fetch(
        &self,
        driver: &Driver,
        lookup: Lookup<'_>,
        step: Step,
    ) -> RunResult<(Object, usize)> {
        let Driver::Plugin(provider) = driver else {
            return Err(Error::new("only a resource with a configured provider can be looked up").into());
        };
        let number = self.run.announce_start(&step);
        let found = self.run.ask(lookup.urn.type_name(), provider.read(lookup)).await.and_then(|found| {
            let error = err!("the resource `{}` does not exist", lookup.id);
            Ok(found.ok_or_else(|| error.hint("check the id, and the provider's account and region"))?)
        });
        if let Err(fault) = &found {
            self.run.announce_unfinished_read(number, step, fault);
        }
        Ok((found?, number))
    }

    /// Whether `new`, looked up as `asked_for`, is another object than the one that the prior record manages.
    pub(super) async fn displaces(
        &self,
        goal: &Goal,
        driver: &Driver,
        prior: &Prior,
        new: &Record,
        asked_for: Option<&str>,
    ) -> RunResult<bool> {
        let old = &prior.record;
        if !holds_object(old) || old.external {
            return Ok(false);
        }
        Ok(old.id != new.id && old.id.as_deref() != asked_for
            || self.providers.provider_changed(goal, driver, prior).await?)
    }
}

/// The replacement of a managed object whose resource now stands for another.
pub(crate) fn displacement() -> Replacement {
    let because = ReplaceReason::Properties(vec![PropertyPath::key("id")]);
    Replacement { order: ReplaceOrder::CreateFirst, because }
}
