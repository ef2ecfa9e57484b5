//! Notices that a provider has come to point at another cluster, as after `kubectl config use-context`.
//!
//! A delete would there take an object of the same name, or find none and so forget the real one.

use std::sync::Arc;

use purlin_core::journal::RecordId;
use purlin_core::provider::Lookup;
use purlin_core::{Record, err, lock};

use super::Providers;
use super::accounts::is_served_by;
use crate::driver::Driver;
use crate::state::RunResult;

impl Providers {
    /// Before a provider's first change.
    pub async fn check_place(&self, provider: Option<RecordId>) -> RunResult {
        self.check_account(provider).await?;
        let Some(provider) = provider else { return Ok(()) };
        let once = lock(&self.accounts.cluster_checks).entry(provider).or_default().clone();
        once.get_or_init(|| self.check_cluster(provider)).await.clone()
    }

    /// One object with its own serial proves the cluster, so this usually takes one read.
    async fn check_cluster(&self, provider: RecordId) -> RunResult {
        let record = self.run.record(provider);
        if !self.run.host.locate(&record).is_ambient {
            return Ok(());
        }
        let Driver::Plugin(plugin) = self.configured(provider).await? else { return Ok(()) };
        let (mut missing, mut namesake) = (0, None);
        for object in self.stored_objects_of(provider) {
            let Some(serial) = self.run.host.identify(&object).serial else { continue };
            let read = self.run.try_ask(object.type_token.as_str(), plugin.read(Lookup::of(&object))).await?;
            // One that cannot be read says nothing.
            let Some(found) = read else { continue };
            let Some(found) = found else {
                missing += 1;
                continue;
            };
            let found = Record { outputs: found.outputs, ..Record::clone(&object) };
            if self.run.host.identify(&found).serial.is_none_or(|theirs| theirs == serial) {
                return Ok(());
            }
            namesake.get_or_insert(object);
        }
        let finding = match namesake {
            Some(object) => format!("its `{}` is another object than the stack's", object.urn.name()),
            None if missing > 0 => "it finds none of the stack's objects".into(),
            None => return Ok(()),
        };
        let hint = "switch to the stack's context; if this is its cluster and the objects were deleted or made anew, run `purlin refresh`";
        Err(err!("the provider `{}` may point at another cluster: {finding}", record.urn.name())
            .hint(hint)
            .into())
    }

    fn stored_objects_of(&self, provider: RecordId) -> Vec<Arc<Record>> {
        let providers = self.stored_as(provider);
        let ledger = &self.run.state().ledger;
        let stored = self.run.base.records.iter().enumerate();
        stored
            .filter(|(_, record)| providers.iter().any(|provider| is_served_by(record, provider)))
            .filter(|(place, _)| !ledger.is_removed(RecordId(*place)))
            .map(|(place, _)| ledger.record(RecordId(place)).clone())
            .collect()
    }
}
