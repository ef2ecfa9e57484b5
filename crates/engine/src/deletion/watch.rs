//! After a delete, the resources that looked like the deleted one are read again. No run succeeds without them.

use futures_util::future::join_all;
use purlin_core::journal::{Effect, OperationId, RecordId};
use purlin_core::provider::Lookup;
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::{Error, Record, Urn};

use crate::placement::emptying;
use crate::providers::Driver;
use crate::run::{Attempt, Run};

pub(crate) struct Watch {
    /// A pending delete of the watched record, so that the next run reads it if this one is killed first.
    operation: OperationId,
    deleted: Urn,
}

impl Run {
    /// Ahead of the delete of `deleted`, whose intent makes this durable too.
    pub(super) fn watch(&self, id: RecordId, deleted: &Record) -> Attempt {
        let mut books = self.books();
        if books.watched.get(&id).is_some_and(|watch| books.ledger.operation(watch.operation).is_some()) {
            return Ok(());
        }
        let (record, operation) = (books.ledger.record(id).clone(), books.ledger.next_operation());
        books.pending.doubt(id, operation);
        books.watched.insert(id, Watch { operation, deleted: deleted.urn.clone() });
        self.commit_in(
            &mut books,
            vec![Effect::Begin(PendingOperation { activity: Activity::Deleting, record })],
        )
    }

    /// Once no step is under way. It also follows a failure, so that the state says what is known.
    pub(crate) async fn read_watched(&self) {
        let watched = std::mem::take(&mut self.books().watched);
        let reads = watched.into_iter().map(|(id, watch)| self.read_again(id, watch));
        let faults = self.interrupts.abandon.run_until_cancelled(join_all(reads)).await.unwrap_or_default();
        for fault in faults.into_iter().filter_map(Result::err) {
            self.report(fault);
        }
    }

    async fn read_again(&self, id: RecordId, Watch { operation, deleted }: Watch) -> Attempt {
        if self.books().ledger.operation(operation).is_none() {
            return Ok(());
        }
        let Driver::Plugin(provider) = self.stored_driver(id).await? else { return Ok(()) };
        let record = self.record(id);
        let (name, deleted) = (record.urn.name(), deleted.name());
        let _permit = self.permit(record.type_token.as_str()).await?;
        if provider.can_read(&record).await.is_ok_and(|can_read| !can_read) {
            return Ok(());
        }
        let found = provider.read(Lookup::of(&record)).await.map_err(|error| {
            let context = format!("cannot tell whether `{name}` has outlived the delete of `{deleted}`");
            error.context(context).hint("the next update reads it again").about(&record.urn)
        })?;
        if found.is_some() {
            let mut books = self.books();
            let entry = books.pending.lift_one(id, operation);
            return self.commit_in(&mut books, entry);
        }
        self.commit(vec![emptying(id, &record)])?;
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
