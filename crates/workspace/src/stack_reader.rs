//! The other stacks in the backend, as stack references and environments see them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use purlin_config::StoredKey;
use purlin_core::json::{self, Cipher};
use purlin_core::{Context, Error, ErrorClass, Properties, Record, Result, Snapshot, StackRef, Value};
use purlin_environments::{Catalog, EnvironmentHost, Environments, StackConsumer};
use purlin_keys::recipients;
use purlin_providers::{Referenced, Stacks};
use purlin_state::{Backend, Part, part_of, referenced_stack};

use crate::keyring::{self, Keyring};
use crate::upstream::Upstream;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct StackReader {
    backend: Backend,
    keyring: Arc<Keyring>,
    /// What a bare stack name is taken to be in.
    project: Option<String>,
    upstream: Upstream,
    /// The stack references in the state of the stack that is being deployed.
    references: HashMap<StackRef, Arc<Record>>,
    /// Go's SDK takes a missing output for unknown in a preview, and an unknown one for nil.
    pub omits_unknowns: bool,
    /// For a shared stack. A program refers to its namesake in another project, which may share nothing.
    pub shared_name: Option<String>,
    /// With this, an environment takes secret outputs that do not open for unknown, and the reason is put here.
    pub unopened: Option<Arc<OnceLock<Error>>>,
}

impl Workspace {
    pub fn stack_reader(&self, upstream: &Upstream, project: Option<&str>) -> Result<StackReader> {
        Ok(StackReader {
            backend: self.backend()?,
            keyring: self.keyring.clone(),
            project: project.map(str::to_owned),
            upstream: upstream.clone(),
            references: HashMap::new(),
            omits_unknowns: false,
            shared_name: None,
            unopened: None,
        })
    }

    pub(crate) fn catalog(&self) -> Result<Catalog> {
        Ok(Catalog::new(self.backend()?.store().clone()))
    }

    pub fn environments(&self) -> Result<Environments> {
        self.environments_reading(&Upstream::default())
    }

    pub fn environments_reading(&self, upstream: &Upstream) -> Result<Environments> {
        Ok(Environments {
            catalog: self.catalog()?,
            surroundings: Box::new(self.stack_reader(upstream, None)?),
            variables: self.variables.clone(),
            user: self.author(),
        })
    }
}

impl StackReader {
    pub fn remember(&mut self, snapshot: &Snapshot) {
        let project = self.project.as_deref().unwrap_or_default();
        let reference = |record: &Arc<Record>| Some((referenced_stack(record, project)?, record.clone()));
        self.references = snapshot.records.iter().filter_map(reference).collect();
    }

    fn previewed(&self, stack: &StackRef) -> Option<Snapshot> {
        Some(self.upstream.preview_of(stack)?.after.clone())
    }
}

impl Stacks for StackReader {
    fn read(&self, name: &str) -> Result<Referenced> {
        let stack = StackRef::parse(name, self.project.as_deref())?;
        if let Some(mut snapshot) = self.previewed(&stack) {
            let roots = snapshot.records.iter_mut().filter(|record| record.urn.is_root());
            for root in roots.filter(|_| self.omits_unknowns) {
                Arc::make_mut(root).outputs.retain(|_, value| !value.contains_unknown());
            }
            return Ok(Referenced { snapshot, refusal: None });
        }
        let mut state = if self.shared_name.as_ref() == Some(&stack.name) {
            // A listing would not tell a stack that is missing from one that the user may not read.
            match self.backend.at(stack.clone()).load() {
                Err(error) if error.class == ErrorClass::NoSuchStack => return Ok(Referenced::default()),
                state => state?,
            }
        } else {
            self.backend.get(&stack)?.load()?
        };
        let (cipher, refusal) = match keyring::key_of(&state).filter(|_| state.has_secrets()) {
            Some(key) if key.url().is_some_and(|url| recipients::listed_in(url).is_none()) => {
                let opened = self.keyring.open(&key, &stack.label());
                (opened.clone().ok(), opened.err())
            }
            key => (key.and_then(|key| self.keyring.open_quietly(&key)), None),
        };
        cipher.map(|cipher| state.unseal(cipher.as_ref())).transpose()?;
        self.upstream.readings.note(&stack, Part::Outputs, || part_of(&state.snapshot, Part::Outputs));
        Ok(Referenced { snapshot: state.snapshot, refusal })
    }

    fn last_read(&self, name: &str, output: &str) -> Option<Value> {
        let reference = self.references.get(&StackRef::parse(name, self.project.as_deref()).ok()?)?;
        Some(reference.outputs.get("outputs")?.as_object()?.get(output)?.clone().secret_if(true))
    }
}

impl EnvironmentHost for StackReader {
    fn create_key(&self) -> Result<StoredKey> {
        self.keyring.create_for(&self.backend, None)
    }

    fn open_key(&self, key: &StoredKey) -> Result<Arc<dyn Cipher>> {
        self.keyring.open(key, &"the environment")
    }

    fn open_key_quietly(&self, key: &StoredKey) -> Option<Arc<dyn Cipher>> {
        self.keyring.open_quietly(key)
    }

    fn stack_outputs(&self, stack: &StackRef) -> Result<Properties> {
        if let Some(snapshot) = self.previewed(stack) {
            return Ok(part_of(&snapshot, Part::Outputs));
        }
        let state = self.backend.get(stack)?.load()?;
        let mut outputs = part_of(&state.snapshot, Part::Outputs);
        if outputs.values().any(Value::contains_secret) {
            let opened = self.keyring.open_state(stack, &state).context(stack);
            if let (Err(error), Some(unopened)) = (&opened, &self.unopened)
                && error.class != ErrorClass::Cancelled
            {
                _ = unopened.set(error.clone());
                self.upstream.readings.note(stack, Part::Outputs, || outputs.clone());
                for value in outputs.values_mut().filter(|value| value.contains_sealed()) {
                    *value = Value::unknown().secret_if(true);
                }
                return Ok(outputs);
            }
            let cipher = opened?;
            outputs.values_mut().try_for_each(|value| json::unseal(value, cipher.as_ref()))?;
        }
        self.upstream.readings.note(stack, Part::Outputs, || outputs.clone());
        Ok(outputs)
    }

    fn stack_exists(&self, stack: &StackRef) -> Result<bool> {
        Ok(self.backend.find(stack)?.is_some())
    }

    fn stack_consumers(&self) -> Result<Vec<StackConsumer>> {
        let standing = self.backend.all_uses(None)?.into_iter().filter(|(_, uses)| !uses.destroyed);
        let consumers = standing.filter_map(|(stack, uses)| {
            Some(StackConsumer { stack, definition: uses.environment?, settings: uses.settings })
        });
        Ok(consumers.collect())
    }
}
