//! The earlier versions of a stack.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_config::Data;
use purlin_config::yaml::Document;
use purlin_core::{Diagnostic, Error, Kind, Properties, Result, Snapshot, Urn, Value};
use purlin_planner::edits;
use purlin_state::{Stack, State, Update};

use crate::exposure::Masking;
use crate::keyring::PastKeys;

/// The state as an update left it. One from before a `stack rename` gets the present name, so that it fits.
pub fn version(stack: &Stack, version: usize) -> Result<State> {
    under_present_name(stack, stack.version(version)?)
}

pub(super) fn under_present_name(stack: &Stack, mut state: State) -> Result<State> {
    let is_own = |urn: &Urn| urn.stack() == stack.name.name && urn.project() == stack.name.project;
    if !state.snapshot.records.iter().all(|record| is_own(&record.urn)) {
        state.snapshot = edits::move_to_stack(&state.snapshot, &stack.name)?;
    }
    Ok(state)
}

/// The config that an update ran with. Secrets stay encrypted.
pub fn settings(update: &Update) -> Result<BTreeMap<String, Data>> {
    let read = |json: &str| Ok(Data::from(Document::parse("history".into(), json.into())?.root.as_ref()));
    update.config.iter().map(|(key, json)| read(json.get()).map(|data| (key.clone(), data))).collect()
}

/// A state with its config, as one side of a comparison.
#[derive(Default)]
pub struct StackVersion {
    pub state: State,
    pub config: Properties,
    /// The update whose config this is.
    pub version: usize,
}

impl StackVersion {
    /// The present state, which is `None`, goes with the config of the latest update.
    pub fn read(stack: &Stack, version: Option<usize>, latest: usize, masking: &Masking) -> Result<Self> {
        let state = match version {
            Some(0) => return Ok(Self::default()),
            Some(version) => self::version(stack, version)?,
            None => stack.load()?,
        };
        let version = version.unwrap_or(latest);
        let mut update = stack.history(latest.saturating_sub(version), 1)?.pop().unwrap_or_default();
        masking.conceal(&mut update)?;
        let settings = settings(&update)?.into_iter().map(|(key, data)| (key, to_value(&data)));
        Ok(Self { state, config: settings.collect(), version })
    }

    pub fn unseal_config(&mut self, keys: &PastKeys<'_>) -> Result<()> {
        let mut failure = None;
        for setting in self.config.values_mut() {
            setting.walk_mut(&mut |value| {
                let Kind::Sealed(ciphertext) = &value.kind else { return };
                match keys.decrypt_config_value(self.version, ciphertext) {
                    Ok(text) => value.kind = Kind::String(text),
                    Err(error) => failure = Some(error),
                }
            });
        }
        failure.map_or(Ok(()), Err)
    }

    pub fn reveal(&mut self) {
        reveal(&mut self.state.snapshot);
        self.config.values_mut().for_each(reveal_value);
    }
}

pub(super) fn reveal(snapshot: &mut Snapshot) {
    snapshot.records.iter_mut().flat_map(|record| Arc::make_mut(record).values_mut()).for_each(reveal_value);
}

fn reveal_value(value: &mut Value) {
    value.walk_mut(&mut |part| part.secret = false);
}

fn to_value(data: &Data) -> Value {
    if let Some(ciphertext) = data.ciphertext() {
        return Value::from(Kind::Sealed(ciphertext.to_owned())).secret_if(true);
    }
    match data {
        Data::Null => Value::default(),
        Data::Bool(flag) => (*flag).into(),
        // As a float, a long number would lose digits, and two could pass for one.
        Data::Number(digits) => {
            let exact = digits.parse::<f64>().ok().filter(|number| number.to_string() == *digits);
            exact.map_or_else(|| digits.as_str().into(), Value::from)
        }
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => items.iter().map(to_value).collect::<Vec<_>>().into(),
        Data::Map(map) => {
            map.iter().map(|(key, item)| (key.clone(), to_value(item))).collect::<Properties>().into()
        }
    }
}

pub fn not_compared(obstacle: &Error) -> Diagnostic {
    let hint = obstacle.diagnostics.first().and_then(|diagnostic| diagnostic.hint.clone());
    Diagnostic { hint, ..Diagnostic::warning(format!("secrets are not compared: {obstacle}")) }
}
