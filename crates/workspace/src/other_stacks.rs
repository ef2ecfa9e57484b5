//! Who else in the backend needs what a stack is about to delete: its objects, or its outputs.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use purlin_core::identity::{Facts, ObjectKey, OtherStacks};
use purlin_core::provider::Host;
use purlin_core::{Context, Error, ErrorClass, Record, Result, Snapshot, StackRef, err, listed, lock};
use purlin_state::{Backend, Fingerprint, Index, SharedIndex, Stack};
use serde::Deserialize;

use crate::keyring::Keyring;
use crate::runtime::blocking;
use crate::workspace::Workspace;

/// For one pass or command. It reads nothing until it is asked, and nothing twice.
#[derive(Clone)]
pub struct OtherStackIndex(Arc<Inner>);

type Described = (Arc<Record>, Facts);

struct Inner {
    backend: Backend,
    shared_index: Option<Arc<SharedIndex>>,
    stack: StackRef,
    /// The stack's own state.
    base: Snapshot,
    host: Arc<dyn Host>,
    keyring: Arc<Keyring>,
    warn: Box<dyn Fn(Error) + Send + Sync>,
    /// A preview writes nothing.
    may_mend: bool,
    survey: OnceLock<Result<(Index, Unseen)>>,
    by_key: OnceLock<HashMap<ObjectKey, Vec<Described>>>,
    states: Mutex<HashMap<StackRef, Snapshot>>,
}

/// What a server says of the stacks that the user may not read.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unseen {
    readers: Vec<String>,
    managed_elsewhere: BTreeSet<String>,
}

impl OtherStackIndex {
    pub fn new(
        workspace: &Workspace,
        shared_index: Option<&Arc<SharedIndex>>,
        (stack, base): (&StackRef, &Snapshot),
        host: Arc<dyn Host>,
        warn: impl Fn(Error) + Send + Sync + 'static,
        may_mend: bool,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Inner {
            backend: workspace.backend()?,
            shared_index: shared_index.cloned(),
            stack: stack.clone(),
            base: base.clone(),
            host,
            keyring: workspace.keyring.clone(),
            warn: Box::new(warn),
            may_mend,
            survey: OnceLock::new(),
            by_key: OnceLock::new(),
            states: Mutex::default(),
        })))
    }

    /// The stacks that have resources and read this one's outputs. A test's throwaway stack does not count.
    pub fn readers(&self) -> Result<Vec<StackRef>> {
        let Inner { backend, stack, base, .. } = &*self.0;
        if !has_outputs(base) {
            return Ok(Vec::new());
        }
        let (index, unseen) = self.0.survey()?;
        let mut readers = Vec::new();
        for reader in index.reading(&backend.at(stack.clone())) {
            if !reader.is_throwaway()? {
                readers.push(reader.name.clone());
            }
        }
        for name in &unseen.readers {
            readers.push(StackRef::parse(name, None)?);
        }
        Ok(readers)
    }
}

impl Workspace {
    /// For a command that runs no deployment.
    pub fn readers_of(&self, stack: &Stack, state: &Snapshot) -> Result<Vec<StackRef>> {
        self.readers_in(None, stack, state)
    }

    pub(crate) fn readers_in(
        &self,
        index: Option<&Arc<SharedIndex>>,
        stack: &Stack,
        state: &Snapshot,
    ) -> Result<Vec<StackRef>> {
        let host = self.plugins.quiet_host(self.project()?)?;
        let ui = self.ui.clone();
        OtherStackIndex::new(self, index, (&stack.name, state), host, move |damage| ui.warn(damage), false)?
            .readers()
    }
}

pub fn has_outputs(snapshot: &Snapshot) -> bool {
    snapshot.outputs().is_some_and(|outputs| !outputs.is_empty())
}

/// Fails if there are any readers. `deed` is what the user wants to do to the stack.
pub fn refuse_if_read(stack: &StackRef, readers: &[StackRef], deed: &str) -> Result<()> {
    let Some(first) = readers.first() else { return Ok(()) };
    Err(Error::new(read_by(stack, readers)).hint(format!(
        "first destroy {}, or update it to a program that does without them; --force {deed} all the same",
        first.label()
    )))
}

pub fn read_by(stack: &StackRef, readers: &[StackRef]) -> String {
    let names = listed(&Vec::from_iter(readers.iter().map(StackRef::label)));
    let verb = if readers.len() == 1 { "reads" } else { "read" };
    format!("{names} still {verb} the outputs of {}", stack.label())
}

impl Inner {
    fn survey(&self) -> Result<&(Index, Unseen)> {
        let survey = || {
            let identify = |record: &Record| self.host.identify(record);
            let mut index = match &self.shared_index {
                Some(shared) => shared.read(&self.backend, &self.stack, &identify, self.may_mend)?,
                None => self.backend.index(&self.stack, &identify, self.may_mend)?,
            };
            for damage in index.damaged.drain(..) {
                (self.warn)(damage.context("going by what was last known of another stack"));
            }
            let path = format!("stacks/{}/unseen", self.stack.label());
            let unseen = self.backend.store().server().map(|server| server.get(&path, &[])).transpose()?;
            Ok((index, unseen.unwrap_or_default()))
        };
        self.survey.get_or_init(survey).as_ref().map_err(Error::clone)
    }

    fn records_with(&self, key: &ObjectKey) -> &[(Arc<Record>, Facts)] {
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
            for record in self.base.records.iter().filter(|record| record.has_object()) {
                let facts = self.host.identify(record);
                if let Some(key) = facts.key(record) {
                    by_key.entry(key).or_default().push((record.clone(), facts));
                }
            }
            by_key
        });
        by_key.get(key).map_or(&[], Vec::as_slice)
    }

    fn managing(&self, keys: &[ObjectKey]) -> Result<Vec<(String, Snapshot)>> {
        let (index, unseen) = self.survey()?;
        let mut wanted = Vec::new();
        for key in keys {
            let records = self.records_with(key);
            let described = records.iter().map(|(record, facts)| (&**record, facts));
            wanted.extend(Fingerprint::to_find(key, described));
            for (record, _) in records {
                if unseen.managed_elsewhere.contains(record.urn.as_str()) {
                    return Err(cannot_compare(record));
                }
            }
        }
        let mut found = Vec::new();
        for stack in index.managing(&wanted) {
            let name = stack.name.label();
            let snapshot = self
                .state_of(stack)
                .with_context(|| format!("{name} may manage an object that would be deleted"))?;
            found.push((name, snapshot));
        }
        Ok(found)
    }

    fn state_of(&self, stack: &Stack) -> Result<Snapshot> {
        if let Some(known) = lock(&self.states).get(&stack.name) {
            return Ok(known.clone());
        }
        let mut state = match stack.load() {
            Err(error) if error.class == ErrorClass::NoSuchStack => return Ok(Snapshot::default()),
            state => state?,
        };
        self.keyring.unseal_quietly(&mut state)?;
        lock(&self.states).insert(stack.name.clone(), state.snapshot.clone());
        Ok(state.snapshot)
    }
}

fn cannot_compare(record: &Record) -> Error {
    let (name, urn) = (record.urn.name(), record.urn.quoted());
    err!("`{name}` would be deleted, but a stack that you may not read has its type and id too")
        .hint(format!(
            "if it has moved there, let go of it with `purlin state delete {urn}`; someone with the role `read` on all stacks can have the two compared"
        ))
        .about(&record.urn)
}

#[async_trait]
impl OtherStacks for OtherStackIndex {
    async fn managing(&self, keys: &[ObjectKey]) -> Result<Vec<(String, Snapshot)>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let (inner, keys) = (self.0.clone(), keys.to_vec());
        blocking(move || inner.managing(&keys)).await
    }
}

impl fmt::Debug for OtherStackIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the stacks beside {}", self.0.stack)
    }
}
