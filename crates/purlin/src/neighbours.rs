//! The other stacks in the backend, as stack references and environments see them.

use std::sync::Arc;

use purlin_config::StoredKey;
use purlin_core::json::{self, Cipher};
use purlin_core::{Properties, Result, Snapshot, StackRef, Value};
use purlin_environments::{Catalog, Environments, StackConsumer, Surroundings};
use purlin_keys::recipients;
use purlin_providers::Stacks;
use purlin_state::{Backend, Part, part_of};

use crate::context::Context;
use crate::foresight::Foresight;
use crate::keyring::{self, Keyring};
use crate::upstream::Readings;

#[derive(Clone)]
pub struct Neighbours {
    backend: Backend,
    keyring: Arc<Keyring>,
    /// What a bare stack name is taken to be in.
    project: Option<String>,
    foresight: Option<Arc<Foresight>>,
    readings: Arc<Readings>,
    /// Go's SDK takes a missing output for unknown in a preview, and an unknown one for nil.
    pub omits_unknowns: bool,
    /// For a shared stack. A program refers to its namesake in another project, which may share nothing.
    pub shared_name: Option<String>,
}

impl Context {
    pub fn neighbours(&self, project: Option<&str>) -> Result<Neighbours> {
        Ok(Neighbours {
            backend: self.backend()?,
            keyring: self.keyring.clone(),
            project: project.map(str::to_owned),
            foresight: self.foresight.clone(),
            readings: self.readings.clone(),
            omits_unknowns: false,
            shared_name: None,
        })
    }

    pub fn environments(&self) -> Result<Environments> {
        Ok(Environments {
            catalog: Catalog::new(self.backend()?.store().clone()),
            surroundings: Box::new(self.neighbours(None)?),
            variables: self.environment.for_clouds(),
            user: self.author(),
        })
    }
}

impl Neighbours {
    fn foreseen(&self, stack: &StackRef) -> Option<Snapshot> {
        Some(self.foresight.as_ref()?.of(stack)?.after.clone())
    }
}

impl Stacks for Neighbours {
    fn read(&self, name: &str) -> Result<Snapshot> {
        let stack = StackRef::parse(name, self.project.as_deref())?;
        if let Some(mut snapshot) = self.foreseen(&stack) {
            for root in
                snapshot.records.iter_mut().filter(|record| self.omits_unknowns && record.urn.is_root())
            {
                Arc::make_mut(root).outputs.retain(|_, value| !value.contains_unknown());
            }
            return Ok(snapshot);
        }
        if self.shared_name.as_ref() == Some(&stack.name) && self.backend.find(&stack)?.is_none() {
            return Ok(Snapshot::default());
        }
        let mut state = self.backend.get(&stack)?.load()?;
        let cipher = match keyring::key_of(&state).filter(|_| state.has_secrets()) {
            // An outage must not look to the program as if the outputs were gone.
            Some(key) if key.url().is_some_and(|url| recipients::listed_in(url).is_none()) => {
                Some(self.keyring.open(&key, &stack.label()).map_err(|error| error.context(name))?)
            }
            key => key.and_then(|key| self.keyring.open_quietly(&key)),
        };
        cipher.map(|cipher| state.unseal(cipher.as_ref())).transpose()?;
        self.readings.note(&stack, Part::Outputs, || part_of(&state.snapshot, Part::Outputs));
        Ok(state.snapshot)
    }
}

impl Surroundings for Neighbours {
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
        if let Some(snapshot) = self.foreseen(stack) {
            return Ok(part_of(&snapshot, Part::Outputs));
        }
        let state = self.backend.get(stack)?.load()?;
        let mut outputs = part_of(&state.snapshot, Part::Outputs);
        if outputs.values().any(Value::contains_secret) {
            let cipher = self.keyring.open_state(stack, &state).map_err(|error| error.context(stack))?;
            outputs.values_mut().try_for_each(|value| json::unseal(value, cipher.as_ref()))?;
        }
        self.readings.note(stack, Part::Outputs, || outputs.clone());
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
