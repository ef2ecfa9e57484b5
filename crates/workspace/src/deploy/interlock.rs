//! Keeps a stack from taking a shared object while the shared stack deletes it.
//!
//! The two hold no lock in common. Each writes its intent to its own journal, which every reader of a state sees,
//! and only then looks at the other. So at least one of them sees the other, and stops before its next change.
//! A kill leaves nothing but the journal: a borrowed record or a pending delete, which the next update settles.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_core::journal::{Effect, Entry, Journal};
use purlin_core::record::Activity;
use purlin_core::{
    Context, Error, ErrorClass, Events, Record, Result, Snapshot, StackRef, TypeToken, err, listed, lock,
};
use purlin_engine::Outcome;
use purlin_planner::sharing::Sharing;
use purlin_state::{Backend, Stack};

use crate::runtime::blocking;

/// A journal whose flush fails if another stack has got in the way of an intent.
pub struct Interlock {
    journal: Arc<dyn Journal>,
    may_own_shared: bool,
    /// The objects that the stack had before this run, and that the shared stack therefore knows it to use.
    held: HashSet<Key>,
    intents: Mutex<Vec<Arc<Record>>>,
    /// How many of the intents have been checked. One refusal stands for the rest of the run.
    checked: tokio::sync::Mutex<Result<usize>>,
    siblings: Arc<Mutex<Siblings>>,
}

type Key = (TypeToken, Option<String>);

/// The project's other stacks. A state is loaded again only if it has changed.
struct Siblings {
    backend: Backend,
    stack: StackRef,
    /// The shared stack, unless this is it.
    owner: Option<String>,
    /// The objects that the engine knew each stack to have, and has taken into account.
    known: HashMap<String, HashSet<Key>>,
    views: HashMap<String, View>,
}

#[derive(Default)]
struct View {
    revision: Option<String>,
    /// The objects that it manages, and has not begun to delete.
    standing: HashSet<Key>,
    borrowed: HashSet<Key>,
}

impl Interlock {
    /// `None` for a stack that has no part in sharing.
    pub fn around(
        journal: &Arc<dyn Journal>,
        backend: Backend,
        (stack, base): (&StackRef, &Snapshot),
        sharing: &Sharing,
        may_own_shared: bool,
    ) -> Option<Arc<Self>> {
        let owner = sharing.owner.as_ref().map(|owner| owner.name.clone());
        if owner.is_none() && !may_own_shared {
            return None;
        }
        let known =
            sharing.peers.iter().map(|peer| (peer.name.clone(), objects_of(&peer.snapshot))).collect();
        let siblings = Siblings { backend, stack: stack.clone(), owner, known, views: HashMap::new() };
        Some(Arc::new(Self {
            journal: journal.clone(),
            may_own_shared,
            held: objects_of(base),
            intents: Mutex::default(),
            checked: Ok(0).into(),
            siblings: Arc::new(Mutex::new(siblings)),
        }))
    }

    /// Checks the intents that no change has followed, and fails a run that has gone well otherwise.
    pub async fn conclude(&self, outcome: &mut Outcome, events: &Events) {
        let checked = self.checked.lock().await.clone().ok();
        let is_settled = checked == Some(lock(&self.intents).len());
        if outcome.failure.is_none()
            && !is_settled
            && let Err(error) = self.flush().await
        {
            outcome.failure = Some(ErrorClass::General);
            events.error(error);
        }
    }

    fn intent_in<'e>(&self, effect: &'e Effect) -> Option<&'e Arc<Record>> {
        match effect {
            Effect::Begin(operation) if self.may_own_shared && operation.activity == Activity::Deleting => {
                Some(&operation.record)
            }
            Effect::Add(record) | Effect::Put(_, record) | Effect::Revise(_, record)
                if record.is_shared_reference() && !self.held.contains(&key_of(record)) =>
            {
                Some(record)
            }
            _ => None,
        }
    }
}

#[async_trait]
impl Journal for Interlock {
    fn append(&self, entry: Entry) {
        let mut intents = lock(&self.intents);
        intents.extend(entry.iter().filter_map(|effect| self.intent_in(effect)).cloned());
        self.journal.append(entry);
    }

    async fn flush(&self) -> Result<()> {
        let durable = lock(&self.intents).len();
        self.journal.flush().await?;
        let mut checked = self.checked.lock().await;
        let done = checked.clone()?;
        if done < durable {
            let (siblings, intents) = (self.siblings.clone(), lock(&self.intents)[done..durable].to_vec());
            *checked = blocking(move || lock(&siblings).check(&intents)).await.map(|()| durable);
        }
        checked.clone().map(drop)
    }
}

impl Siblings {
    fn check(&mut self, intents: &[Arc<Record>]) -> Result<()> {
        let only_borrows = intents.iter().all(|record| record.is_shared_reference());
        self.look(only_borrows).context("cannot check the stacks that share resources")?;
        let check = |record: &Record| {
            if record.is_shared_reference() {
                self.check_shared_use(record)
            } else {
                self.check_delete(record)
            }
        };
        Error::gather(intents.iter().filter_map(|record| check(record).err()))
    }

    fn look(&mut self, only_at_owner: bool) -> Result<()> {
        let is_wanted = |other: &Stack| {
            other.name != self.stack && (!only_at_owner || self.owner.as_ref() == Some(&other.name.name))
        };
        let mut views = HashMap::new();
        for (stack, revision) in self.backend.revisions(Some(&self.stack.project), is_wanted)? {
            let view = match self.views.remove(&stack.name.name) {
                Some(view) if revision.is_some() && view.revision == revision => view,
                _ => match stack.load() {
                    Err(error) if error.class == ErrorClass::NoSuchStack => View::default(),
                    state => View::of(&state?.snapshot, revision),
                },
            };
            views.insert(stack.name.name, view);
        }
        self.views = views;
        Ok(())
    }

    fn check_shared_use(&self, record: &Record) -> Result<()> {
        let Some(owner) = &self.owner else { return Ok(()) };
        if self.views.get(owner).is_some_and(|view| view.standing.contains(&key_of(record))) {
            return Ok(());
        }
        let name = record.urn.name();
        Err(err!("the stack {owner} has begun to delete the shared resource `{name}` meanwhile")
            .hint("run this again when that stack is done")
            .about(&record.urn))
    }

    fn check_delete(&self, record: &Record) -> Result<()> {
        let key = key_of(record);
        let is_new_user = |(name, view): &(&String, &View)| {
            view.borrowed.contains(&key) && !self.known.get(*name).is_some_and(|known| known.contains(&key))
        };
        let mut users = Vec::from_iter(self.views.iter().filter(is_new_user).map(|(name, _)| name));
        if users.is_empty() {
            return Ok(());
        }
        users.sort();
        let (name, users) = (record.urn.name(), listed(&users));
        Err(err!("the shared resource `{name}` is not deleted, since {users} took it meanwhile")
            .hint("first update or destroy each such stack, and then run this again")
            .about(&record.urn))
    }
}

impl View {
    fn of(snapshot: &Snapshot, revision: Option<String>) -> Self {
        let mut view = Self { revision, ..Self::default() };
        for record in snapshot.records.iter().filter(|record| record.has_object()) {
            if record.is_shared_reference() {
                view.borrowed.insert(key_of(record));
            } else if !record.external && !record.pending_replacement {
                view.standing.insert(key_of(record));
            }
        }
        for operation in snapshot.pending.iter().filter(|pending| pending.activity == Activity::Deleting) {
            view.standing.remove(&key_of(&operation.record));
        }
        view
    }
}

fn key_of(record: &Record) -> Key {
    (record.type_token.clone(), record.stored_id())
}

fn objects_of(snapshot: &Snapshot) -> HashSet<Key> {
    snapshot.records.iter().filter(|record| record.has_object()).map(|record| key_of(record)).collect()
}
