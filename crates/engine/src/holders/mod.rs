//! The verdict on the object of a record that goes: who else holds it, and what else its delete would take.

mod explanations;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use purlin_core::identity::{Identity, ObjectKey};
use purlin_core::journal::RecordId;
use purlin_core::program::Fault;
use purlin_core::record::Edge;
use purlin_core::{Diagnostic, Error, Record, Snapshot, Urn};
use purlin_planner::identity::{Described, Overlap, Place, holds_object, signs};
use purlin_planner::sharing::is_managed;

use self::explanations::{cannot_tell, would_revoke, would_take_content};
use crate::driver::Driver;
use crate::identity::{Finding, Holder, Home, Identities, OtherStack, Reads};
use crate::providers::Providers;
use crate::records::written_at;
use crate::run::Run;
use crate::sharing::SharedResources;
use crate::state::RunResult;

/// Decides whether a record's object may be deleted with it.
pub(crate) struct Holders {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub sharing: Arc<SharedResources>,
    pub identities: Arc<Identities>,
}

/// The records that go together.
pub(crate) struct Batch {
    pub going: BTreeSet<RecordId>,
    /// The records are deleted ahead of a replacement, while the program is still declaring resources.
    pub is_early: bool,
    /// The records whose objects stay for another record's sake, and so take no `deletedWith` resource along.
    pub spared: BTreeSet<RecordId>,
    /// Whether to also find look-alikes with other ids. That is needless if all go and none is provisional or replaced.
    looks_at_inputs: bool,
    elsewhere: HashMap<ObjectKey, Vec<Holder>>,
    reads: Reads,
}

/// What becomes of a deleted record's object. Only this module makes a verdict, and the gate requires one.
#[derive(Clone, Default)]
pub(crate) struct Verdict {
    needs_call: bool,
    /// Why the object stays although its record goes.
    explanation: Option<Diagnostic>,
    /// The record of this stack for whose sake the object stays.
    keeper: Option<RecordId>,
    /// The record that goes wrote to the object after its keeper did.
    is_keeper_outdated: bool,
    /// The inputs that the record which goes took from resources that stay, each with its source.
    bindings: Vec<(String, Urn)>,
    /// The records that go too and are proved to hold the same object.
    sharers: Vec<RecordId>,
    /// The records that may lose their object with this delete.
    lookalikes: Vec<RecordId>,
}

/// Why a record may not be deleted. It has no error if the user asked to spare the resource that is in the way.
pub(crate) struct Obstacle(pub Option<Error>);

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self(Some(error))
    }
}

impl Verdict {
    pub fn needs_call(&self) -> bool {
        self.needs_call
    }

    pub fn keeps_object(&self) -> bool {
        self.explanation.is_some()
    }

    pub fn explanation(&self) -> Option<&Diagnostic> {
        self.explanation.as_ref()
    }

    pub fn sharers(&self) -> &[RecordId] {
        &self.sharers
    }

    pub fn lookalikes(&self) -> &[RecordId] {
        &self.lookalikes
    }

    pub fn keeper(&self) -> Option<RecordId> {
        self.keeper
    }

    pub fn is_keeper_outdated(&self) -> bool {
        self.is_keeper_outdated
    }

    pub fn bindings(&self) -> &[(String, Urn)] {
        &self.bindings
    }

    /// Makes this the verdict on a record whose object another of its records deals with.
    pub fn defer(&mut self) {
        *self = Self::default();
    }
}

impl Holders {
    /// `subjects` are those of `going` that are about to be examined.
    pub async fn batch(
        &self,
        going: BTreeSet<RecordId>,
        subjects: &[RecordId],
        is_early: bool,
    ) -> RunResult<Batch> {
        let looks_at_inputs = is_early || {
            let ledger = &self.run.state().ledger;
            let counts = |id: RecordId, record: &Record| {
                !going.contains(&id) || record.provisional || record.condemned
            };
            ledger.ids().any(|id| counts(id, ledger.record(id)) && holds_object(ledger.record(id)))
        };
        let elsewhere = self.holders_elsewhere(subjects).await?;
        let (spared, reads) = (BTreeSet::new(), Reads::default());
        Ok(Batch { going, is_early, spared, looks_at_inputs, elsewhere, reads })
    }

    async fn holders_elsewhere(&self, ids: &[RecordId]) -> RunResult<HashMap<ObjectKey, Vec<Holder>>> {
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        let Some(other_stacks) = &self.run.options.other_stacks else { return Ok(holders) };
        let mut keys = BTreeSet::new();
        for id in ids.iter().filter(|id| self.owns_object(**id)) {
            let object = self.identities.holder(*id).object;
            keys.extend(object.search_keys().chain(contents_key(&object)));
        }
        if keys.is_empty() {
            return Ok(holders);
        }
        let asking = Vec::from_iter(keys.iter().cloned());
        let stacks = self.run.unless_halted(other_stacks.managing(&asking)).await??;
        for (name, Snapshot { records, .. }) in stacks {
            let mut homes = HashMap::new();
            for record in records.iter().filter(|record| is_managed(record) && holds_object(record)) {
                let object = self.run.describe_record(record.clone());
                let containers = object.facts.containers.iter().map(ObjectKey::contents);
                let mut found =
                    Vec::from_iter(object.search_keys().chain(containers).filter(|key| keys.contains(key)));
                if record.has_sealed_id() {
                    let ours = ids.iter().map(|id| self.identities.holder(*id).object);
                    let moved = ours.filter(|ours| signs::may_hide_move(&ours.record, record));
                    found.extend(moved.filter_map(|ours| ours.facts.key(&ours.record)));
                }
                if found.is_empty() {
                    continue;
                }
                let home = homes.entry(&record.provider).or_insert_with(|| {
                    let is_its_provider = |other: &&Arc<Record>| {
                        other.type_token.is_provider() && record.provider == Some(other.as_provider())
                    };
                    let provider = records.iter().find(is_its_provider).cloned();
                    let location =
                        provider.as_ref().map(|provider| self.providers.locate_among(provider, &records));
                    Arc::new(OtherStack {
                        name: name.clone(),
                        provider,
                        location: location.unwrap_or_default(),
                    })
                });
                for key in found {
                    let holder = Holder { object: object.clone(), home: Home::Stack(home.clone()) };
                    holders.entry(key).or_default().push(holder);
                }
            }
        }
        Ok(holders)
    }

    /// Whether the stack would delete the record's object, if nothing else spoke against it.
    pub fn owns_object(&self, id: RecordId) -> bool {
        let record = self.run.record(id);
        holds_object(&record)
            && !record.external
            && !record.retain_on_delete
            && !self.sharing.is_handed_over(&self.run.state(), id)
    }

    /// The record among `going` that this one names in `deletedWith`.
    pub fn deleted_along_with(&self, id: RecordId, going: &BTreeSet<RecordId>) -> Option<RecordId> {
        let ledger = &self.run.state().ledger;
        let (_, carrier) =
            ledger.edges(id).find(|(edge, carrier)| *edge == Edge::DeletedWith && going.contains(carrier))?;
        Some(carrier)
    }

    /// `retain` says that the program now asks for the object to be retained.
    pub async fn examine(
        &self,
        id: RecordId,
        batch: &Batch,
        retain: bool,
    ) -> RunResult<Result<Verdict, Obstacle>> {
        let is_carried =
            self.deleted_along_with(id, &batch.going).is_some_and(|carrier| !batch.spared.contains(&carrier));
        if retain || is_carried || !self.owns_object(id) {
            return Ok(Ok(self.verdict_without_call(id, batch).await?));
        }
        let going = self.identities.holder(id).object;
        let lookalikes = self.identities.lookalikes_of(id, &going, batch.looks_at_inputs);
        let here = Vec::from_iter(lookalikes.into_iter().map(|other| self.identities.holder(other)));
        let elsewhere =
            Vec::from_iter(going.search_keys().filter_map(|key| batch.elsewhere.get(&key)).flatten());
        let (mut verdict, mut doubt) = (Verdict { needs_call: true, ..Verdict::default() }, None);
        for other in here.iter().chain(elsewhere) {
            let (stays, is_new) = (self.stays(other, batch), self.is_new_beside(&going.record, other));
            let is_declared = stays && !other.object.record.condemned;
            // If both records go and were declared side by side, they are compared only if they share a name or an id.
            if !stays && !is_new && going.key() != other.object.key() && going.facts.address.is_none() {
                continue;
            }
            let finding = self.identities.compare((id, &going), other, is_new && is_declared, &batch.reads);
            let Finding { identity, overlap, has_vanished, is_watchable } = match finding.await {
                // A preview may ask about an object that it only foresees.
                Err(Fault::Error(_)) if self.run.is_preview() || self.is_distinct(&going) => continue,
                Err(Fault::Error(error)) => return Ok(Err(cannot_tell(&going.record, other, error).into())),
                finding => finding?,
            };
            let is_unsure = matches!(identity, Identity::Unsure(_));
            match (identity, &other.home) {
                (Identity::Same(reason), _) if stays => {
                    return Ok(Ok(self.keep_for(other, &going.record, &reason, batch)));
                }
                (Identity::Same(_), Home::Here(other)) => verdict.sharers.push(*other),
                (Identity::Unsure(_), _) if stays && overlap == Overlap::Whole => {
                    let explanation =
                        self.explain_keeping(&going.record, other, "it grants all that this does");
                    return Ok(Ok(Verdict { explanation: Some(explanation), ..Verdict::default() }));
                }
                (Identity::Unsure(_), _)
                    if is_declared
                        && !is_new
                        && overlap == Overlap::Part
                        && self.must_stop(&going, other, batch) =>
                {
                    doubt = doubt.or_else(|| Some(would_revoke(&going.record, other)));
                }
                (Identity::Unsure(reason), _)
                    if is_declared && is_new && self.must_stop(&going, other, batch) =>
                {
                    doubt = doubt.or_else(|| Some(self.unsure(&going, other, &reason)));
                }
                // The old object is gone, so a delete could only hit the object that the new resource made in
                // its place.
                _ if has_vanished && is_declared && is_new => verdict.needs_call = false,
                (_, Home::Here(other)) if is_watchable && (stays || is_unsure || is_new) => {
                    verdict.lookalikes.push(*other)
                }
                // No read can check this record, so it stays in doubt until its own delete.
                (_, Home::Here(other)) if is_unsure && is_new && !is_declared => {
                    verdict.lookalikes.push(*other)
                }
                _ => {}
            }
        }
        if let Some(error) = doubt
            && self.can_delete(id).await?
        {
            self.run.state().is_unsure = true;
            return Ok(Err(error.into()));
        }
        Ok(self.contents_in_the_way((id, &going), batch).await?.map_or(Ok(verdict), Err))
    }

    /// Nothing is deleted, but an unfinished update may have overwritten another's object through this record.
    async fn verdict_without_call(&self, id: RecordId, batch: &Batch) -> RunResult<Verdict> {
        let record = self.run.record(id);
        if batch.is_early || !record.provisional || !holds_object(&record) {
            return Ok(Verdict::default());
        }
        let going = self.identities.holder(id).object;
        let lookalikes = self.identities.lookalikes_of(id, &going, true);
        for other in lookalikes.into_iter().filter(|other| !batch.going.contains(other)) {
            let other = self.identities.holder(other);
            if let Ok(Finding { identity: Identity::Same(reason), .. }) =
                self.identities.compare((id, &going), &other, false, &batch.reads).await
            {
                return Ok(self.keep_for(&other, &record, &reason, batch));
            }
        }
        Ok(Verdict::default())
    }

    /// Whether a record is a reason to leave its object alone.
    fn stays(&self, other: &Holder, batch: &Batch) -> bool {
        let (Home::Here(id), record) = (&other.home, &other.object.record) else { return true };
        let goes = batch.going.contains(id) || batch.is_early && record.condemned;
        // A lookup does not block a replacement, since the object is created again afterwards.
        (record.retain_on_delete || !goes) && !(batch.is_early && record.external)
    }

    /// Whether the two have never been declared side by side in an update that finished.
    fn is_new_beside(&self, going: &Record, other: &Holder) -> bool {
        let record = &other.object.record;
        match other.home {
            Home::Here(id) => {
                going.provisional
                    || record.provisional
                    || going.urn == record.urn
                    || id.0 >= self.run.base.records.len()
            }
            // The stacks of one project run one program, and so have look-alikes by design.
            Home::Stack(_) => record.urn.project() != self.run.stack.project,
        }
    }

    async fn can_delete(&self, id: RecordId) -> RunResult<bool> {
        let Driver::Plugin(provider) = self.providers.stored_driver(id).await? else { return Ok(true) };
        let record = self.run.record(id);
        self.run.ask(record.type_token.as_str(), async { Ok(provider.can_delete(&record).await) }).await
    }

    fn is_distinct(&self, going: &Described) -> bool {
        self.run.options.scope.distinct.matches(&going.record.urn)
    }

    fn must_stop(&self, going: &Described, other: &Holder, batch: &Batch) -> bool {
        let record = &other.object.record;
        // The other object is only predicted. In the real update, its create waits for this delete.
        let is_ordered = batch.is_early && record.id.is_none();
        let goes_too = matches!(other.home, Home::Here(id) if batch.going.contains(&id));
        // Only a resource that is dropped here can have moved to another stack.
        let has_not_moved =
            matches!(other.home, Home::Stack(_)) && (batch.is_early || going.record.condemned);
        !(self.is_distinct(going) || is_ordered || goes_too || has_not_moved || record.external)
    }

    async fn contents_in_the_way(
        &self,
        (id, going): (RecordId, &Described),
        batch: &Batch,
    ) -> RunResult<Option<Obstacle>> {
        let Some(key) = going.key().filter(|_| going.facts.deletes_contents) else { return Ok(None) };
        let mut obstacle = None;
        for inner in self.identities.contents_of(&key) {
            let content = self.identities.holder(inner);
            let record = &content.object.record;
            let is_retained = record.retain_on_delete && record.deleted_with.is_none();
            let is_at_risk = is_managed(record) && (is_retained || !batch.going.contains(&inner));
            if !is_at_risk
                || !content.object.facts.containers.contains(&key)
                || matches!(self.identities.place_of((id, going), &content).await?, Place::Different(_))
            {
                continue;
            }
            if record.protect && self.run.options.scope.exclude_protected {
                return Ok(Some(Obstacle(None)));
            }
            obstacle.get_or_insert_with(|| would_take_content(&going.record, &content).into());
        }
        for content in batch.elsewhere.get(&key.contents()).into_iter().flatten() {
            let is_inside = match self.identities.place_of((id, going), content).await? {
                Place::Same => true,
                Place::Different(_) => false,
                _ => self.is_new_beside(&going.record, content) && !self.is_distinct(going),
            };
            if is_inside {
                obstacle.get_or_insert_with(|| would_take_content(&going.record, content).into());
            }
        }
        Ok(obstacle)
    }

    fn keep_for(&self, keeper: &Holder, going: &Record, reason: &str, batch: &Batch) -> Verdict {
        let (mut explanation, theirs) = (self.explain_keeping(going, keeper, reason), &keeper.object.record);
        let is_outdated =
            written_at(theirs).zip(written_at(going)).is_some_and(|(theirs, ours)| theirs < ours)
                && theirs.type_token == going.type_token
                && !theirs.external
                && !signs::agree(&theirs.inputs, &going.inputs);
        let keeper = if let Home::Here(id) = keeper.home { Some(id) } else { None };
        let is_keeper_outdated =
            is_outdated && !batch.is_early && keeper.is_some_and(|id| !batch.going.contains(&id));
        if is_keeper_outdated {
            explanation.message += ". It still has the dropped inputs";
            explanation.hint = Some("update once more to put that right".into());
        }
        let stays =
            |urn: &Urn| self.run.state().ledger.find(urn).is_some_and(|id| !batch.going.contains(&id));
        let bindings = going.input_sources().filter(|(_, urn)| **urn != theirs.urn && stays(urn));
        let bindings = bindings.map(|(key, urn)| (key.clone(), urn.clone())).collect();
        Verdict { explanation: Some(explanation), keeper, is_keeper_outdated, bindings, ..Verdict::default() }
    }
}

fn contents_key(container: &Described) -> Option<ObjectKey> {
    if container.facts.deletes_contents { Some(container.key()?.contents()) } else { None }
}
