//! `purlin:random:Password`. The password exists only in the state.

use async_trait::async_trait;
use purlin_core::identity::{Facts, Nature};
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Record, Result, Value, err};

use super::inputs::{flag, text};
use super::{Builtin, ResourceType, differs, replacing_for};
use crate::HostOptions;

const MAX_LENGTH: usize = 4096;
const CLASSES: [(&str, &str); 4] = [
    ("lower", "abcdefghijklmnopqrstuvwxyz"),
    ("upper", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    ("numeric", "0123456789"),
    ("special", "!#%*+-.:=?@^_~"),
];

pub struct Password;

#[async_trait]
impl ResourceType for Password {
    fn check(&self, _: &Builtin, inputs: &Properties) -> Result<()> {
        if inputs.values().any(Value::is_unknown) {
            return Ok(());
        }
        let classes = classes(inputs);
        if classes.is_empty() {
            return Err(Error::new("a password needs one of `lower`, `upper`, `numeric` and `special`"));
        }
        if !(classes.len()..=MAX_LENGTH).contains(&length(inputs)) {
            return Err(err!("`length` must be from {} to {MAX_LENGTH}", classes.len()).property("length"));
        }
        Ok(())
    }

    fn identify(&self, _: &HostOptions, record: &Record) -> Facts {
        Facts { nature: Nature::Virtual, ..Facts::unknown(record) }
    }

    fn can_read(&self, _: &Record) -> bool {
        false
    }

    fn diff(&self, _: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff> {
        let result = text(&prior.outputs, "result").unwrap_or_default();
        let fits = !inputs.values().any(Value::is_unknown) && fits(result, inputs);
        let keys = ["length", "lower", "upper", "numeric", "special", "overrideSpecial", "keepers"];
        let changed = keys.into_iter().filter(|key| differs(&prior.inputs, inputs, key));
        Ok(replacing_for(changed.filter(|key| !fits || *key == "keepers")))
    }

    fn predict(&self, Proposal { prior, wanted }: Proposal<'_>) -> Properties {
        outputs_of(&wanted.inputs, kept_result(prior).unwrap_or_else(Value::unknown))
    }

    async fn apply(&self, _: &Builtin, Proposal { prior, wanted }: Proposal<'_>) -> Result<Object, Failure> {
        let result = kept_result(prior).map_or_else(|| generate(&wanted.inputs).map(Value::from), Ok)?;
        Ok(Object::new(Some(uuid::Uuid::new_v4().to_string()), outputs_of(&wanted.inputs, result)))
    }

    async fn delete(&self, _: &Builtin, _: &Record) -> Result<(), Failure> {
        Ok(())
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        if let Some(outputs) = lookup.outputs.filter(|outputs| outputs.contains_key("result")) {
            return Ok(Some(Object::new(Some(lookup.id.into()), outputs.clone())));
        }
        // An id is written in a program or a command line, so it says only where the password is.
        let result = match lookup.id.split_once(':') {
            Some(("env", name)) => {
                let Some(value) = builtin.machine.plugins.environment.get(name) else { return Ok(None) };
                value.to_string_lossy().into_owned()
            }
            Some(("file", path)) => {
                let content = fs_err::read_to_string(builtin.roots().locate(path)?.path)?;
                content.trim_end_matches(['\r', '\n']).to_owned()
            }
            _ => return Err(Error::new("a password is imported from `env:VARIABLE` or `file:PATH`")),
        };
        let inputs = inputs_for(&result);
        let outputs = outputs_of(&inputs, result.into());
        Ok(Some(Object { inputs: Some(inputs), ..Object::new(Some(lookup.id.into()), outputs) }))
    }
}

fn kept_result(prior: Option<&Record>) -> Option<Value> {
    prior?.outputs.get("result").cloned()
}

fn outputs_of(inputs: &Properties, result: Value) -> Properties {
    let length = inputs.get("length").cloned().unwrap_or_default();
    properties([("length", length), ("result", result.secret_if(true))])
}

fn length(inputs: &Properties) -> usize {
    inputs.get("length").and_then(Value::as_number).unwrap_or_default() as usize
}

fn classes(inputs: &Properties) -> Vec<Vec<char>> {
    let chosen = CLASSES.iter().filter(|(key, _)| flag(inputs, key));
    let characters = |&(key, usual): &(&str, &str)| {
        let custom = if key == "special" { text(inputs, "overrideSpecial") } else { None };
        custom.unwrap_or(usual).chars().collect()
    };
    chosen.map(characters).filter(|class: &Vec<char>| !class.is_empty()).collect()
}

/// Whether a password has the length, some of each class, and nothing else.
fn fits(password: &str, inputs: &Properties) -> bool {
    let classes = classes(inputs);
    password.chars().count() == length(inputs)
        && password.chars().all(|c| classes.iter().any(|class| class.contains(&c)))
        && classes.iter().all(|class| password.contains(class.as_slice()))
}

/// Draws again until the password fits, so that every fitting password is equally likely.
fn generate(inputs: &Properties) -> Result<String> {
    let alphabet = classes(inputs).concat();
    loop {
        // Against 64 random bits, the bias of the remainder is far too small to matter.
        let draw = |_| getrandom::u64().map(|random| alphabet[(random % alphabet.len() as u64) as usize]);
        let drawn: Result<String, _> = (0..length(inputs)).map(draw).collect();
        let password = drawn.map_err(|error| err!("no random numbers: {error}"))?;
        if fits(&password, inputs) {
            return Ok(password);
        }
    }
}

/// The inputs that describe an imported password without telling which symbols it has.
fn inputs_for(password: &str) -> Properties {
    let mut inputs = properties([("length", (password.chars().count() as f64).into())]);
    for (key, class) in CLASSES {
        let used = |c: char| if key == "special" { !c.is_ascii_alphanumeric() } else { class.contains(c) };
        inputs.insert(key.into(), password.contains(used).into());
    }
    inputs
}
