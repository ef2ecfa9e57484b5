//! The `pulumi` package, which every Pulumi engine provides: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::provider::{
    ChangedPath, Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider,
};
use purlin_core::value::{properties, same_properties};
use purlin_core::{Error, Events, Properties, PropertyPath, Record, Result, Snapshot, Value};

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
    fn read(&self, name: &str) -> Result<Snapshot>;
}

pub struct PulumiPackage {
    stacks: Arc<dyn Stacks>,
    events: Events,
}

impl PulumiPackage {
    pub fn new(stacks: Arc<dyn Stacks>, events: Events) -> Self {
        Self { stacks, events }
    }

    async fn snapshot(&self, arguments: &Properties, key: &str) -> Result<(Value, Snapshot)> {
        let name = arguments.get(key).cloned().unwrap_or_default();
        let text = name
            .as_str()
            .ok_or_else(|| Error::new(format!("`{key}` must be the name of a stack")))?
            .to_owned();
        let stacks = self.stacks.clone();
        let read = tokio::task::spawn_blocking(move || stacks.read(&text))
            .await
            .map_err(|error| Error::new(error.to_string()))?;
        Ok((name, read.map_err(|error| error.class(Default::default()))?))
    }

    /// Leaves out what could not be decrypted, as Pulumi does, so that the plain outputs can still be used.
    fn readable(&self, stack: &Value, mut outputs: Properties) -> Properties {
        let sealed: Vec<_> =
            outputs.extract_if(.., |_, value| value.contains_sealed()).map(|(key, _)| key).collect();
        if !sealed.is_empty() {
            let stack = stack.as_str().unwrap_or_default();
            let message = format!(
                "these secret outputs of {stack} cannot be decrypted, and are left out: {}",
                sealed.join(", ")
            );
            self.events.say(
                purlin_core::Diagnostic::warning(message).hint(
                    "both stacks need the same passphrase, or with age, you must be a recipient of both",
                ),
            );
        }
        outputs
    }

    async fn stack_outputs(&self, arguments: &Properties) -> Result<Properties> {
        if arguments.get("name").is_some_and(Value::is_unknown) {
            return Ok(["name", "outputs", "secretOutputNames"]
                .map(|key| (key.to_owned(), Value::unknown()))
                .into());
        }
        let (name, snapshot) = self.snapshot(arguments, "name").await?;
        let outputs = self.readable(&name, snapshot.outputs().cloned().unwrap_or_default());
        let secret_names: Vec<Value> = outputs
            .iter()
            .filter(|(_, value)| value.contains_secret())
            .map(|(key, _)| key.as_str().into())
            .collect();
        Ok(properties([
            ("name", name),
            ("outputs", outputs.into()),
            ("secretOutputNames", secret_names.into()),
        ]))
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
            other => return Err(Error::new(format!("the `pulumi` package has no resource type {other}"))),
        };
        match check.inputs.keys().find(|key| *key != only) {
            Some(key) => {
                Err(Error::new(format!("`{key}` is not a property: there is only `{only}`")).property(key))
            }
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
        let inputs = lookup
            .inputs
            .ok_or_else(|| Error::new(format!("{} cannot be imported", lookup.urn.type_name())))?;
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
                let (name, snapshot) = self.snapshot(arguments, "stackName").await?;
                let live = snapshot.records.iter().filter(|record| !record.condemned);
                let describe = |record: &Arc<Record>| {
                    let outputs = self.readable(&name, record.outputs.clone());
                    (
                        record.urn.to_string(),
                        properties([
                            ("type", record.type_token.as_str().into()),
                            ("outputs", outputs.into()),
                        ])
                        .into(),
                    )
                };
                let outputs: Properties = live.map(describe).collect();
                Ok(properties([("name", name), ("outputs", outputs.into())]))
            }
            _ => Err(Error::new(format!("the `pulumi` package has no function {token}"))),
        }
    }
}
