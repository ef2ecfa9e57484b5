//! Gives the objects of interrupted creates their records, where no resource of the program has claimed them.

use std::collections::HashSet;
use std::sync::Arc;

use purlin_core::identity::Identity;
use purlin_core::journal::{Effect, Entry, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Lookup, Object, Provider};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record, TypeToken, Urn, err};
use purlin_planner::identity::{self, Place, signs};
use purlin_planner::targets;

use super::{Orphan, Orphans};
use crate::driver::Driver;
use crate::records::{mark_replaced, probe_of};
use crate::state::{Progress, RunResult};

impl Orphans {
    /// `to_delete` says that the final deletes follow, and will delete any object that the program does not want.
    pub async fn adopt_leftovers(&self, to_delete: bool) -> RunResult {
        for Orphan { record: Record { urn, .. }, .. } in
            self.orphans().into_iter().filter(|orphan| self.run.admits(&orphan.record.urn))
        {
            for orphan in self.orphans_of(&urn) {
                let Some(provider) = self.provider_to_adopt_with(&orphan, to_delete) else { continue };
                let found =
                    async { self.find_object(&orphan, &self.providers.configured(provider).await?).await };
                match found.await {
                    Ok(Some(record)) => {
                        self.announce_find(&record);
                        self.record_orphan(&orphan, record, provider, false)?;
                        // The other attempts' notes have been rewritten.
                        break;
                    }
                    Ok(None) | Err(Fault::Error(_)) => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(())
    }

    /// Records as replaced the orphans' objects that cannot outlive `root` and `dependants`, so that they go first.
    pub async fn condemn_orphans_bound_to(
        &self,
        root: RecordId,
        dependants: &[RecordId],
    ) -> RunResult<Vec<RecordId>> {
        let going = dependants.iter().chain([&root]).map(|id| self.run.record(*id).urn.clone());
        let going = HashSet::<Urn>::from_iter(going);
        let mut condemned = Vec::new();
        for orphan in self.orphans() {
            let Record { urn, retain_on_delete, property_dependencies, .. } = &orphan.record;
            let is_dependant = property_dependencies.values().flatten().any(|need| going.contains(need));
            // Once its resource is declared without it, the object is a spare, which protection does not keep.
            let is_protected = self.run.options.scope.protects(&orphan.record)
                && !self.run.state().declared.contains_key(urn);
            if !is_dependant || is_protected || *retain_on_delete || !self.run.admits(urn) {
                continue;
            }
            let Some(provider) = self.provider_to_adopt_with(&orphan, true) else { continue };
            let driver = self.providers.configured(provider).await?;
            let Some(mut record) = self.find_object(&orphan, &driver).await? else { continue };
            let probe = probe_of(&record, |urn| going.contains(urn));
            if !self.providers.would_be_replaced(&driver, &record, &probe).await? {
                continue;
            }
            let mut state = self.run.state();
            if !state.claim_orphan(orphan.operation) {
                continue;
            }
            record.condemned = true;
            record.provider = Some(state.ledger.record(provider).as_provider());
            condemned.push(state.ledger.next_record());
            let entry = vec![Effect::End(orphan.operation), Effect::Add(record.clone().into())];
            self.run.commit_in(&mut state, entry)?;
            drop(state);
            self.announce_find(&record);
        }
        Ok(condemned)
    }

    /// `None` while a later update may yet claim the object for a resource.
    fn provider_to_adopt_with(&self, orphan: &Orphan, to_delete: bool) -> Option<RecordId> {
        let (state, urn) = (self.run.state(), &orphan.record.urn);
        let present = state.ledger.find(urn);
        let owners = [state.declared.get(urn), present.and_then(|id| state.owner_of(id))];
        let mut owners = owners.into_iter().flatten();
        let is_unsettled =
            owners.any(|owner| matches!(owner.progress, Progress::Failed | Progress::Untargeted));
        let present =
            present.map(|id| state.ledger.record(id)).filter(|present| !present.pending_replacement);
        let is_awaited = !to_delete && present.is_some_and(|present| orphan.note.awaits_retry(Some(present)));
        let provider = orphan.record.provider.as_ref().filter(|_| !is_unsettled && !is_awaited)?;
        state.ledger.find_provider(provider)
    }

    pub fn announce_find(&self, record: &Record) {
        let message = format!(
            "The create of `{}` that was cut off did make its object ({}), which the stack now has.",
            record.urn.name(),
            record.id_or_empty()
        );
        self.run.events.say(Diagnostic::info(message).about(&record.urn));
    }

    /// `refresh --import-pending-creates`: the user says which object a create made.
    pub async fn import_pending(&self, urn: &Urn, id: &str) -> RunResult {
        let orphans = self.orphans_of(urn);
        let Some(latest) = orphans.last() else {
            let pending: Vec<_> = self.orphans().into_iter().map(|orphan| orphan.record.urn).collect();
            let hint = if pending.is_empty() {
                "the stack has none".into()
            } else {
                targets::offer(urn.as_str(), &pending)
            };
            return Err(err!("there is no pending create of {urn}").hint(hint).into());
        };
        let mut best = None;
        let mut failure = None;
        // Attempts may differ in their inputs and their providers.
        for orphan in orphans.iter().rev() {
            match self.read_as(orphan, id).await {
                Ok((record, provider, is_exact)) if is_exact || best.is_none() => {
                    best = Some((orphan, record, provider))
                }
                Ok(_) => {}
                Err(fault) => _ = failure.get_or_insert(fault),
            }
        }
        let Some((orphan, record, provider)) = best else {
            return Err(failure.unwrap_or(Fault::Stopped).map(|error| error.about(&latest.record.urn)));
        };
        let admitted = self.gate.admit(Step::new(Op::Import, None, Arc::new(record.clone()))).await?;
        let id = self.record_orphan(orphan, record, provider, true)?;
        self.settle_by_id(id, self.orphans_of(urn), true).await?;
        self.executor.done(None, Step::clone(&admitted));
        Ok(())
    }

    /// The orphan's record for the object `id`, its provider, and whether the object is just as it was meant.
    async fn read_as(&self, orphan: &Orphan, id: &str) -> RunResult<(Record, RecordId, bool)> {
        let provider = self.restore_provider(orphan)?;
        let driver = self.providers.configured(provider).await?;
        let Driver::Plugin(plugin) = &driver else {
            return Err(Error::new("its provider's stored configuration has unknown values").into());
        };
        let object = self.read_by_any_means(plugin.as_ref(), &orphan.record, id).await?.ok_or_else(|| {
            err!("the resource `{id}` does not exist")
                .hint("check the id, or dismiss the create if it made nothing")
        })?;
        let (record, diff) = self.with_object(orphan, &driver, object).await?;
        Ok((record, provider, diff.is_some_and(|diff| diff.changed == Some(false))))
    }

    /// A provider that cannot import is told what the create was given. One that cannot read is not asked.
    async fn read_by_any_means(
        &self,
        provider: &dyn Provider,
        record: &Record,
        id: &str,
    ) -> RunResult<Option<Object>> {
        let lookup = Lookup::by_id(record, id);
        let has_inputs = |object: &Object| object.inputs.as_ref().is_some_and(|inputs| !inputs.is_empty());
        if let Some(object) = self.try_read(provider, lookup).await?.filter(has_inputs) {
            return Ok(Some(object));
        }
        let known = Some(&record.inputs);
        let read = provider.read(Lookup { inputs: known, outputs: known, ..lookup });
        match self.run.ask(record.type_token.as_str(), read).await {
            Err(Fault::Error(_)) if provider.can_read(record).await.is_ok_and(|reads| !reads) => {
                Ok(Some(Object::new(Some(id.into()), record.inputs.clone())))
            }
            found => found,
        }
    }

    /// The orphan's provider, which is put back if a destroy or a replacement has taken it out of the state.
    fn restore_provider(&self, orphan: &Orphan) -> RunResult<RecordId> {
        let mut state = self.run.state();
        let reference = orphan.record.provider.as_ref();
        if let Some(id) = reference.and_then(|reference| state.ledger.find_provider(reference)) {
            return Ok(id);
        }
        let (reference, inputs) = reference.zip(orphan.note.provider.clone()).ok_or_else(|| {
            Error::new("its provider is no longer in the state")
                .hint("take the object over with `purlin import`")
        })?;
        let provider = Record {
            id: Some(reference.id.clone()),
            inputs,
            condemned: state.ledger.find(&reference.urn).is_some(),
            ..Record::new(reference.urn.clone(), TypeToken::parse(reference.urn.type_name())?, true)
        };
        let id = state.ledger.next_record();
        self.run.commit_in(&mut state, vec![Effect::Add(provider.into())])?;
        Ok(id)
    }

    /// Whether two records of one provider have the same object. If this cannot tell, the final deletes compare again.
    fn is_found_again(&self, present: &Arc<Record>, found: &Record) -> bool {
        let (present, found) =
            (self.run.describe_record(present.clone()), self.run.describe_record(found.clone().into()));
        match identity::by_facts(&present, &found, &Place::Same) {
            Some(identity) => matches!(identity, Identity::Same(_)),
            None => present.has_id_of(&found) && signs::agree(&present.record.outputs, &found.record.outputs),
        }
    }

    /// Records the object and ends its create. `may_replace` is set only when the user has named the object.
    fn record_orphan(
        &self,
        orphan: &Orphan,
        mut record: Record,
        provider: RecordId,
        may_replace: bool,
    ) -> RunResult<RecordId> {
        let mut state = self.run.state();
        record.provider = Some(state.ledger.record(provider).as_provider());
        record.provisional = self.identities.may_be_mistaken(None, &record);
        let mut entry: Entry = vec![Effect::End(orphan.operation)];
        let mut id = state.ledger.next_record();
        let mut doomed = None;
        // The record that it was to replace may be under an earlier name.
        let is_its_gap = |id: &RecordId| {
            let old = state.ledger.record(*id);
            old.pending_replacement
                && !old.condemned
                && (&old.type_token, &old.stored_id()) == (&record.type_token, &orphan.note.replaces)
        };
        let present = state.ledger.find(&record.urn).or_else(|| state.ledger.ids().find(is_its_gap));
        match present.map(|id| (id, state.ledger.record(id).clone())) {
            None => entry.push(Effect::Add(record.into())),
            Some((gap, present)) if present.pending_replacement => {
                entry.push(Effect::Put(gap, record.into()));
                id = gap;
            }
            Some((same, present))
                if state.ledger.provider_of(same) == Some(provider)
                    && self.is_found_again(&present, &record) =>
            {
                id = same
            }
            Some((old, present)) if may_replace && orphan.note.awaits_retry(Some(&present)) => {
                entry.extend([mark_replaced(&state, old, &record), Effect::Add(record.into())]);
                doomed = Some(format!("the old object ({}) is now replaced", present.id_or_empty()));
            }
            Some((_, present)) => {
                let (current, spare) = (present.id_or_empty(), record.id_or_empty());
                doomed = Some(format!("it has another object ({current}), so {spare} is a spare"));
                entry.push(Effect::Add(Record { condemned: true, ..record }.into()));
            }
        }
        self.run.commit_in(&mut state, entry)?;
        if let Some(why) = doomed {
            let message = format!("{why}, and `up` or `destroy` deletes it");
            self.run.events.say(Diagnostic::warning(message).about(&orphan.record.urn));
        }
        Ok(id)
    }
}
