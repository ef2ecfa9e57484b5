//! The shared stack: it skips what is dedicated, takes over what exists, and names the stacks that must follow.

use std::sync::Arc;

use purlin_core::journal::Entry;
use purlin_core::program::Alias;
use purlin_core::provider::Lookup;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Record, Urn, Value, listed};
use purlin_planner::change::Change;
use purlin_planner::sharing::{Peer, is_managed};

use crate::adopt::{Adoption, Source};
use crate::books::{Books, Fate};
use crate::converge::Prior;
use crate::declare::Goal;
use crate::placement::Placement;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb};

impl Run {
    /// Whether the shared stack leaves this one out. If not, the components around it are recorded now.
    pub(crate) async fn skips_as_dedicated(&self, goal: &Goal, prior: Option<&Prior>) -> Attempt<bool> {
        if goal.urn().is_root() {
            return Ok(false);
        }
        let is_skipped = {
            let books = self.books();
            let allegiance = &books.declared[goal.urn()].allegiance;
            let lacks_values = !self.is_preview() && goal.record.values().any(Value::contains_unknown);
            allegiance.dedicated.is_some() || !allegiance.is_shared && (lacks_values || !goal.record.custom)
        };
        if !is_skipped {
            return self.record_groupings(goal.record.parent.as_ref()).await.map(|()| false);
        }
        if prior.is_some_and(|prior| prior.record.shared && is_managed(&prior.record)) {
            let message = format!("`{}` is no longer shared, and stays here as it is", goal.urn().name());
            let hint =
                "give it to one stack with `purlin state move`, or delete it with `purlin destroy --target`";
            self.events.say(Diagnostic::warning(message).hint(hint).about(goal.urn()));
        }
        Ok(true)
    }

    /// A dedicated component gets its record only once something below it needs one.
    async fn record_groupings(&self, innermost: Option<&Urn>) -> Attempt {
        let _turn = self.grouping_turn.lock().await;
        let waiting = |urn: Option<&Urn>| {
            let books = self.books();
            books.groupings.get(urn?).filter(|grouping| books.record_of(&grouping.urn).is_none()).cloned()
        };
        let nested =
            Vec::from_iter(std::iter::successors(waiting(innermost), |inner| waiting(inner.parent.as_ref())));
        for mut record in nested.into_iter().rev() {
            record.parent = record.parent.and_then(|parent| {
                let books = self.books();
                Some(books.ledger.record(books.record_of(&parent)?).urn.clone())
            });
            let admitted = self.admit(Step::new(Op::Create, None, Arc::new(record))).await?;
            self.place(&admitted, Entry::new(), &admitted.record, Placement::New)?;
            self.done(None, Step::clone(&admitted));
        }
        Ok(())
    }

    /// `state move` takes a resource out of its component, and the shared stack is still to know it.
    pub(crate) fn alias_of_moved(&self, urn: &Urn) -> Option<Alias> {
        if !self.settings.sharing.is_owner {
            return None;
        }
        let (bare, books) = (Urn::new(&self.stack, None, urn.type_name(), urn.name()), self.books());
        let id = books.ledger.find(&bare).filter(|id| !books.owners.contains_key(id))?;
        (is_managed(books.ledger.record(id)) && !books.ledger.record(id).shared).then_some(Alias::Urn(bare))
    }

    /// The outputs that come from dedicated resources are never stored, so they are no change.
    pub(crate) fn lacks_all_unknowns(&self, books: &Books) -> bool {
        let is_changing = |fate: &Fate| matches!(fate, Fate::Changed | Fate::Replaced(_));
        self.settings.sharing.is_owner
            && !books.declared.values().any(|own| own.allegiance.is_shared && is_changing(&own.fate))
    }

    /// Like `--target`, an update of the shared stack deletes nothing that is dedicated.
    pub(crate) fn spares_as_dedicated(&self, record: &Record) -> bool {
        self.settings.sharing.is_owner
            && is_managed(record)
            && !record.shared
            && !self.stored_shared().contains(&record.urn)
    }

    pub(crate) fn list_skipped(&self) {
        let books = self.books();
        let is_dedicated = |urn: &&Urn| books.declared[*urn].allegiance.dedicated.as_ref() == Some(*urn);
        let mut names = Vec::from_iter(books.declared.keys().filter(is_dedicated).map(Urn::name));
        names.sort_unstable();
        if self.settings.sharing.is_owner && !names.is_empty() {
            self.events.say(Diagnostic::info(format!("Skipped as dedicated: {}", listed(&names))));
        }
    }

    pub(crate) fn name_followers(&self, step: &Step) {
        let replaced = step.old.as_ref().filter(|_| matches!(step.op, Op::Replace | Op::ImportReplacement));
        let users = replaced.map(|old| self.settings.sharing.users_of(old)).unwrap_or_default();
        if let Some(first) = users.first() {
            let message = format!(
                "the shared resource `{}` is replaced, so {} must follow",
                step.urn().name(),
                listed(&users)
            );
            let hint = format!("the old one stays until each has been updated: purlin up --stack {first}");
            self.events.say(Diagnostic::warning(message).hint(hint).about(step.urn()));
        }
    }

    /// If one other stack made the object before it became shared, that is the one to share.
    pub(crate) async fn take_over(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        draft: &Record,
    ) -> Attempt<Option<Fate>> {
        let urns = [vec![goal.urn().clone()], self.books().declared[goal.urn()].ancestry.former_urns.clone()]
            .concat();
        let (name, keepers) = (goal.urn().name(), self.settings.sharing.keepers_of(&urns));
        let obstacle = match keepers[..] {
            _ if keepers.is_empty() || !self.orphans_of(goal.urn()).is_empty() => return Ok(None),
            [(keeper, theirs)] => match self.find_in_peer(goal, driver, draft, keeper, theirs).await? {
                Ok(adoption) => {
                    let fate = if adoption.is_finished() { Fate::Unchanged } else { Fate::Changed };
                    let step = Step::new(Op::Create, None, Arc::new(draft.clone()));
                    let admitted = self.admit_adoption(&adoption, step).await?;
                    self.adopt(goal, driver, adoption, admitted, Placement::New).await?;
                    return Ok(Some(fate));
                }
                Err(obstacle) => format!("the one of {} {obstacle}", keeper.name),
            },
            _ => format!(
                "{} each have one",
                listed(&Vec::from_iter(keepers.iter().map(|(peer, _)| &peer.name)))
            ),
        };
        let message = format!("a new `{name}` is made for all stacks, since {obstacle}");
        let hint = format!(
            "to share an existing one, first run `purlin state move --source {} --dest {} {}`",
            keepers[0].0.name,
            self.stack.name,
            keepers[0].1.urn.quoted()
        );
        self.events.say(Diagnostic::warning(message).hint(hint).about(goal.urn()));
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
    ) -> Attempt<Result<Adoption<'static>, &'static str>> {
        const ELSEWHERE: &str = "is not to be found with this stack's settings";
        if theirs.values().any(Value::contains_sealed) {
            return Ok(Err("has secrets that the keys at hand do not open"));
        }
        let ours = draft.provider.as_ref().and_then(|provider| self.books().ledger.find(&provider.urn));
        let (Driver::Plugin(provider), Some(ours)) = (driver, ours) else { return Ok(Err(ELSEWHERE)) };
        if let Some(their_provider) = keeper.provider_of(theirs)
            && self.is_elsewhere(ours, (their_provider, &keeper.snapshot), theirs).await?
        {
            return Ok(Err(ELSEWHERE));
        }
        let Record { id, inputs, outputs, init_errors, created, modified, .. } = theirs.clone();
        let mut found = Record { id, inputs, outputs, init_errors, created, modified, ..draft.clone() };
        self.events.learn_secrets_of(&found);
        let Some(object) = self.ask(found.type_token.as_str(), provider.read(Lookup::of(&found))).await?
        else {
            return Ok(Err(ELSEWHERE));
        };
        absorb(&self.events, &mut found, object);
        let assessment = self.assess(goal, driver, draft.clone(), &found, None).await?;
        Ok(match assessment.change {
            Change::Replace(_) => Err("would have to be replaced to fit this stack's inputs"),
            _ => Ok(Adoption { found, assessment, source: Source::Stack(keeper.name.clone()) }),
        })
    }
}
