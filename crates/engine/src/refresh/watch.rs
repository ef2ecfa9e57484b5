//! After a delete, the resources that looked like the deleted one are read again. No run succeeds without them.

use futures_util::future::join_all;
use purlin_core::journal::{Effect, OperationId, RecordId};
use purlin_core::provider::Lookup;
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::{Error, Record, Urn, lock};

use super::Refresher;
use crate::driver::Driver;
use crate::records::mark_deleted;
use crate::state::RunResult;

pub(crate) struct Watch {
    /// A pending delete of the watched record, so that the next run reads it if this one is killed first.
    operation: OperationId,
    deleted: Urn,
}

impl Refresher {
    /// Call this before deleting `deleted`. The flush of that delete's intent makes the watch durable too.
    pub fn watch(&self, id: RecordId, deleted: &Record) -> RunResult {
        let mut state = self.run.state();
        if lock(&self.watched).get(&id).is_some_and(|watch| state.ledger.operation(watch.operation).is_some())
        {
            return Ok(());
        }
        let (record, operation) = (state.ledger.record(id).clone(), state.ledger.next_operation());
        state.pending.doubt(id, operation);
        lock(&self.watched).insert(id, Watch { operation, deleted: deleted.urn.clone() });
        let delete = PendingOperation { activity: Activity::Deleting, record };
        self.run.commit_in(&mut state, vec![Effect::Begin(delete)])
    }

    /// Reads the watched records once no step is running. It does so after a failure too, to keep the state accurate.
    pub async fn read_watched(&self) {
        let watched = std::mem::take(&mut *lock(&self.watched));
        let reads = watched.into_iter().map(|(id, watch)| self.read_again(id, watch));
        let faults =
            self.run.interrupts.abandon.run_until_cancelled(join_all(reads)).await.unwrap_or_default();
        for fault in faults.into_iter().filter_map(Result::err) {
            self.run.report(fault);
        }
    }

    async fn read_again(&self, id: RecordId, Watch { operation, deleted }: Watch) -> RunResult {
        if self.run.state().ledger.operation(operation).is_none() {
            return Ok(());
        }
        let Driver::Plugin(provider) = self.providers.stored_driver(id).await? else { return Ok(()) };
        let record = self.run.record(id);
        let (name, deleted) = (record.urn.name(), deleted.name());
        let _permit = self.run.permit(record.type_token.as_str()).await?;
        if provider.can_read(&record).await.is_ok_and(|can_read| !can_read) {
            return Ok(());
        }
        let found = provider.read(Lookup::of(&record)).await.map_err(|error| {
            let context = format!("cannot tell whether `{name}` has outlived the delete of `{deleted}`");
            error.context(context).hint("the next update reads it again").about(&record.urn)
        })?;
        if found.is_some() {
            let mut state = self.run.state();
            let entry = state.pending.lift_one(id, operation);
            return self.run.commit_in(&mut state, entry);
        }
        self.run.commit(vec![mark_deleted(id, &record)])?;
        if record.condemned {
            return Ok(());
        }
        let hint = format!(
            "`purlin up` makes it again; to prevent this, say what names a {} under `identity` in Purlin.yaml",
            record.type_token
        );
        let message = format!("`{name}` is gone: the delete of `{deleted}` took its object too");
        Err(Error::new(message).hint(hint).about(&record.urn).into())
    }
}
