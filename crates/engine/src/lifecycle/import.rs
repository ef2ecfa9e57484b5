//! Taking over an object that exists already, by its id.

use std::sync::Arc;

use purlin_core::program::Fault;
use purlin_core::provider::Lookup;
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Record, Value};

use super::Lifecycle;
use super::adopt::{Adoption, Source};
use super::lookup::displacement;
use crate::driver::Driver;
use crate::executor::Placement;
use crate::goal::{Goal, Prior};
use crate::records::store_found_object;
use crate::state::{Progress, RunResult};

impl Lifecycle {
    pub(super) fn wants_import(&self, goal: &Goal, prior: Option<&Prior>) -> bool {
        let wanted = goal.record.import_text();
        let has_it =
            |old: &Record| !old.external && (old.id.as_deref() == wanted || old.import_text() == wanted);
        wanted.is_some() && goal.record.has_object() && !prior.is_some_and(|prior| has_it(&prior.record))
    }

    /// Marks an import id as secret if it is one, as a password's id is. `known` has the object's values.
    pub(super) fn conceal_import_id(&self, record: &mut Record, known: &Record) {
        let Some(id) = record.import_id.as_mut() else { return };
        let Some(text) = id.as_str() else { return };
        let is_it = |value: &Value| value.secret && value.any(&|inner| inner.as_str() == Some(text));
        id.secret |= self.run.events.redact(text) != text || known.values().any(|value| value.any(&is_it));
    }

    pub(super) async fn import_and_converge(
        self: &Arc<Self>,
        goal: &Goal,
        draft: Record,
        driver: &Driver,
        prior: Option<Prior>,
    ) -> RunResult<Progress> {
        let (found, number) = self.find_to_import(driver, draft.clone()).await?;
        let mut step = Step::new(Op::Create, None, Arc::new(found.clone()));
        let placement = match &prior {
            None => Placement::New,
            Some(prior) if self.displaces(goal, driver, prior, &found, draft.import_text()).await? => {
                (step.op, step.old, step.replacement) =
                    (Op::Replace, Some(prior.record.clone()), Some(displacement()));
                Placement::Beside(prior.id)
            }
            Some(prior) => Placement::Over(prior.id),
        };
        let progress = step.replacement.clone().map_or(Progress::Changed, Progress::Replaced);
        // An object that would have to be replaced is refused before the stack comes to own it.
        let admitting = async {
            let assessment = self.assess(goal, driver, draft, &found, None).await?;
            let adoption = Adoption { found, assessment, source: Source::Import(number) };
            let admitted = self.admit_adoption(&adoption, step.clone()).await?;
            Ok::<_, Fault>((adoption, admitted))
        };
        match admitting.await {
            Ok((adoption, admitted)) => self.adopt(goal, driver, adoption, admitted, placement).await?,
            Err(fault) => {
                self.run.announce_end(number, Step { op: Op::Import, ..step }, false);
                return Err(fault);
            }
        }
        Ok(progress)
    }

    /// Fills a record from the object that its `import_id` names. Also returns the number of the step.
    pub async fn find_to_import(
        &self,
        driver: &Driver,
        mut record: Record,
    ) -> RunResult<(Record, Option<usize>)> {
        (record.id, record.created, record.modified) =
            (record.import_text().map(String::from), self.run.now(), self.run.now());
        record.inputs = driver.concealed(&record);
        if matches!(driver, Driver::Unconfigured(_) | Driver::Component) {
            return Ok((record, None));
        }
        // Only the read can show whether the id is a secret.
        let step =
            Step::new(Op::Import, None, Arc::new(Record { id: None, import_id: None, ..record.clone() }));
        let lookup = Lookup::by_id(&record, record.id_or_empty());
        let (mut object, number) = self.fetch(driver, lookup, step.clone()).await?;
        let Some(mut inputs) = object.inputs.take() else {
            self.run.announce_end(Some(number), step, false);
            let message = "its provider cannot import: it does not say what the object's inputs are";
            return Err(Error::new(message).into());
        };
        carry_secrets(&record.inputs, &mut inputs);
        record.inputs = inputs;
        store_found_object(&self.run.events, &mut record, object);
        let known = record.clone();
        self.conceal_import_id(&mut record, &known);
        Ok((record, Some(number)))
    }
}
