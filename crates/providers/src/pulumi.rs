//! The `pulumi` package, which every Pulumi engine provides: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::provider::{Check, Failure, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::value::{properties, same_properties};
use purlin_core::{Diagnostic, Error, Events, Properties, Record, Result, Snapshot, Value, err, listed};
use purlin_monitor::unopened;

use crate::builtin::replacing_for;

pub const PACKAGE: &str = "pulumi";
const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
const STASH: &str = "pulumi:index:Stash";

pub const SCHEMA: &str = r##"{"resources": {
    "pulumi:pulumi:StackReference": {
        "inputProperties": {"name": {"type": "string"}},
        "properties": {
            "name": {"type": "string"},
            "outputs": {"type": "object"},
            "secretOutputNames": {"type": "array", "items": {"type": "string"}}
        }
    },
    "pulumi:index:Stash": {
        "inputProperties": {"input": {}},
        "requiredInputs": ["input"],
        "properties": {"input": {}, "output": {}}
    }
}}"##;

/// The way to other stacks in the backend.
pub trait Stacks: Send + Sync {
    /// Blocks. Secrets that cannot be decrypted with the keys at hand stay sealed.
    fn read(&self, name: &str) -> Result<Referenced>;

    /// One of that stack's outputs, as the state of the stack that is being deployed has it.
    fn last_read(&self, name: &str, output: &str) -> Option<Value>;
}

#[derive(Default)]
pub struct Referenced {
    pub snapshot: Snapshot,
    /// What a key service said, if it did not open the key.
    pub refusal: Option<Error>,
}

pub struct PulumiPackage {
    stacks: Arc<dyn Stacks>,
    events: Events,
}

impl PulumiPackage {
    pub fn new(stacks: Arc<dyn Stacks>, events: Events) -> Self {
        Self { stacks, events }
    }

    async fn snapshot(&self, arguments: &Properties, key: &str) -> Result<(Value, Referenced)> {
        let name = arguments.get(key).cloned().unwrap_or_default();
        let text = name.as_str().ok_or_else(|| err!("`{key}` must be the name of a stack"))?.to_owned();
        let stacks = self.stacks.clone();
        let read = crate::blocking(move || stacks.read(&text)).await;
        Ok((name, read.map_err(|error| error.class(Default::default()))?))
    }

    fn warn_of_sealed(&self, stack: &str, names: &[String], refusal: Option<Error>) {
        let why = refusal.map(|error| format!(" ({error})")).unwrap_or_default();
        let message = format!(
            "these secret outputs of {stack} cannot be decrypted{why}, so whatever uses them fails: {}",
            listed(names)
        );
        self.events.say(Diagnostic::warning(message).hint(unopened::HINT));
    }

    async fn stack_outputs(&self, arguments: &Properties) -> Result<Properties> {
        if arguments.get("name").is_some_and(Value::is_unknown) {
            let keys = ["name", "outputs", "secretOutputNames"];
            return Ok(keys.map(|key| (key.to_owned(), Value::unknown())).into());
        }
        let (name, Referenced { snapshot, refusal }) = self.snapshot(arguments, "name").await?;
        let mut outputs = snapshot.outputs().cloned().unwrap_or_default();
        let secrets = outputs.iter().filter(|(_, value)| value.contains_secret());
        let secret_names: Vec<Value> = secrets.map(|(key, _)| key.as_str().into()).collect();
        let mut reference = properties([("name", name.clone()), ("secretOutputNames", secret_names.into())]);
        // The record keeps what it had of a secret that stays sealed. The program gets a placeholder for it.
        let sealed =
            Vec::from_iter(outputs.take_where(|_, value| value.contains_sealed()).map(|(key, _)| key));
        if !sealed.is_empty() {
            let stack = name.as_str().unwrap_or_default();
            self.warn_of_sealed(stack, &sealed, refusal);
            let last_read = |key: &String| Some((key.clone(), self.stacks.last_read(stack, key)?));
            outputs.extend(sealed.iter().filter_map(last_read));
            let names = Vec::from_iter(sealed.into_iter().map(Value::from));
            reference.insert(unopened::NAMES.into(), names.into());
        }
        reference.insert("outputs".into(), outputs.into());
        Ok(reference)
    }

    async fn outputs_after(&self, Proposal { prior, wanted }: Proposal<'_>) -> Result<Properties> {
        if wanted.type_token.as_str() == STACK_REFERENCE {
            return self.stack_outputs(&wanted.inputs).await;
        }
        // A stash keeps the first value that it was given.
        let input = wanted.inputs.get("input").cloned().unwrap_or_default();
        let output = prior.and_then(|prior| prior.outputs.get("output")).unwrap_or(&input).clone();
        Ok(properties([("input", input), ("output", output)]))
    }
}

#[async_trait]
impl Provider for PulumiPackage {
    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        let only = match check.urn.type_name() {
            STACK_REFERENCE => "name",
            STASH => "input",
            other => return Err(err!("the `pulumi` package has no resource type {other}")),
        };
        match check.inputs.keys().find(|key| *key != only) {
            Some(key) => Err(err!("`{key}` is not a property: there is only `{only}`").property(key)),
            None => Ok(check.inputs.clone()),
        }
    }

    async fn plan(&self, Proposal { prior, wanted }: Proposal<'_>) -> Result<Plan> {
        let renamed = wanted.type_token.as_str() == STACK_REFERENCE
            && prior.is_some_and(|prior| !same_properties(&prior.inputs, &wanted.inputs));
        Ok(Plan { diff: replacing_for(renamed.then_some("name")), token: None })
    }

    async fn predict(&self, proposal: Proposal<'_>, _: &Plan) -> Result<Object> {
        Ok(Object::new(None, self.outputs_after(proposal).await?))
    }

    async fn apply(&self, proposal: Proposal<'_>, _: &Plan, _: &Intent) -> Result<Object, Failure> {
        Ok(Object::new(Some(uuid::Uuid::new_v4().to_string()), self.outputs_after(proposal).await?))
    }

    async fn delete(&self, _: &Record, _: &Intent) -> Result<(), Failure> {
        Ok(())
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let inputs = lookup.inputs.ok_or_else(|| err!("{} cannot be imported", lookup.urn.type_name()))?;
        let outputs = match lookup.urn.type_name() {
            STACK_REFERENCE => self.stack_outputs(inputs).await?,
            _ => lookup.outputs.cloned().unwrap_or_default(),
        };
        Ok(Some(Object::new(Some(lookup.id.to_owned()), outputs)))
    }

    async fn invoke(&self, token: &str, arguments: &Properties, _: bool) -> Result<Properties> {
        match token {
            "pulumi:pulumi:readStackOutputs" => self.stack_outputs(arguments).await,
            "pulumi:pulumi:readStackResourceOutputs" => {
                let (name, Referenced { snapshot, .. }) = self.snapshot(arguments, "stackName").await?;
                // Any sealed output fails the call, since purlin cannot tell which ones the program will use.
                if snapshot.records.iter().any(|record| record.outputs.values().any(Value::contains_sealed)) {
                    let stack = name.as_str().unwrap_or_default();
                    return Err(err!("the secrets of {stack} cannot be decrypted").hint(unopened::HINT));
                }
                let mut outputs = Properties::new();
                for record in snapshot.records.iter().filter(|record| !record.condemned) {
                    let token = Value::from(record.type_token.as_str());
                    let resource = properties([("type", token), ("outputs", record.outputs.clone().into())]);
                    outputs.insert(record.urn.to_string(), resource.into());
                }
                Ok(properties([("name", name), ("outputs", outputs.into())]))
            }
            _ => Err(err!("the `pulumi` package has no function {token}")),
        }
    }
}
