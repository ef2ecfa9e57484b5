//! Creates that were cut off: finds their objects where that can be sure, and settles those that turn up.

mod leftovers;

use std::sync::Arc;

use purlin_core::identity::Nature;
use purlin_core::journal::{Effect, OperationId, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Diff, Lookup, Object, Provider, Seed};
use purlin_core::record::PendingOperation;
use purlin_core::value::{carry_secrets, same_properties};
use purlin_core::{Properties, Record, Urn};
use purlin_planner::orphans::{self, Note};
use purlin_planner::pending::Tracker;
use purlin_planner::{change, identity};

use crate::driver::Driver;
use crate::executor::Executor;
use crate::gate::Gate;
use crate::identity::Identities;
use crate::providers::Providers;
use crate::records::store_found_object;
use crate::refresh::Refresher;
use crate::run::Run;
use crate::state::RunResult;

/// Finds and settles the objects of creates that were cut off.
pub(crate) struct Orphans {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub identities: Arc<Identities>,
    pub gate: Arc<Gate>,
    pub executor: Arc<Executor>,
    pub refresher: Arc<Refresher>,
}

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

impl Orphans {
    pub async fn review_pending_operations(&self) -> RunResult {
        let urns: Vec<_> = {
            let mut state = self.run.state();
            let (tracker, entry) = Tracker::new(&state.ledger);
            self.run.commit_in(&mut state, entry)?;
            state.pending = tracker;
            state.pending.orphan_urns().cloned().collect()
        };
        // An earlier run may have ended after a retry succeeded, but before it settled the orphan.
        for urn in urns {
            let present = self.run.state().ledger.find(&urn);
            if let Some(id) = present.filter(|id| !self.run.record(*id).pending_replacement) {
                self.settle_by_id(id, self.orphans_of(&urn), false).await?;
            }
        }
        Ok(())
    }

    pub fn orphans_of(&self, urn: &Urn) -> Vec<Orphan> {
        let state = self.run.state();
        let orphan = |id: &OperationId| {
            let record = &state.ledger.operation(*id)?.record;
            let bare = Record { outputs: Properties::new(), ..Record::clone(record) };
            Some(Orphan { operation: *id, record: bare, note: Note::of(record) })
        };
        state.pending.orphans_of(urn).iter().filter_map(orphan).collect()
    }

    fn orphans(&self) -> Vec<Orphan> {
        let urns: Vec<_> = self.run.state().pending.orphan_urns().cloned().collect();
        urns.iter().flat_map(|urn| self.orphans_of(urn)).collect()
    }

    /// Whether `record` has the provider that the orphan had, or one with the same config.
    pub fn is_in_reach(&self, orphan: &Orphan, record: &Record) -> bool {
        let Some((then, now)) = orphan.record.provider.as_ref().zip(record.provider.as_ref()) else {
            return false;
        };
        let provider = self.run.state().ledger.find_provider(now);
        let providers = orphan.note.provider.as_ref().zip(provider.map(|id| self.run.record(id)));
        then.id == now.id || providers.is_some_and(|(then, now)| identity::same_settings(then, &now.inputs))
    }

    /// The orphan's record with its object, if one is found under a random name that was made for it.
    ///
    /// An object under any other name may have been there before, whatever its inputs are.
    pub async fn find_object(&self, orphan: &Orphan, driver: &Driver) -> RunResult<Option<Record>> {
        let Driver::Plugin(provider) = driver else { return Ok(None) };
        for (key, name, unused) in self.random_names(orphan, driver).await? {
            let look_for =
                async |id| self.try_read(provider.as_ref(), Lookup::by_id(&orphan.record, id)).await;
            let Some(object) = look_for(&name).await? else { continue };
            let name_input = orphan.record.inputs.get(&key);
            let has_name =
                object.inputs.iter().chain([&object.outputs]).any(|values| values.get(&key) == name_input);
            if object.inputs.is_some() && has_name && look_for(&unused).await?.is_none() {
                let (record, diff) = self.with_object(orphan, driver, object).await?;
                return Ok(diff.is_some_and(|diff| !diff.forces_replacement()).then_some(record));
            }
        }
        Ok(None)
    }

    /// The inputs that come out differently with each seed: the key, the orphan's value, and one that was never used.
    async fn random_names(
        &self,
        orphan: &Orphan,
        driver: &Driver,
    ) -> RunResult<Vec<(String, String, String)>> {
        let text = |inputs: &Properties, key: &str| {
            Some(inputs.get(key).filter(|input| !input.secret)?.as_str()?.to_owned())
        };
        let (filled, inputs) = (&orphan.note.filled, &orphan.record.inputs);
        if filled.iter().all(|key| text(inputs, key).is_none()) {
            return Ok(Vec::new());
        }
        let mut given = orphan.record.clone();
        given.inputs.retain(|key, _| !filled.contains(key));
        let mut samples = Vec::new();
        for _ in 0..3 {
            let seed = self.run.host.seed()?;
            let check = async { driver.check(&given, None, self.run.naming()?, &seed).await };
            match self.run.ask(given.type_token.as_str(), check).await {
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
    async fn with_object(
        &self,
        orphan: &Orphan,
        driver: &Driver,
        mut object: Object,
    ) -> RunResult<(Record, Option<Diff>)> {
        let mut record =
            Record { created: self.run.now(), modified: self.run.now(), ..orphan.record.clone() };
        if let Some(mut inputs) = object.inputs.take() {
            carry_secrets(&record.inputs, &mut inputs);
            let is_generated = |key: &String| identity::is_private(key) || orphan.note.filled.contains(key);
            for (key, value) in record.inputs.iter().filter(|(key, _)| is_generated(key)) {
                inputs.get_or_insert_with(key.clone(), || value.clone());
            }
            record.inputs = inputs;
        }
        store_found_object(&self.run.events, &mut record, object);
        let diff = self.diff_to(orphan, driver, &record).await?;
        if diff.as_ref().is_some_and(|diff| diff.changed == Some(false)) {
            record.inputs = orphan.record.inputs.clone();
        }
        Ok((record, diff))
    }

    /// `None` if the provider cannot say.
    async fn diff_to(&self, orphan: &Orphan, driver: &Driver, record: &Record) -> RunResult<Option<Diff>> {
        let wanted = Record { replace_on_changes: Vec::new(), ..orphan.record.clone() };
        let plan = self.run.try_ask(record.type_token.as_str(), driver.plan(Some(record), &wanted)).await?;
        Ok(plan.map(|plan| change::complete_diff(plan.diff, record, &wanted)))
    }

    /// Settles the orphans that could only be this record's object. Returns whether there were any.
    pub async fn settle_by_id(&self, id: RecordId, orphans: Vec<Orphan>, may_ask: bool) -> RunResult<bool> {
        let (record, mut entry) = (self.run.record(id), Vec::new());
        for orphan in orphans {
            if !self.is_in_reach(&orphan, &record) {
                continue;
            }
            let (then, now) = (self.run.host.identify(&orphan.record), self.run.host.identify(&record));
            let is_same = match (&then.nature, &now.nature) {
                (Nature::Named(Some(a)), Nature::Named(Some(b))) => {
                    a == b && then.region.as_ref().is_none_or(|region| now.region.as_ref() == Some(region))
                }
                (Nature::Minted, _) => false,
                _ if !orphans::would_share_id(&orphan.record, &record) => false,
                _ if same_properties(&orphan.record.inputs, &record.inputs) => true,
                // A name may be unique only within a scope that other inputs give, so the provider's diff decides.
                _ => {
                    may_ask
                        && (self.diff_to(&orphan, &self.providers.stored_driver(id).await?, &record).await?)
                            .is_some_and(|diff| !diff.forces_replacement())
                }
            };
            // A create that came after the record's own may have overwritten its object.
            if is_same && !may_ask && !same_properties(&orphan.record.inputs, &record.inputs) {
                self.refresher.doubt_inputs(id, &orphan.record)?;
            }
            entry.extend(is_same.then_some(Effect::End(orphan.operation)));
        }
        let any = !entry.is_empty();
        self.run.commit(entry).map(|()| any)
    }

    /// An import settles a pending create of its own URN that it fits, or one of another URN that shares its name.
    pub async fn settle_by_import(&self, id: RecordId, driver: &Driver) -> RunResult {
        let (record, mut orphans) = (self.run.record(id), self.orphans());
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
        self.run.commit(best.map(Effect::End).into_iter().collect())
    }

    /// Reads an id that is only a guess, so a failure just means that nothing was found.
    async fn try_read(&self, provider: &dyn Provider, lookup: Lookup<'_>) -> RunResult<Option<Object>> {
        Ok(self.run.try_ask(lookup.urn.type_name(), provider.read(lookup)).await?.flatten())
    }

    /// Forgets the orphans in scope, as the user has asked.
    pub fn dismiss_orphans(&self) -> RunResult {
        let mut dismissed = self.orphans();
        dismissed.retain(|orphan| self.run.admits(&orphan.record.urn));
        self.run.commit(dismissed.iter().map(|orphan| Effect::End(orphan.operation)).collect())
    }

    pub fn warn_of_orphans(&self, pending: &[PendingOperation]) {
        for listing in orphans::list(pending) {
            self.run.events.say(listing.warning(|text| self.run.events.redact(text)));
        }
    }
}
