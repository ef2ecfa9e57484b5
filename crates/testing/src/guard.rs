//! Keeps a throwaway stack from coming to own, and so from destroying, an object that is not its own.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::policy::{Finding, Pack, Policy, Subject};
use purlin_core::step::Op;
use purlin_core::{Error, Record, Result, Snapshot, TypeToken};
use purlin_planner::identity::{Place, compare_settings, ends_in_name, is_word_in};

/// In these packages, such inputs say where on this machine an object is.
const LOCAL_PACKAGES: [&str; 2] = ["purlin", "local"];
const PATHS: [&str; 2] = ["path", "filename"];

#[derive(Default)]
pub struct Guard {
    pack: Pack,
    taken: HashMap<TypeToken, Vec<Taken>>,
}

/// Another stack's object.
struct Taken {
    record: Arc<Record>,
    provider: Option<Arc<Record>>,
    /// The inputs that its name is made of.
    keys: Vec<String>,
}

impl Guard {
    pub fn protect(&mut self, other: &Snapshot) {
        let providers: HashMap<_, _> = other
            .records
            .iter()
            .filter(|own| own.type_token.is_provider())
            .map(|own| (&own.urn, own))
            .collect();
        for record in other.records.iter().filter(|record| record.has_object()) {
            let (id, is_local) =
                (record.id_or_empty(), LOCAL_PACKAGES.contains(&record.type_token.package()));
            let texts = || record.inputs.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
            let is_path = |key: &String| is_local && PATHS.contains(&key.as_str());
            if texts().any(|(key, text)| ends_in_name(id, text) || is_path(key)) {
                let keys = texts()
                    .filter(|(key, text)| is_word_in(id, text) || is_path(key))
                    .map(|(key, _)| key.clone())
                    .collect();
                let provider =
                    record.provider.as_ref().and_then(|own| providers.get(&own.urn).copied().cloned());
                self.taken.entry(record.type_token.clone()).or_default().push(Taken {
                    record: record.clone(),
                    provider,
                    keys,
                });
            }
        }
    }
}

#[async_trait]
impl Policy for Guard {
    fn pack(&self) -> &Pack {
        &self.pack
    }

    async fn judge_resource(&self, Subject { step, provider, .. }: &Subject) -> Result<Vec<Finding>> {
        let (record, name) = (&step.record, step.urn().name());
        if record.import_id.is_some() && matches!(step.op, Op::Import | Op::ImportReplacement) {
            return Err(Error::new(format!(
                "`{name}` would import an object, which the test would then destroy"
            ))
            .hint("take the option `import` off once the real stack has the object, or test with --mock")
            .about(step.urn()));
        }
        let is_it = |taken: &&Taken| {
            let is_elsewhere = provider
                .as_ref()
                .zip(taken.provider.as_ref())
                .is_some_and(|(a, b)| compare_settings(&a.inputs, &b.inputs) == Place::Other);
            !is_elsewhere
                && taken.keys.iter().all(|key| {
                    record
                        .inputs
                        .get(key)
                        .is_some_and(|own| own.as_str() == taken.record.inputs[key].as_str())
                })
        };
        let candidates = self
            .taken
            .get(&record.type_token)
            .filter(|_| matches!(step.op, Op::Create | Op::Replace | Op::Update) && !record.external);
        match candidates.into_iter().flatten().find(is_it) {
            Some(Taken { record: other, keys, .. }) => Err(Error::new(format!(
                "`{name}` has the same `{}` as `{}` in the stack {}, so the test could overwrite and destroy that",
                keys.join("` and `"),
                other.urn.name(),
                other.urn.stack()
            ))
            .hint("leave the name to be generated, or put the stack's name in it")
            .about(step.urn())),
            None => Ok(Vec::new()),
        }
    }
}
