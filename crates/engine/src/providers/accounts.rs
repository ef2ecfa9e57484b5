//! Finds a provider's account and region. The cloud is asked only if its config and the records leave them open.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use purlin_core::identity::Location;
use purlin_core::journal::RecordId;
use purlin_core::program::Fault;
use purlin_core::{Error, Record, Snapshot, Value, lock};
use purlin_planner::identity::{holds_object, same_settings};

use super::{Once, Providers};
use crate::driver::Driver;
use crate::goal::Prior;
use crate::plugin_choice;
use crate::state::RunResult;

#[derive(Default)]
pub(crate) struct Accounts {
    locations: ByProvider<Location>,
    checks: ByProvider<()>,
    pub(super) cluster_checks: ByProvider<()>,
}

impl Accounts {
    pub(super) fn forget(&self, provider: RecordId) {
        lock(&self.locations).remove(&provider);
        lock(&self.checks).remove(&provider);
        lock(&self.cluster_checks).remove(&provider);
    }
}

type ByProvider<T> = Mutex<HashMap<RecordId, Once<T>>>;

impl Providers {
    /// The location that the provider's config gives, completed from the objects that it has made and from the cloud.
    pub async fn locate(&self, provider: RecordId) -> RunResult<Location> {
        let once = lock(&self.accounts.locations).entry(provider).or_default().clone();
        let locate = || async {
            let record = self.run.record(provider);
            // In a preview the new config may be unknown. The stored one will do, since an update keeps the account.
            if let Some(stored) = self.run.base.records.get(provider.0)
                && record.values().any(Value::contains_unknown)
            {
                let location = self.locate_among(stored, &self.run.base.records);
                return self.complete(location, stored, self.configured_apart(stored)).await;
            }
            let location = self.locate_among(&record, &self.run.base.records);
            // Today's credentials cannot say which account the stored ones were for.
            if self.instance(provider).record.inputs != record.inputs {
                return self.complete(location, &record, self.configured_apart(&record)).await;
            }
            self.complete(location, &record, self.configured(provider)).await
        };
        once.get_or_init(locate).await.clone()
    }

    /// If the config names no account but all of the provider's objects are in one, that is its account.
    pub fn locate_among(&self, provider: &Record, records: &[Arc<Record>]) -> Location {
        let mut location = self.run.host.locate(provider);
        if location.account.is_none() {
            let served = records.iter().filter(|record| is_served_by(record, provider));
            let mut accounts =
                BTreeSet::from_iter(served.filter_map(|record| self.run.host.identify(record).account));
            location.account = accounts.pop_first().filter(|_| accounts.is_empty());
        }
        location
    }

    /// A cloud that does not answer leaves the location as it is. Old credentials may well have expired.
    async fn complete(
        &self,
        mut location: Location,
        provider: &Record,
        driver: impl Future<Output = RunResult<Driver>>,
    ) -> RunResult<Location> {
        if location.account.is_some() && location.region.is_some() {
            return Ok(location);
        }
        let asking = async {
            let Driver::Plugin(plugin) = driver.await? else { return Ok(Location::default()) };
            self.run.ask(provider.type_token.as_str(), plugin.locate_account()).await
        };
        match asking.await {
            Ok(found) => {
                location.account = location.account.or(found.account);
                location.region = location.region.or(found.region);
            }
            Err(Fault::Error(error)) => tracing::info!(%error, "going on without the provider's account"),
            Err(fault) => return Err(fault),
        }
        Ok(location)
    }

    /// Credentials from variables and files can switch to another account with no change to the config. The
    /// provider would then find none of its objects, or other objects with the same names.
    pub async fn check_account(&self, provider: Option<RecordId>) -> RunResult {
        let Some(provider) = provider else { return Ok(()) };
        let once = lock(&self.accounts.checks).entry(provider).or_default().clone();
        let check = || async {
            let record = self.run.record(provider);
            let location = self.run.host.locate(&record);
            if location.service.is_none() || location.account.is_some() {
                return Ok(());
            }
            let stored = self.stored_as(provider).into_iter();
            let mut accounts =
                stored.filter_map(|stored| self.locate_among(stored, &self.run.base.records).account);
            let Some(expected) = accounts.next() else { return Ok(()) };
            let found = self.complete(location, &record, self.configured(provider)).await?.account;
            let Some(found) = found.filter(|found| *found != expected) else { return Ok(()) };
            let message = format!(
                "the provider `{}` is signed in to the account {found}, but its resources are in {expected}",
                record.urn.name()
            );
            let hint = format!(
                "sign in to {expected}; if {found} does manage them, name it in the provider's `allowedAccountIds`"
            );
            Err(Error::new(message).hint(hint).into())
        };
        once.get_or_init(check).await.clone()
    }

    /// The provider's stored record. If that has no objects yet, as for a new version, those that point where it does.
    pub(super) fn stored_as(&self, provider: RecordId) -> Vec<&Arc<Record>> {
        let (stored, new) = (&self.run.base.records, self.run.record(provider));
        let place = |record: &Record| {
            let Location { service, credentials, account, .. } = self.run.host.locate(record);
            service.map(|service| (service, credentials, account))
        };
        let mappings = |record: &Record| plugin_choice::load(record).ok().map(|spec| spec.env_var_mappings);
        let points_alike = |old: &&Arc<Record>| {
            old.type_token == new.type_token
                && mappings(old) == mappings(&new)
                && (same_settings(&old.inputs, &new.inputs)
                    || place(old).is_some() && place(old) == place(&new))
        };
        match stored.get(provider.0).filter(|own| stored.iter().any(|record| is_served_by(record, own))) {
            Some(own) => vec![own],
            None => stored.iter().filter(points_alike).collect(),
        }
    }

    fn may_differ_in_account(&self, old: &Record, new: &Record) -> bool {
        let (old, new) = (self.run.host.locate(old), self.run.host.locate(new));
        old.service.is_some() && (old.credentials, old.account) != (new.credentials, new.account)
    }

    pub(super) async fn are_in_other_accounts(&self, old: RecordId, new: RecordId) -> RunResult<bool> {
        if !self.may_differ_in_account(&self.run.record(old), &self.run.record(new)) {
            return Ok(false);
        }
        let accounts = self.locate(old).await?.account.zip(self.locate(new).await?.account);
        Ok(accounts.is_some_and(|(old, new)| old != new))
    }

    /// Whether the object of another stack's record is known to be where the provider `ours` does not look.
    pub async fn is_elsewhere(
        &self,
        ours: RecordId,
        (provider, stack): (&Record, &Snapshot),
        record: &Record,
    ) -> RunResult<bool> {
        if self.cannot_reach(ours, provider, record).await? {
            return Ok(true);
        }
        let Some(theirs) = self.locate_among(provider, &stack.records).account else { return Ok(false) };
        Ok(self.locate(ours).await?.account.is_some_and(|ours| ours != theirs))
    }

    /// An update in place would leave the provider's objects behind in the old account, with no way to reach them.
    pub async fn refuse_change_of_account(&self, prior: &Prior, wanted: &Record) -> RunResult {
        let old = &prior.record;
        let pending = self.run.base.pending.iter().map(|operation| &operation.record);
        let mut records = self.run.base.records.iter().chain(pending);
        if !self.may_differ_in_account(old, wanted) || !records.any(|record| is_served_by(record, old)) {
            return Ok(());
        }
        let Some(before) = self.locate(prior.id).await?.account else { return Ok(()) };
        let after =
            self.complete(self.run.host.locate(wanted), wanted, self.configured_apart(wanted)).await?;
        let Some(after) = after.account.filter(|after| *after != before) else { return Ok(()) };
        let (name, urn) = (wanted.urn.name(), old.urn.quoted());
        let message = format!(
            "the provider `{name}` would point at the account {after}, but its resources are in {before}"
        );
        let hint = format!(
            "undo the change, or make them all anew there and delete the old ones with --replace {urn}"
        );
        Err(Error::new(message).hint(hint).into())
    }
}

pub(super) fn is_served_by(record: &Record, provider: &Record) -> bool {
    let has_provider = record.provider.as_ref().is_some_and(|used| Some(&used.id) == provider.id.as_ref());
    has_provider && holds_object(record) && !record.external
}
