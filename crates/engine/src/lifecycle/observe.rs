//! `--run-program`: ahead of a refresh or destroy, the program runs to supply provider config and hooks.

use purlin_core::journal::Effect;
use purlin_core::program::Role;
use purlin_core::{Record, Value};

use super::Lifecycle;
use crate::goal::{Goal, Prior};
use crate::state::{Progress, RunResult};

impl Lifecycle {
    /// Returns `None` for resources that are deployed as usual: providers, and lookups that the state lacks.
    pub(super) async fn observe(&self, goal: &Goal, prior: Option<&Prior>) -> RunResult<Option<Progress>> {
        let is_ready = {
            let state = self.run.state();
            let exists = |urn| state.declared.get(urn).is_none_or(|need| state.exists(need));
            goal.needs().all(exists) && !goal.record.values().any(Value::contains_unknown)
        };
        let is_new_lookup = matches!(goal.role, Role::Read(_)) && prior.is_none();
        if is_ready && (goal.record.type_token.is_provider() || is_new_lookup) {
            return Ok(None);
        }
        let Some(prior) = prior.filter(|_| is_ready) else { return Ok(Some(Progress::Untargeted)) };
        let (draft, mut record) = (self.run.draft(goal)?, Record::clone(&prior.record));
        record.hooks = draft.hooks.clone();
        let moves = draft.provider != record.provider
            && !self
                .providers
                .provider_changed(goal, &self.providers.driver_for(&draft).await?, prior)
                .await?;
        if moves {
            record.provider = draft.provider;
            self.run.commit(vec![Effect::Put(prior.id, record.into())])?;
        } else if record != *prior.record {
            self.run.commit(vec![Effect::Revise(prior.id, record.into())])?;
        }
        Ok(Some(Progress::Unchanged))
    }
}
