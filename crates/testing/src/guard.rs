//! Keeps a throwaway stack from coming to own, and so from destroying, an object that is not its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::policy::{Finding, Pack, Policy, Subject};
use purlin_core::step::Op;
use purlin_core::{Error, Record, Result, Snapshot, TypeToken};
use purlin_planner::identity::{Place, compare_settings, ends_in_name, is_word_in};

/// In these packages, such inputs say where on this machine an object is.
const LOCAL_PACKAGES: [&str; 2] = ["purlin", "local"];
const PATHS: [&str; 2] = ["path", "filename"];
const COMMANDS: [&str; 3] = ["purlin:exec:Command", "command:local:Command", "command:remote:Command"];
/// What a command's deletion runs, and where.
const DELETION: [&str; 5] = ["delete", "dir", "environment", "stdin", "connection"];
/// A deletion that reads this variable is told what its own create has made.
const OWN_OUTPUT: &str = "_COMMAND_STDOUT";

#[derive(Default)]
pub struct Guard {
    pack: Pack,
    /// By type, and then by the inputs that say which object it is.
    taken: HashMap<TypeToken, BTreeMap<Vec<String>, ByTexts>>,
}

/// By what `texts_at` gives, so that a step is compared with few objects.
type ByTexts = HashMap<Vec<Option<String>>, Vec<Taken>>;

/// Another stack's object.
struct Taken {
    record: Arc<Record>,
    provider: Option<Arc<Record>>,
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
            if let Some(keys) = deleting_keys(record).or_else(|| naming_keys(record)) {
                let provider =
                    record.provider.as_ref().and_then(|own| providers.get(&own.urn).copied().cloned());
                let texts = texts_at(record, &keys);
                let alike = self.taken.entry(record.type_token.clone()).or_default().entry(keys).or_default();
                alike.entry(texts).or_default().push(Taken { record: record.clone(), provider });
            }
        }
    }
}

fn texts_at(record: &Record, keys: &[String]) -> Vec<Option<String>> {
    keys.iter().map(|key| Some(record.inputs.get(key)?.as_str()?.to_owned())).collect()
}

fn naming_keys(record: &Record) -> Option<Vec<String>> {
    let (id, is_local) = (record.id_or_empty(), LOCAL_PACKAGES.contains(&record.type_token.package()));
    let texts = || record.inputs.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
    let is_path = |key: &String| is_local && PATHS.contains(&key.as_str());
    let keys = texts().filter(|(key, text)| is_word_in(id, text) || is_path(key)).map(|(key, _)| key.clone());
    texts().any(|(key, text)| ends_in_name(id, text) || is_path(key)).then(|| keys.collect())
}

/// Two commands that delete in the same way delete the same thing.
fn deleting_keys(record: &Record) -> Option<Vec<String>> {
    let script = record.inputs.get("delete").filter(|_| COMMANDS.contains(&record.type_token.as_str()))?;
    let is_harmless = |text: &str| ["", "true", ":"].contains(&text.trim()) || text.contains(OWN_OUTPUT);
    // Another stack's secrets are sealed, and so cannot be compared.
    let is_readable = |key: &&str| record.inputs.get(*key).is_some_and(|value| !value.contains_secret());
    (!is_harmless(script.as_str()?))
        .then(|| DELETION.into_iter().filter(is_readable).map(String::from).collect())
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
        let is_it = |(keys, taken): &(&Vec<String>, &Taken)| {
            let is_elsewhere = provider
                .as_ref()
                .zip(taken.provider.as_ref())
                .is_some_and(|(a, b)| compare_settings(&a.inputs, &b.inputs) == Place::Other);
            !is_elsewhere
                && keys.iter().all(|key| {
                    record.inputs.get(key).is_some_and(|own| own.same_as(&taken.record.inputs[key]))
                })
        };
        let candidates = self
            .taken
            .get(&record.type_token)
            .filter(|_| matches!(step.op, Op::Create | Op::Replace | Op::Update) && !record.external);
        let mut alike = candidates.into_iter().flatten().flat_map(|(keys, by_texts)| {
            by_texts.get(&texts_at(record, keys)).into_iter().flatten().map(move |taken| (keys, taken))
        });
        match alike.find(is_it) {
            Some((keys, Taken { record: other, .. })) => Err(Error::new(format!(
                "`{name}` has the same `{}` as `{}` in the stack {}, so the test could overwrite and destroy that",
                keys.join("` and `"),
                other.urn.name(),
                other.urn.stack()
            ))
            .hint("put the stack's name in it, or leave a name to be generated")
            .about(step.urn())),
            None => Ok(Vec::new()),
        }
    }
}
