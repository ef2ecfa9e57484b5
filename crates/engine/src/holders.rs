//! Who else holds the object that a delete is about to remove.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use purlin_core::journal::RecordId;
use purlin_core::program::Fault;
use purlin_core::provider::{Lookup, Provider};
use purlin_core::value::same_properties;
use purlin_core::{Diagnostic, PropertyPath, Record, TypeToken, lock};
use purlin_planner::identity::{self, Key, Place, Sight, Sighting};
use purlin_planner::{change, differences, renames};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::providers::Driver;
use crate::run::{Attempt, Run};

/// The other records of one object.
#[derive(Clone, Default)]
pub(crate) struct Holders {
    /// One for whose sake the object stays.
    pub keeper: Option<RecordId>,
    /// Those that lose the object with this delete.
    pub sharers: Vec<RecordId>,
    /// Those that go too, and whose providers may or may not point at the same place.
    pub suspects: Vec<RecordId>,
}

/// What providers have said so far. It holds for as long as no object changes.
#[derive(Default)]
pub(crate) struct Survey {
    sightings: HashMap<RecordId, Sighting>,
    sights: HashMap<Key, Sight>,
    /// The properties that have been seen to tell two objects of a type apart.
    telling: HashMap<TypeToken, HashSet<String>>,
}

/// Keeps a delete apart from the creates that name its object, any of which may turn out to be an upsert.
#[derive(Default)]
pub(crate) struct NameLocks(Mutex<HashMap<Key, Arc<RwLock<()>>>>);

impl NameLocks {
    fn of(&self, key: Key) -> Arc<RwLock<()>> {
        lock(&self.0).entry(key).or_default().clone()
    }

    pub async fn for_delete(&self, record: &Record) -> Option<OwnedRwLockWriteGuard<()>> {
        Some(self.of(identity::key_of(record)?).write_owned().await)
    }
}

impl Run {
    pub(crate) async fn lock_names(&self, wanted: &Record) -> Vec<OwnedRwLockReadGuard<()>> {
        let names = wanted.inputs.values().filter_map(|value| value.as_str());
        let mut keys: BTreeSet<_> = names.map(|name| (wanted.type_token.clone(), name.to_owned())).collect();
        keys.retain(|key| self.books().identities.has(key));
        let mut guards = Vec::new();
        for key in keys {
            guards.push(self.name_locks.of(key).read_owned().await);
        }
        guards
    }

    /// `keeps` says of another record of the object whether it is a reason to leave the object alone.
    pub(crate) async fn holders(
        &self,
        id: RecordId,
        survey: &mut Survey,
        keeps: impl Fn(RecordId, &Record) -> bool,
    ) -> Attempt<Holders> {
        let namesakes = {
            let books = self.books();
            books.identities.namesakes(&books.ledger, id)
        };
        let mut holders = Holders::default();
        for other in namesakes {
            let is_keeper = keeps(other, &self.record(other));
            match self.are_one_object(id, other, is_keeper, survey).await {
                Ok(true) if is_keeper => return Ok(Holders { keeper: Some(other), ..Holders::default() }),
                Ok(true) => holders.sharers.push(other),
                // A preview may ask about an object that it only foresees.
                Err(Fault::Error(_)) if self.is_preview() => {}
                Err(fault) => {
                    return Err(fault.map(|error| {
                        let urn = self.record(id).urn.clone();
                        error
                            .context(format!(
                                "cannot tell whether `{}` holds the same object",
                                self.record(other).urn.name()
                            ))
                            .hint(format!(
                                "try again, or forget the record with purlin state delete {}",
                                urn.quoted()
                            ))
                            .about(&urn)
                    }));
                }
                Ok(false) if !is_keeper && self.place_of(id, other).await? == Place::Similar => {
                    holders.suspects.push(other)
                }
                Ok(false) => {}
            }
        }
        Ok(holders)
    }

    /// For two records of one type and id. `in_doubt` is the answer where their providers may point at one place.
    async fn are_one_object(
        &self,
        a: RecordId,
        b: RecordId,
        in_doubt: bool,
        survey: &mut Survey,
    ) -> Attempt<bool> {
        let (first, second) = (self.record(a), self.record(b));
        match self.place_of(a, b).await? {
            Place::Same => {}
            Place::Similar if in_doubt => {}
            _ => return Ok(in_doubt && identity::share_an_arn(&first, &second)),
        }
        if identity::are_copies(&first, &second) {
            return Ok(true);
        }
        let driver = self.stored_driver(a).await?;
        let Driver::Plugin(provider) = &driver else { return Ok(false) };
        for id in [a, b] {
            if let Entry::Vacant(unseen) = survey.sightings.entry(id) {
                unseen.insert(self.sight(id).await?);
            }
        }
        let key = (first.type_token.clone(), first.id_or_empty().to_owned());
        if !survey.sights.contains_key(&key) {
            survey.sights.insert(key.clone(), self.test_sight(provider.as_ref(), &first).await?);
        }
        let (first, second) = (&survey.sightings[&a], &survey.sightings[&b]);
        if let Some(verdict) = identity::compare(first, second, survey.sights[&key]) {
            return Ok(verdict);
        }
        // Two objects with one id differ in something that cannot change, such as what contains them.
        let (first, second, telling) =
            (&first.record, &second.record, survey.telling.entry(key.0).or_default());
        let differing = differences::between(&first.inputs, &second.inputs);
        let is_telling = |path: &PropertyPath| telling.contains(&path.to_string());
        if differing.iter().any(|change| is_telling(&change.path)) {
            return Ok(false);
        }
        let wanted = Record { replace_on_changes: Vec::new(), ..second.clone() };
        let diff = change::complete_diff(
            self.ask(first.type_token.as_str(), driver.plan(Some(first), &wanted)).await?.diff,
            first,
            &wanted,
        );
        let fatal: Vec<_> = diff.paths.iter().filter(|changed| changed.forces_replacement).collect();
        telling.extend(fatal.iter().map(|changed| changed.path.to_string()));
        Ok(fatal.is_empty())
    }

    async fn place_of(&self, a: RecordId, b: RecordId) -> Attempt<Place> {
        let providers = {
            let books = self.books();
            books.ledger.provider_of(a).zip(books.ledger.provider_of(b))
        };
        let Some((old, new)) = providers else { return Ok(Place::Other) };
        Ok(match identity::compare_settings(&self.record(old).inputs, &self.record(new).inputs) {
            Place::Similar if self.is_out_of_reach(old, new, &self.record(b)).await? => Place::Other,
            place => place,
        })
    }

    async fn sight(&self, id: RecordId) -> Attempt<Sighting> {
        let stored = self.base.records.get(id.0).filter(|_| self.is_preview()).cloned();
        let mut record = Record::clone(&stored.unwrap_or_else(|| self.record(id)));
        let Driver::Plugin(provider) = self.stored_driver(id).await? else {
            return Ok(Sighting { record, is_news: false });
        };
        let found = match self.ask(record.type_token.as_str(), provider.read(Lookup::of(&record))).await {
            Err(Fault::Error(_)) if provider.can_read(&record).await.is_ok_and(|reads| !reads) => None,
            found => found?,
        };
        let Some(object) = found else { return Ok(Sighting { record, is_news: false }) };
        let is_news = !same_properties(&record.outputs, &object.outputs);
        (record.inputs, record.outputs) = (object.inputs.unwrap_or(record.inputs), object.outputs);
        Ok(Sighting { record, is_news })
    }

    async fn test_sight(&self, provider: &dyn Provider, record: &Record) -> Attempt<Sight> {
        if self.is_blind(provider, record).await? == Some(true) {
            return Ok(Sight::Blind);
        }
        let found = self.try_read(provider, Lookup::by_id(record, record.id_or_empty())).await?;
        Ok(if found.is_some_and(|object| !object.outputs.is_empty()) { Sight::ById } else { Sight::ByState })
    }

    /// Whether a read proves nothing, since it would find this record's object under an id that nothing has.
    /// `None` if trying that fails, which may be for the id or by chance.
    pub(crate) async fn is_blind(&self, provider: &dyn Provider, record: &Record) -> Attempt<Option<bool>> {
        match self.ask(record.type_token.as_str(), provider.can_read(record)).await {
            Err(Fault::Error(_)) => Ok(None),
            reads => Ok(Some(!reads?)),
        }
    }

    pub(crate) fn explain_keeping(&self, record: &Record, keeper: RecordId) {
        let keeper = self.record(keeper);
        let (name, other, id) = (record.urn.name(), keeper.urn.name(), record.id_or_empty());
        let (message, hint) = if keeper.external {
            (
                format!(
                    "`{name}` is forgotten and not deleted, since `{other}` reads the same object ({id})"
                ),
                "the stack no longer manages that object; `retainOnDelete` says so outright".into(),
            )
        } else if keeper.urn == record.urn {
            (
                format!("the old `{name}` is not deleted, since its replacement is the same object ({id})"),
                "set `deleteBeforeReplace` to have it made afresh".into(),
            )
        } else {
            let advice = renames::alias_advice(&record.urn, &keeper.urn, &self.settings.runtime);
            (
                format!("`{name}` is not deleted, since `{other}` holds the same object ({id})"),
                format!("a rename needs no create or delete if it has an alias: {advice}"),
            )
        };
        self.events.say(Diagnostic::warning(message).hint(hint).about(&record.urn));
    }
}
