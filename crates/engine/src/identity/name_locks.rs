//! Keeps a delete that goes ahead of a replacement apart from the creates that may reach the same object.
//!
//! Such a create may be an upsert. Whichever comes second waits, and then sees what the first has done.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use purlin_core::{PropertyPath, Record, lock};
use purlin_planner::identity::Described;
use purlin_planner::identity::signs::{may_collide, share_text};
use tokio_util::sync::CancellationToken;

use super::Identities;

#[derive(Default)]
pub(crate) struct NameLocks(Mutex<Holders>);

#[derive(Default)]
struct Holders {
    next: usize,
    creates: BTreeMap<usize, Create>,
    deletes: BTreeMap<usize, Delete>,
}

struct Create {
    wanted: Arc<Record>,
    /// Filled in when a delete first needs it, which in most runs is never.
    described: Option<Described>,
    /// The record of a concurrent delete that resembled this create, but too little for either to wait.
    raced_with: Option<Arc<Record>>,
    released: CancellationToken,
}

struct Delete {
    old: Described,
    /// The inputs whose change called for the replacement.
    fixed: Vec<PropertyPath>,
    released: CancellationToken,
}

pub(crate) struct NameLock<'a> {
    locks: &'a NameLocks,
    ticket: usize,
}

impl NameLocks {
    fn next_lock(&self, holders: &mut Holders) -> NameLock<'_> {
        holders.next += 1;
        NameLock { locks: self, ticket: holders.next }
    }
}

impl NameLock<'_> {
    /// For a create: a record whose delete may have taken the new object.
    pub fn raced_with(&self) -> Option<Arc<Record>> {
        lock(&self.locks.0).creates.get(&self.ticket)?.raced_with.clone()
    }
}

impl Drop for NameLock<'_> {
    fn drop(&mut self) {
        let mut holders = lock(&self.locks.0);
        let create = holders.creates.remove(&self.ticket).map(|create| create.released);
        if let Some(released) = create.or_else(|| Some(holders.deletes.remove(&self.ticket)?.released)) {
            released.cancel();
        }
    }
}

impl Identities {
    pub async fn lock_for_create(&self, wanted: &Arc<Record>) -> NameLock<'_> {
        while let Some(delete) = self.delete_in_the_way(wanted) {
            let _waiting = crate::run::waiting_for("the delete that frees its name");
            delete.cancelled().await;
        }
        let mut holders = lock(&self.name_locks.0);
        let name_lock = self.name_locks.next_lock(&mut holders);
        let described = (!holders.deletes.is_empty()).then(|| self.run.describe_record(wanted.clone()));
        let raced = described
            .as_ref()
            .and_then(|new| holders.deletes.values().find(|delete| share_text(&delete.old, new)));
        let raced_with = raced.map(|delete| delete.old.record.clone());
        let create =
            Create { wanted: wanted.clone(), described, raced_with, released: CancellationToken::new() };
        holders.creates.insert(name_lock.ticket, create);
        name_lock
    }

    /// Finds a running delete that may free this record's name. The token is cancelled when that delete ends.
    pub fn delete_in_the_way(&self, wanted: &Arc<Record>) -> Option<CancellationToken> {
        let holders = lock(&self.name_locks.0);
        holders.deletes.first_key_value()?;
        let wanted = self.run.describe_record(wanted.clone());
        let delete =
            holders.deletes.values().find(|delete| may_collide(&delete.old, &wanted, &delete.fixed))?;
        Some(delete.released.clone())
    }

    /// This cannot deadlock: it waits only for earlier holders, and those wait for no lock.
    pub async fn lock_for_delete(&self, old: Described, fixed: Vec<PropertyPath>) -> NameLock<'_> {
        let mut earlier = Vec::new();
        let name_lock = {
            let mut holders = lock(&self.name_locks.0);
            for create in holders.creates.values_mut() {
                let wanted =
                    create.described.get_or_insert_with(|| self.run.describe_record(create.wanted.clone()));
                if may_collide(&old, wanted, &fixed) {
                    earlier.push(create.released.clone());
                } else if share_text(&old, wanted) {
                    create.raced_with = Some(old.record.clone());
                }
            }
            let is_of_same_object = |delete: &&Delete| {
                delete.old.facts.family == old.facts.family
                    && old.key().is_some()
                    && delete.old.key() == old.key()
            };
            let deletes = holders.deletes.values().filter(is_of_same_object);
            earlier.extend(deletes.map(|delete| delete.released.clone()));
            let name_lock = self.name_locks.next_lock(&mut holders);
            let delete = Delete { old, fixed, released: CancellationToken::new() };
            holders.deletes.insert(name_lock.ticket, delete);
            name_lock
        };
        for holder in earlier {
            holder.cancelled().await;
        }
        name_lock
    }
}
