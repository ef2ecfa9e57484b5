//! What an update reads of other stacks, kept as digests so that a later change shows.

pub(crate) mod previews;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use purlin_core::json::{Cipher, Secrets, encode_properties};
use purlin_core::{Properties, Record, Snapshot, StackRef, Value, lock};
use purlin_state::{Part, UsedStack, referenced_stack};
use sha2::{Digest, Sha256};

use self::previews::{PreviewedStack, UpstreamPreviews};

#[derive(Default)]
pub struct Readings(Mutex<BTreeMap<(StackRef, Part), Properties>>);

impl Readings {
    /// The first reading counts. If the stack changes meanwhile, this one is then rightly stale.
    pub fn note(&self, stack: &StackRef, part: Part, values: impl FnOnce() -> Properties) {
        lock(&self.0).entry((stack.clone(), part)).or_insert_with(values);
    }

    /// The stacks whose outputs have been read.
    pub fn links(&self) -> Vec<UsedStack> {
        let readings = lock(&self.0);
        let read = readings.keys().filter(|(_, part)| *part == Part::Outputs);
        read.map(|(stack, part)| link_to(stack, *part)).collect()
    }

    /// `cipher` is the reading stack's.
    pub fn digests(&self, cipher: &dyn Cipher) -> Vec<UsedStack> {
        let describe = |((stack, part), values): (&(StackRef, Part), &Properties)| {
            let has = |test: fn(&Value) -> bool| values.values().any(test);
            let has_secrets = has(Value::contains_secret) && !has(Value::contains_sealed);
            let secret_digest =
                if has_secrets { cipher.encrypt(&digest(values, Secrets::Shown)).ok() } else { None };
            UsedStack {
                digest: Some(digest(values, Secrets::Masked)),
                secret_digest,
                ..link_to(stack, *part)
            }
        };
        lock(&self.0).iter().map(describe).collect()
    }
}

fn link_to(stack: &StackRef, part: Part) -> UsedStack {
    UsedStack { stack: stack.to_string(), part, digest: None, secret_digest: None }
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
        Some(UsedStack { digest, ..link_to(&stack, Part::Outputs) })
    };
    snapshot.records.iter().filter_map(|record| describe(record)).collect()
}

/// How a deployment sees the stacks that it reads. By default, as the backend has them.
#[derive(Clone, Default)]
pub struct Upstream {
    /// Present in the previews of a run over many stacks.
    pub previews: Option<Arc<UpstreamPreviews>>,
    pub readings: Arc<Readings>,
}

impl Upstream {
    pub fn preview_of(&self, stack: &StackRef) -> Option<Arc<PreviewedStack>> {
        self.previews.as_ref()?.of(stack)
    }
}
