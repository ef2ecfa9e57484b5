//! Compares a record that goes with another. Adapters' facts come first, and for unknown types the provider is asked.

mod name_locks;
mod provisional;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use purlin_core::identity::{Identity, Location, Nature, ObjectKey, Reach};
use purlin_core::journal::RecordId;
use purlin_core::provider::{Lookup, Object, Provider};
use purlin_core::{Record, TypeToken, Value, lock};
use purlin_planner::identity::{
    self, Described, Index, Located, Overlap, Place, Reading, holds_object, signs,
};
use tokio::sync::OnceCell;

use self::name_locks::NameLocks;
use crate::driver::Driver;
use crate::providers::Providers;
use crate::record_locks::RecordLocks;
use crate::run::Run;
use crate::state::RunResult;

/// Tells whether two records stand for one object.
pub(crate) struct Identities {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub locks: Arc<RecordLocks>,
    pub cache: IdentityCache,
    pub name_locks: NameLocks,
}

/// The stack's records by what they may have in common. Only a run that deletes something builds it.
struct Lookalikes {
    index: Index,
    has_inputs: bool,
}

#[derive(Default)]
pub(crate) struct IdentityCache {
    lookalikes: Mutex<Option<Lookalikes>>,
    stored_types: OnceLock<HashSet<TypeToken>>,
}

/// One side of a comparison.
pub(crate) struct Holder {
    pub object: Described,
    pub home: Home,
}

pub(crate) enum Home {
    Here(RecordId),
    Stack(Arc<OtherStack>),
}

/// A stack of the backend, as far as it concerns the records of one of its providers.
pub(crate) struct OtherStack {
    pub name: String,
    pub provider: Option<Arc<Record>>,
    pub location: Location,
}

pub(crate) struct Finding {
    pub identity: Identity,
    pub overlap: Overlap,
    /// The record that goes has no object any more, as a read has shown.
    pub has_vanished: bool,
    /// A read after the delete would show whether the other has been harmed.
    pub is_watchable: bool,
}

impl From<Identity> for Finding {
    fn from(identity: Identity) -> Self {
        Self { identity, overlap: Overlap::None, has_vanished: false, is_watchable: false }
    }
}

/// Caches what providers have read. The cache is valid only until an object changes.
#[derive(Default)]
pub(crate) struct Reads(Mutex<HashMap<RecordId, Arc<Read>>>);

type Read = OnceCell<RunResult<Option<Object>>>;

fn different(reason: &str) -> Finding {
    Identity::Different(reason.into()).into()
}

impl Identities {
    pub fn holder(&self, id: RecordId) -> Holder {
        let mut record = self.run.record(id);
        if self.run.state().forecasts.contains(&id) {
            Arc::make_mut(&mut record).id = None;
        }
        Holder { object: self.run.describe_record(record), home: Home::Here(id) }
    }

    /// The other records that may hold this one's object. `by_inputs` also finds those that have another id.
    pub fn lookalikes_of(&self, id: RecordId, object: &Described, by_inputs: bool) -> Vec<RecordId> {
        let found = self.with_lookalikes(by_inputs, |index| index.candidates(object));
        self.holding_objects(found).into_iter().filter(|other| *other != id).collect()
    }

    pub fn contents_of(&self, container: &ObjectKey) -> Vec<RecordId> {
        let found = self.with_lookalikes(false, |index| index.contents(container).iter().copied().collect());
        self.holding_objects(found)
    }

    fn with_lookalikes<T>(&self, with_inputs: bool, look: impl FnOnce(&Index) -> T) -> T {
        let (mut state, mut cached) = (self.run.state(), lock(&self.cache.lookalikes));
        let mut written = state.written.replace(Vec::new()).unwrap_or_default();
        cached.take_if(|lookalikes| with_inputs && !lookalikes.has_inputs);
        let lookalikes = cached.get_or_insert_with(|| {
            written = state.ledger.ids().collect();
            Lookalikes { index: Index::default(), has_inputs: with_inputs }
        });
        for id in written {
            let record = state.ledger.record(id);
            if holds_object(record) {
                lookalikes.index.note(id, &self.run.describe_record(record.clone()), lookalikes.has_inputs);
            }
        }
        look(&lookalikes.index)
    }

    fn holding_objects(&self, ids: BTreeSet<RecordId>) -> Vec<RecordId> {
        let ledger = &self.run.state().ledger;
        ids.into_iter().filter(|id| !ledger.is_removed(*id) && holds_object(ledger.record(*id))).collect()
    }

    pub async fn identity_of(&self, id: RecordId, other: RecordId) -> RunResult<Identity> {
        let (going, other) = (self.holder(id).object, self.holder(other));
        Ok(self.compare((id, &going), &other, false, &Reads::default()).await?.identity)
    }

    /// `is_new` says that the two have never stood side by side, so that even a weak sign is worth a call.
    pub async fn compare(
        &self,
        (id, going): (RecordId, &Described),
        other: &Holder,
        is_new: bool,
        reads: &Reads,
    ) -> RunResult<Finding> {
        if going.facts.family != other.object.facts.family {
            return Ok(different("they are of different kinds"));
        }
        let is_named = matches!(other.object.facts.nature, Nature::Named(Some(_)));
        if signs::may_hide_move(&going.record, &other.object.record) && !is_named {
            return Ok(Identity::Unsure("its id is encrypted, with a key that you lack".into()).into());
        }
        // Most pairs differ even if they are in one account and region, which saves finding out where they are.
        if let Some(identity @ Identity::Different(_)) =
            identity::by_facts(going, &other.object, &Place::Same)
        {
            return Ok(identity.into());
        }
        let place = self.place_of((id, going), other).await?;
        if let Place::Different(reason) = place {
            return Ok(Identity::Different(reason).into());
        }
        let by_facts = identity::by_facts(going, &other.object, &place);
        let by_records = identity::by_records(&going.record, &other.object.record, &place);
        let is_made = other.object.record.id.is_some();
        match (&by_facts, &by_records) {
            (Some(proof @ Identity::Same(_)), _) => return Ok(proof.clone().into()),
            (None, Some(proof @ Identity::Same(_))) if is_made => return Ok(proof.clone().into()),
            (None, Some(Identity::Same(_))) => return Ok(different("its id is not known yet")),
            _ => {}
        }

        let driver = self.providers.stored_driver(id).await?;
        let Driver::Plugin(provider) = &driver else {
            return Ok(different("its provider cannot be asked yet"));
        };
        let can_read =
            self.run.try_ask(going.record.type_token.as_str(), provider.can_read(&going.record)).await?;
        let can_read = can_read == Some(true) && !other.object.record.values().any(Value::contains_sealed);
        if let Some(identity) = by_facts {
            let overlap = identity::overlap(going, &other.object, &place);
            return Ok(Finding { is_watchable: can_read, overlap, ..identity.into() });
        }
        if can_read && !is_made {
            // Reads will settle it once the object is made, but they cannot tell two places apart.
            let is_open = !identity::is_one_place(&going.record, &other.object.record, &place)
                && signs::would_get_id_of(&going.record, &other.object.record);
            let open = if is_open { by_records } else { None };
            return Ok(open.map_or_else(|| different("it is not made yet"), Finding::from));
        }
        if can_read {
            return self.compare_reads((id, going), other, provider.as_ref(), &place, reads).await;
        }
        match by_records {
            Some(identity) => Ok(identity.into()),
            None if is_new => self.compare_by_diff(&driver, &going.record, &other.object.record).await,
            None => Ok(different("nothing suggests that they are one")),
        }
    }

    async fn compare_reads(
        &self,
        (id, going): (RecordId, &Described),
        other: &Holder,
        provider: &dyn Provider,
        place: &Place,
        reads: &Reads,
    ) -> RunResult<Finding> {
        let record = &other.object.record;
        let theirs = match other.home {
            Home::Here(other) => self.read_once(other, reads).await?,
            Home::Stack(_) => {
                self.run.ask(record.type_token.as_str(), provider.read(Lookup::of(record))).await?
            }
        };
        let Some(theirs) = theirs else { return Ok(different("the other has no object")) };
        let Some(found) = self.read_once(id, reads).await? else {
            return Ok(Finding { has_vanished: true, is_watchable: true, ..different("it has no object") });
        };
        let (going, other) =
            (Reading { record: &going.record, found: &found }, Reading { record, found: &theirs });
        Ok(Finding { is_watchable: true, ..identity::by_reads(going, other, place).into() })
    }

    async fn read_once(&self, id: RecordId, reads: &Reads) -> RunResult<Option<Object>> {
        let once = lock(&reads.0).entry(id).or_default().clone();
        let read = || async {
            let Driver::Plugin(provider) = self.providers.stored_driver(id).await? else { return Ok(None) };
            let question = async {
                let _alone = self.locks.lock_for_call(id).await;
                // A preview's record of an update is only a forecast.
                let stored = self.run.base.records.get(id.0).filter(|_| self.run.is_preview()).cloned();
                provider.read(Lookup::of(&stored.unwrap_or_else(|| self.run.record(id)))).await
            };
            self.run.ask(self.run.record(id).type_token.as_str(), question).await
        };
        once.get_or_init(read).await.clone()
    }

    /// If the provider could update one into the other in place, the two agree in all their immutable inputs.
    async fn compare_by_diff(&self, driver: &Driver, going: &Record, other: &Record) -> RunResult<Finding> {
        let wanted = Record { replace_on_changes: Vec::new(), ..other.clone() };
        let plan = self.run.try_ask(going.type_token.as_str(), driver.plan(Some(going), &wanted)).await?;
        let Some(diff) = plan.map(|plan| plan.diff) else {
            return Ok(different("its provider cannot compare them"));
        };
        Ok(if diff.changed.is_some() && !diff.forces_replacement() {
            Identity::Unsure("they agree in all that their provider cannot change in place".into()).into()
        } else {
            different("they differ in what cannot change")
        })
    }

    pub async fn place_of(&self, (id, going): (RecordId, &Described), other: &Holder) -> RunResult<Place> {
        let provider_of = |id| self.run.state().ledger.provider_of(id);
        let (theirs, other_provider, same_surroundings) = match &other.home {
            Home::Here(other) => {
                (provider_of(*other).map(|id| self.run.record(id)), provider_of(*other), true)
            }
            Home::Stack(stack) => {
                let record = &other.object.record;
                // Stacks of different names are there to be deployed to different places, unless one imports from the other.
                let is_imported = record.import_id.is_some() && record.id == going.record.id;
                let is_alike = record.urn.stack() == self.run.stack.name || is_imported;
                (stack.provider.clone(), None, is_alike)
            }
        };
        let Some((provider, theirs)) = provider_of(id).zip(theirs) else { return Ok(Place::Unsure) };
        let ours = self.run.record(provider);
        if theirs.inputs.values().any(Value::contains_unknown) {
            return Ok(Place::Different("a provider's settings are not known yet".into()));
        }
        let place = |here: &_, there: &_| {
            let a = Located { facts: &going.facts, settings: &ours.inputs, location: here };
            let b = Located { facts: &other.object.facts, settings: &theirs.inputs, location: there };
            identity::place(a, b, same_surroundings)
        };
        let (here, there) = (self.run.host.locate(&ours), self.run.host.locate(&theirs));
        let mut found = place(&here, &there);
        if let Place::Different(_) = found {
            return Ok(found);
        }
        // Equal config proves less for a provider of another stack, so its account is looked up anyway.
        let is_open = found != Place::Same || other_provider.is_none();
        if is_open && here.service.is_some() && going.facts.reach != Reach::World {
            let there = match (&other.home, other_provider) {
                (Home::Stack(stack), _) => stack.location.clone(),
                (_, Some(other)) => self.providers.locate(other).await?,
                (_, None) => there,
            };
            found = place(&self.providers.locate(provider).await?, &there);
        }
        if matches!(found, Place::Unsure | Place::OtherEndpoint) && going.facts.reach == Reach::Region {
            let object = &other.object.record;
            let is_out_of_reach = match other_provider {
                Some(theirs) => self.providers.is_out_of_reach(provider, theirs, object).await?,
                None => self.providers.cannot_reach(provider, &theirs, object).await?,
            };
            if is_out_of_reach {
                return Ok(Place::Different("their providers' settings point at different places".into()));
            }
        }
        Ok(found)
    }

    /// A quick answer that errs towards yes.
    pub fn may_have_other_holders(&self, id: RecordId) -> bool {
        self.run.options.other_stacks.is_some() || self.has_lookalikes(id)
    }

    pub fn has_lookalikes(&self, id: RecordId) -> bool {
        !self.lookalikes_of(id, &self.holder(id).object, true).is_empty()
    }
}
