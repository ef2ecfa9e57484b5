//! In the shared stack: what is left out, and what is taken over from the stack that made it.

use std::sync::Arc;

use purlin_core::journal::Entry;
use purlin_core::provider::Lookup;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Record, Urn, Value, listed};
use purlin_planner::change::Change;
use purlin_planner::sharing::{Peer, is_managed};

use super::Lifecycle;
use super::adopt::{Adoption, Source};
use crate::driver::Driver;
use crate::executor::Placement;
use crate::goal::{Goal, Prior};
use crate::records::store_object;
use crate::state::{Progress, RunResult};

impl Lifecycle {
    /// Whether the shared stack skips this resource. If it does not, the resource's parent components are recorded now.
    pub(super) async fn skips_as_dedicated(&self, goal: &Goal, prior: Option<&Prior>) -> RunResult<bool> {
        if goal.urn().is_root() {
            return Ok(false);
        }
        let is_skipped = {
            let state = self.run.state();
            let ownership = &state.declared[goal.urn()].ownership;
            let lacks_values = !self.run.is_preview() && goal.record.values().any(Value::contains_unknown);
            ownership.dedicated.is_some() || !ownership.is_shared && (lacks_values || !goal.record.custom)
        };
        if !is_skipped {
            return self.record_groupings(goal.record.parent.as_ref()).await.map(|()| false);
        }
        if prior.is_some_and(|prior| prior.record.shared && is_managed(&prior.record)) {
            let message = format!("`{}` is no longer shared, and stays here as it is", goal.urn().name());
            let hint =
                "give it to one stack with `purlin state move`, or delete it with `purlin destroy --target`";
            self.run.events.say(Diagnostic::warning(message).hint(hint).about(goal.urn()));
        }
        Ok(true)
    }

    /// A dedicated component gets its record only once something below it needs one.
    async fn record_groupings(&self, innermost: Option<&Urn>) -> RunResult {
        let _lock = self.grouping_lock.lock().await;
        let waiting = |urn: Option<&Urn>| {
            self.sharing.grouping(urn?).filter(|grouping| self.run.state().record_of(&grouping.urn).is_none())
        };
        let nested =
            Vec::from_iter(std::iter::successors(waiting(innermost), |inner| waiting(inner.parent.as_ref())));
        for mut record in nested.into_iter().rev() {
            record.parent = record.parent.and_then(|parent| {
                let state = self.run.state();
                Some(state.ledger.record(state.record_of(&parent)?).urn.clone())
            });
            let admitted = self.gate.admit(Step::new(Op::Create, None, Arc::new(record))).await?;
            self.executor.place(&admitted, Entry::new(), &admitted.record, Placement::New)?;
            self.executor.done(None, Step::clone(&admitted));
        }
        Ok(())
    }

    /// If one other stack made the object before it became shared, that is the one to share.
    pub(super) async fn take_over(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        draft: &Record,
    ) -> RunResult<Option<Progress>> {
        let mut urns = vec![goal.urn().clone()];
        urns.extend_from_slice(&self.run.state().declared[goal.urn()].ancestry.former_urns);
        let (name, managers) = (goal.urn().name(), self.run.options.sharing.managers_of(&urns));
        let obstacle = match managers[..] {
            _ if managers.is_empty() || !self.orphans.orphans_of(goal.urn()).is_empty() => return Ok(None),
            [(keeper, theirs)] => match self.find_in_peer(goal, driver, draft, keeper, theirs).await? {
                Ok(adoption) => {
                    let progress =
                        if adoption.is_finished() { Progress::Unchanged } else { Progress::Changed };
                    let step = Step::new(Op::Create, None, Arc::new(draft.clone()));
                    let admitted = self.admit_adoption(&adoption, step).await?;
                    self.adopt(goal, driver, adoption, admitted, Placement::New).await?;
                    return Ok(Some(progress));
                }
                Err(obstacle) => format!("the one of {} {obstacle}", keeper.name),
            },
            _ => format!(
                "{} each have one",
                listed(&Vec::from_iter(managers.iter().map(|(peer, _)| &peer.name)))
            ),
        };
        let message = format!("a new `{name}` is made for all stacks, since {obstacle}");
        let hint = format!(
            "to share an existing one, first run `purlin state move --source {} --dest {} {}`",
            managers[0].0.name,
            self.run.stack.name,
            managers[0].1.urn.quoted()
        );
        self.run.events.say(Diagnostic::warning(message).hint(hint).about(goal.urn()));
        Ok(None)
    }

    /// The other stack's object as this one's provider finds it, or else why it cannot be taken over.
    async fn find_in_peer(
        &self,
        goal: &Goal,
        driver: &Driver,
        draft: &Record,
        keeper: &Peer,
        theirs: &Record,
    ) -> RunResult<Result<Adoption<'static>, &'static str>> {
        const ELSEWHERE: &str = "is not to be found with this stack's settings";
        if theirs.values().any(Value::contains_sealed) {
            return Ok(Err("has secrets that the keys at hand do not open"));
        }
        let ours = draft.provider.as_ref().and_then(|provider| self.run.state().ledger.find(&provider.urn));
        let (Driver::Plugin(provider), Some(ours)) = (driver, ours) else { return Ok(Err(ELSEWHERE)) };
        if let Some(their_provider) = keeper.provider_of(theirs)
            && self.providers.is_elsewhere(ours, (their_provider, &keeper.snapshot), theirs).await?
        {
            return Ok(Err(ELSEWHERE));
        }
        let Record { inputs, outputs, init_errors, modified, .. } = theirs.clone();
        let mut found = Record { inputs, outputs, init_errors, modified, ..draft.clone() };
        found.continue_from(theirs);
        self.run.events.learn_secrets_of(&found);
        let Some(object) = self.run.ask(found.type_token.as_str(), provider.read(Lookup::of(&found))).await?
        else {
            return Ok(Err(ELSEWHERE));
        };
        store_object(&self.run.events, &mut found, object);
        let assessment = self.assess(goal, driver, draft.clone(), &found, None).await?;
        Ok(match assessment.change {
            Change::Replace(_) => Err("would have to be replaced to fit this stack's inputs"),
            _ => Ok(Adoption { found, assessment, source: Source::Stack(keeper.name.clone()) }),
        })
    }
}
