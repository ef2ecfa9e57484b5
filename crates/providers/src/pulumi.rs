//! The `pulumi` package, which every Pulumi engine provides: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::provider::{
    ChangedPath, Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider,
};
use purlin_core::value::{properties, same_properties};
use purlin_core::{
    Diagnostic, Error, Events, Properties, PropertyPath, Record, Result, Snapshot, Value, err, listed,
};
use purlin_monitor::unopened;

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
        let read = tokio::task::spawn_blocking(move || stacks.read(&text))
            .await
            .map_err(|error| Error::new(error.to_string()))?;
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
            return Ok(["name", "outputs", "secretOutputNames"]
                .map(|key| (key.to_owned(), Value::unknown()))
                .into());
        }
        let (name, Referenced { snapshot, refusal }) = self.snapshot(arguments, "name").await?;
        let mut outputs = snapshot.outputs().cloned().unwrap_or_default();
        let secret_names: Vec<Value> = outputs
            .iter()
            .filter(|(_, value)| value.contains_secret())
            .map(|(key, _)| key.as_str().into())
            .collect();
        let mut reference = properties([("name", name.clone()), ("secretOutputNames", secret_names.into())]);
        // The record keeps what it had of a secret that stays sealed. The program gets a placeholder for it.
        let sealed =
            Vec::from_iter(outputs.extract_if(.., |_, value| value.contains_sealed()).map(|(key, _)| key));
        if !sealed.is_empty() {
            let stack = name.as_str().unwrap_or_default();
            self.warn_of_sealed(stack, &sealed, refusal);
            outputs.extend(
                sealed.iter().filter_map(|key| Some((key.clone(), self.stacks.last_read(stack, key)?))),
            );
            reference
                .insert(unopened::NAMES.into(), Vec::from_iter(sealed.into_iter().map(Value::from)).into());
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
        let paths =
            renamed.then(|| ChangedPath { path: PropertyPath::key("name"), forces_replacement: true });
        Ok(Plan { diff: Diff { paths: paths.into_iter().collect(), ..Diff::default() }, token: None })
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
                // Nothing could tell which of them the program goes on to use.
                if snapshot.records.iter().any(|record| record.outputs.values().any(Value::contains_sealed)) {
                    let stack = name.as_str().unwrap_or_default();
                    return Err(err!("the secrets of {stack} cannot be decrypted").hint(unopened::HINT));
                }
                let live = snapshot.records.iter().filter(|record| !record.condemned);
                let describe = |record: &Arc<Record>| {
                    (
                        record.urn.to_string(),
                        properties([
                            ("type", record.type_token.as_str().into()),
                            ("outputs", record.outputs.clone().into()),
                        ])
                        .into(),
                    )
                };
                let outputs: Properties = live.map(describe).collect();
                Ok(properties([("name", name), ("outputs", outputs.into())]))
            }
            _ => Err(err!("the `pulumi` package has no function {token}")),
        }
    }
}
