//! Creates that were cut off: finds their objects where that can be sure, and settles those that turn up.

use purlin_core::identity::Nature;
use purlin_core::journal::{Effect, OperationId, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Diff, Lookup, Object, Provider, Seed};
use purlin_core::record::PendingOperation;
use purlin_core::value::{carry_secrets, same_properties};
use purlin_core::{Properties, Record, Urn};
use purlin_planner::change;
use purlin_planner::identity;
use purlin_planner::orphans::{self, Note};
use purlin_planner::pending::Tracker;

use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb, now};

/// A shorter random part could well be that of someone else's object.
const SHORTEST_RANDOM_PART: usize = 5;

#[derive(Clone)]
pub(crate) struct Orphan {
    pub operation: OperationId,
    /// As it was to be created.
    pub record: Record,
    pub note: Note,
}

impl Orphan {
    pub fn seed(&self) -> Option<Seed> {
        hex::decode(self.note.seed.as_ref()?).ok()?.try_into().ok()
    }
}

impl Run {
    pub(crate) async fn review_pending_operations(&self) -> Attempt {
        let urns: Vec<_> = {
            let mut books = self.books();
            let (tracker, entry) = Tracker::new(&books.ledger);
            self.commit_in(&mut books, entry)?;
            books.pending = tracker;
            books.pending.orphan_urns().cloned().collect()
        };
        // A run may have ended between a retry and the settling that goes with it.
        for urn in urns {
            let present = self.books().ledger.find(&urn);
            if let Some(id) = present.filter(|id| !self.record(*id).pending_replacement) {
                self.settle_by_id(id, self.orphans_of(&urn), false).await?;
            }
        }
        Ok(())
    }

    pub(crate) fn orphans_of(&self, urn: &Urn) -> Vec<Orphan> {
        let books = self.books();
        let orphan = |id: &OperationId| {
            let record = &books.ledger.operation(*id)?.record;
            let bare = Record { outputs: Properties::new(), ..Record::clone(record) };
            Some(Orphan { operation: *id, record: bare, note: Note::of(record) })
        };
        books.pending.orphans_of(urn).iter().filter_map(orphan).collect()
    }

    pub(crate) fn orphans(&self) -> Vec<Orphan> {
        let urns: Vec<_> = self.books().pending.orphan_urns().cloned().collect();
        urns.iter().flat_map(|urn| self.orphans_of(urn)).collect()
    }

    /// Whether `record` has the provider that the orphan had, or one with the same settings.
    pub(crate) fn is_in_reach(&self, orphan: &Orphan, record: &Record) -> bool {
        let Some((then, now)) = orphan.record.provider.as_ref().zip(record.provider.as_ref()) else {
            return false;
        };
        let provider = self.books().ledger.find_provider(now);
        let settings = orphan.note.provider.as_ref().zip(provider.map(|id| self.record(id)));
        then.id == now.id || settings.is_some_and(|(then, now)| identity::same_settings(then, &now.inputs))
    }

    /// The orphan's record with its object, if one is found under a random name that was made for it.
    ///
    /// An object under any other name may have been there before, whatever its inputs are.
    pub(crate) async fn find_object(&self, orphan: &Orphan, driver: &Driver) -> Attempt<Option<Record>> {
        let Driver::Plugin(provider) = driver else { return Ok(None) };
        for (key, name, unused) in self.random_names(orphan, driver).await? {
            let look_for =
                async |id| self.try_read(provider.as_ref(), Lookup::by_id(&orphan.record, id)).await;
            let Some(object) = look_for(&name).await? else { continue };
            let has_name = object
                .inputs
                .iter()
                .chain([&object.outputs])
                .any(|own| own.get(&key) == orphan.record.inputs.get(&key));
            if object.inputs.is_some() && has_name && look_for(&unused).await?.is_none() {
                let (record, diff) = self.with_object(orphan, driver, object).await?;
                return Ok(diff.is_some_and(|diff| !diff.forces_replacement()).then_some(record));
            }
        }
        Ok(None)
    }

    /// The inputs that come out differently with each seed: the key, the orphan's value, and one that was never used.
    async fn random_names(&self, orphan: &Orphan, driver: &Driver) -> Attempt<Vec<(String, String, String)>> {
        let text = |inputs: &Properties, key: &str| {
            Some(inputs.get(key).filter(|own| !own.secret)?.as_str()?.to_owned())
        };
        let (filled, inputs) = (&orphan.note.filled, &orphan.record.inputs);
        if filled.iter().all(|key| text(inputs, key).is_none()) {
            return Ok(Vec::new());
        }
        let mut given = orphan.record.clone();
        given.inputs.retain(|key, _| !filled.contains(key));
        let mut samples = Vec::new();
        for _ in 0..3 {
            let seed = self.host.seed()?;
            match self
                .ask(given.type_token.as_str(), async {
                    driver.check(&given, None, self.naming()?, &seed).await
                })
                .await
            {
                Err(Fault::Error(_)) => return Ok(Vec::new()),
                checked => samples.push(checked?),
            }
        }
        let random_name = |key: &String| {
            let (name, others) = (text(inputs, key)?, samples.iter().map(|sample| text(sample, key)));
            let others = others.collect::<Option<Vec<_>>>()?;
            let differing =
                |(place, byte): &(usize, u8)| others.iter().any(|other| other.as_bytes()[*place] != *byte);
            let is_random = others.iter().all(|other| other.len() == name.len() && *other != name)
                && others[0] != others[1]
                && name.bytes().enumerate().filter(differing).count() >= SHORTEST_RANDOM_PART;
            is_random.then(|| (key.clone(), name, others[0].clone()))
        };
        Ok(filled.iter().filter_map(random_name).collect())
    }

    /// The orphan's record for an object, and what the provider would change to make it as it was meant.
    pub(crate) async fn with_object(
        &self,
        orphan: &Orphan,
        driver: &Driver,
        mut object: Object,
    ) -> Attempt<(Record, Option<Diff>)> {
        let mut record = Record { created: now(), modified: now(), ..orphan.record.clone() };
        if let Some(mut inputs) = object.inputs.take() {
            carry_secrets(&record.inputs, &mut inputs);
            let generated = record
                .inputs
                .iter()
                .filter(|(key, _)| identity::is_private(key) || orphan.note.filled.contains(key));
            generated.for_each(|(key, value)| _ = inputs.entry(key.clone()).or_insert_with(|| value.clone()));
            record.inputs = inputs;
        }
        absorb(&self.events, &mut record, object);
        let diff = self.diff_to(orphan, driver, &record).await?;
        if diff.as_ref().is_some_and(|diff| diff.changed == Some(false)) {
            record.inputs = orphan.record.inputs.clone();
        }
        Ok((record, diff))
    }

    /// `None` if the provider cannot say.
    async fn diff_to(&self, orphan: &Orphan, driver: &Driver, record: &Record) -> Attempt<Option<Diff>> {
        let wanted = Record { replace_on_changes: Vec::new(), ..orphan.record.clone() };
        match self.ask(record.type_token.as_str(), driver.plan(Some(record), &wanted)).await {
            Err(Fault::Error(_)) => Ok(None),
            plan => Ok(Some(change::complete_diff(plan?.diff, record, &wanted))),
        }
    }

    /// Settles the orphans that could only be this record's object. Returns whether there were any.
    pub(crate) async fn settle_by_id(
        &self,
        id: RecordId,
        orphans: Vec<Orphan>,
        may_ask: bool,
    ) -> Attempt<bool> {
        let (record, mut entry) = (self.record(id), Vec::new());
        for orphan in orphans {
            if !self.is_in_reach(&orphan, &record) {
                continue;
            }
            let (then, now) = (self.host.identify(&orphan.record), self.host.identify(&record));
            let is_same = match (&then.nature, &now.nature) {
                (Nature::Named(Some(a)), Nature::Named(Some(b))) => {
                    a == b && then.region.as_ref().is_none_or(|region| now.region.as_ref() == Some(region))
                }
                (Nature::Minted, _) => false,
                _ if !orphans::would_share_id(&orphan.record, &record) => false,
                _ if same_properties(&orphan.record.inputs, &record.inputs) => true,
                // A name may be unique only within something that the other inputs say.
                _ => {
                    may_ask
                        && (self.diff_to(&orphan, &self.stored_driver(id).await?, &record).await?)
                            .is_some_and(|diff| !diff.forces_replacement())
                }
            };
            // A create that came after the record's own may have overwritten its object.
            if is_same && !may_ask && !same_properties(&orphan.record.inputs, &record.inputs) {
                self.doubt_inputs(id, &orphan.record)?;
            }
            entry.extend(is_same.then_some(Effect::End(orphan.operation)));
        }
        let any = !entry.is_empty();
        self.commit(entry).map(|()| any)
    }

    /// An import settles the create of its own URN that it fits. One of another URN takes a name in common.
    pub(crate) async fn settle_by_import(&self, id: RecordId, driver: &Driver) -> Attempt {
        let (record, mut orphans) = (self.record(id), self.orphans());
        orphans.retain(|orphan| {
            orphan.record.type_token == record.type_token && self.is_in_reach(orphan, &record)
        });
        if self.settle_by_id(id, orphans.clone(), true).await? {
            return Ok(());
        }
        let mut best = None;
        for orphan in orphans.iter().filter(|orphan| orphan.record.urn == record.urn) {
            let Some(diff) = self.diff_to(orphan, driver, &record).await? else { continue };
            if !diff.forces_replacement() && (diff.changed == Some(false) || best.is_none()) {
                best = Some(orphan.operation);
            }
        }
        self.commit(best.map(Effect::End).into_iter().collect())
    }

    /// A read that is only a guess, so that its failure says no more than that nothing was found.
    pub(crate) async fn try_read(
        &self,
        provider: &dyn Provider,
        lookup: Lookup<'_>,
    ) -> Attempt<Option<Object>> {
        match self.ask(lookup.urn.type_name(), provider.read(lookup)).await {
            Err(Fault::Error(_)) => Ok(None),
            found => found,
        }
    }

    /// Forgets the orphans in scope, as the user has asked.
    pub(crate) fn dismiss_orphans(&self) -> Attempt {
        let mut dismissed = self.orphans();
        dismissed.retain(|orphan| self.admits(&orphan.record.urn));
        self.commit(dismissed.iter().map(|orphan| Effect::End(orphan.operation)).collect())
    }

    pub(crate) fn list_orphans(&self, pending: &[PendingOperation]) {
        for listing in orphans::list(pending) {
            self.events.say(listing.warning(|text| self.events.redact(text)));
        }
    }
}
