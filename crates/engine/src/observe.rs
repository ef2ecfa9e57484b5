//! `--run-program`: ahead of a refresh or destroy, the program runs for its providers' settings and its hooks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use purlin_core::journal::Effect;
use purlin_core::program::{Program, Role};
use purlin_core::{Record, Value};

use crate::books::Fate;
use crate::converge::Prior;
use crate::declare::Goal;
use crate::run::{Attempt, Run};

impl Run {
    pub(crate) async fn observe(self: &Arc<Self>, program: Option<&dyn Program>) -> Attempt {
        let Some(program) = program else { return Ok(()) };
        self.observing.store(true, Ordering::SeqCst);
        let result = self.run_program(program).await;
        self.observing.store(false, Ordering::SeqCst);
        // What the program has is no more wanted for that.
        let mut books = self.books();
        books.owners.clear();
        books.declared.values_mut().for_each(|declared| declared.fate = Fate::Unchanged);
        result
    }

    pub(crate) fn is_observing(&self) -> bool {
        self.observing.load(Ordering::SeqCst)
    }

    /// `None` for what goes the usual way: providers, and lookups that the state lacks.
    pub(crate) async fn take_note(&self, goal: &Goal, prior: Option<&Prior>) -> Attempt<Option<Fate>> {
        let is_ready = {
            let books = self.books();
            let exists = |urn| books.declared.get(urn).is_none_or(|need| books.exists(need));
            goal.needs().all(exists) && !goal.record.values().any(Value::contains_unknown)
        };
        let is_new_lookup = matches!(goal.role, Role::Read(_)) && prior.is_none();
        if is_ready && (goal.record.type_token.is_provider() || is_new_lookup) {
            return Ok(None);
        }
        let Some(prior) = prior.filter(|_| is_ready) else { return Ok(Some(Fate::Untargeted)) };
        let (draft, mut record) = (self.draft(goal)?, Record::clone(&prior.record));
        record.hooks = draft.hooks.clone();
        let moves = draft.provider != record.provider
            && !self.provider_changed(goal, &self.driver_for(&draft).await?, prior).await?;
        if moves {
            self.commit(vec![Effect::Put(prior.id, Record { provider: draft.provider, ..record }.into())])?;
        } else if record != *prior.record {
            self.commit(vec![Effect::Revise(prior.id, record.into())])?;
        }
        Ok(Some(Fate::Unchanged))
    }
}
