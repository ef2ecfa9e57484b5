//! What a stack takes from outside its own state, so that others can tell whom a change affects.

use std::collections::BTreeSet;

use purlin_core::json::{Cipher, Secrets, encode_properties};
use purlin_core::{Properties, Record, Result, Snapshot, StackRef, Value};
use purlin_planner::sharing::{is_managed, shared_outputs};
use purlin_store::{Blob, from_versioned, to_versioned};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Backend, Stack, State};

pub(crate) const FORMAT: u64 = 1;
pub const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
/// Marks a stack of `purlin test`. Its value is the stack whose config is used.
pub const THROWAWAY_TAG: &str = "purlin:throwaway";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Uses {
    /// The `environment` of its config file, as YAML, with no secret in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The config keys that its project requires, and that only its environments give it.
    pub settings: Vec<String>,
    /// The revisions of environments that its last successful full update used.
    pub revisions: Vec<UsedRevision>,
    /// It has been destroyed since, and so needs nothing for now.
    pub destroyed: bool,
    /// The other stacks that its updates have read, since the last whole one that succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<UsedStack>,
    /// It is or was its project's shared stack.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lends: bool,
    /// Its project's `Purlin.yaml` had `requirePlan` for it, at its last update.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requires_plan: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsedStack {
    /// `organization/PROJECT/STACK`.
    pub stack: String,
    pub part: Part,
    /// The digest of what was read, with secrets masked. `None` until an update that read it has succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The digest with the secrets included. It is encrypted, since a weak secret could be guessed from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_digest: Option<String>,
}

/// What one stack takes of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Outputs,
    SharedResources,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsedRevision {
    /// `PROJECT/NAME`, with `@VERSION` if it was pinned.
    pub id: String,
    pub revision: u64,
    /// Tells it from the same revision of an earlier environment of that name.
    pub serial: u64,
}

pub fn part_of(snapshot: &Snapshot, part: Part) -> Properties {
    let shared = snapshot.records.iter().filter(|record| record.shared && is_managed(record));
    let key = |record: &Record| format!("{} {}", record.urn, record.stored_id().unwrap_or_default());
    match part {
        Part::Outputs => snapshot.outputs().cloned().unwrap_or_default(),
        Part::SharedResources => shared.map(|record| (key(record), shared_outputs(record).into())).collect(),
    }
}

/// `project` is that of the stack that has the record. A secret name is known from the id.
pub fn referenced_stack(record: &Record, project: &str) -> Option<StackRef> {
    if record.type_token.as_str() != STACK_REFERENCE {
        return None;
    }
    let name = record.inputs.get("name").and_then(|name| name.as_str()).or(record.id.as_deref())?;
    StackRef::parse(name, Some(project)).ok()
}

pub fn digest(values: &Properties, secrets: Secrets<'_>) -> String {
    let json = serde_json::Value::Object(encode_properties(values, secrets).unwrap_or_default());
    hex::encode(Sha256::digest(json.to_string()))
}

/// For a stack that Pulumi deployed, its stack references are all that tells what it read.
pub fn from_references(snapshot: &Snapshot, project: &str) -> Vec<UsedStack> {
    let describe = |record: &Record| {
        let stack = referenced_stack(record, project)?;
        let outputs = record.outputs.get("outputs").filter(|all| !all.secret).and_then(Value::as_object);
        let digest = outputs.map(|outputs| digest(outputs, Secrets::Masked));
        Some(UsedStack { digest, ..UsedStack::link(&stack, Part::Outputs) })
    };
    snapshot.records.iter().filter_map(|record| describe(record)).collect()
}

impl UsedStack {
    pub fn link(stack: &StackRef, part: Part) -> Self {
        Self { stack: stack.to_string(), part, digest: None, secret_digest: None }
    }

    /// Without a cipher, or with a secret that is still sealed, there is no digest of the secrets.
    pub fn of(stack: &StackRef, part: Part, values: &Properties, cipher: Option<&dyn Cipher>) -> Self {
        let has = |test: fn(&Value) -> bool| values.values().any(test);
        let cipher = cipher.filter(|_| has(Value::contains_secret) && !has(Value::contains_sealed));
        let secret_digest = cipher.and_then(|cipher| cipher.encrypt(&digest(values, Secrets::Shown)).ok());
        Self { digest: Some(digest(values, Secrets::Masked)), secret_digest, ..Self::link(stack, part) }
    }
}

impl Uses {
    /// The stacks whose outputs a stack with these uses and this state reads. One without resources reads none.
    pub fn outputs_read(&self, state: &State, project: &str) -> BTreeSet<StackRef> {
        let records = &state.snapshot.records;
        let mut read =
            BTreeSet::from_iter(records.iter().filter_map(|record| referenced_stack(record, project)));
        // Pulumi leaves the uses as they were, so after its update only the references count.
        let is_outdated = self.environment.is_none() && state.written_by.is_some() && !state.is_purlins();
        if !records.is_empty() && !is_outdated {
            let upstream = self.upstream.iter().filter(|used| used.part == Part::Outputs);
            read.extend(upstream.filter_map(|used| StackRef::parse(&used.stack, None).ok()));
        }
        read
    }
}

impl Stack {
    pub fn is_throwaway(&self) -> Result<bool> {
        Ok(self.tags()?.contains_key(THROWAWAY_TAG))
    }

    pub fn uses(&self) -> Result<Uses> {
        self.read_uses(self.store.get_all(&[self.keys.uses()])?.pop().flatten())
    }

    fn read_uses(&self, blob: Option<Blob>) -> Result<Uses> {
        let read = |blob: Blob| from_versioned(&blob.bytes, FORMAT, &self.store.locate(&self.keys.uses()));
        Ok(blob.map(read).transpose()?.unwrap_or_default())
    }

    /// Writes only if something changes.
    pub fn change_uses(&self, change: impl FnOnce(&mut Uses)) -> Result<()> {
        let before = self.uses()?;
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            self.store.put(&self.keys.uses(), &to_versioned(FORMAT, &after)?)?;
        }
        Ok(())
    }
}

impl Backend {
    /// For the stacks of one project, or of all.
    pub fn all_uses(&self, project: Option<&str>) -> Result<Vec<(StackRef, Uses)>> {
        let stacks = self.list(project)?;
        let blobs = self.store().get_all(&Vec::from_iter(stacks.iter().map(|stack| stack.keys.uses())))?;
        let found = stacks.iter().zip(blobs);
        found.map(|(stack, blob)| Ok((stack.name.clone(), stack.read_uses(blob)?))).collect()
    }
}
