//! `purlin:exec:Command`.

use std::process::Output;
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Record, Result, Value};
use purlin_platform::programs::{self, SHELL};

use super::inputs::text;
use super::{Builtin, ResourceType, differs, replacing_for};

/// A change to any other input is only recorded.
const RERUN_KEYS: [&str; 6] = ["create", "update", "dir", "environment", "stdin", "interpreter"];
/// Among the outputs of an import, until the program has said what its commands are.
const IMPORTED: &str = "__imported";

pub struct Command;

#[async_trait]
impl ResourceType for Command {
    fn check(&self, inputs: &Properties) -> Result<()> {
        if inputs.get("interpreter").and_then(Value::as_array).is_some_and(<[Value]>::is_empty) {
            return Err(Error::new("`interpreter` must name a program").property("interpreter"));
        }
        Ok(())
    }

    fn diff(&self, _: &Builtin, prior: &Record, inputs: &Properties) -> Diff {
        let triggered = !prior.outputs.contains_key(IMPORTED) && differs(&prior.inputs, inputs, "triggers");
        // Running `delete` after the new `create` would usually undo it.
        Diff {
            delete_first: prior.inputs.contains_key("delete"),
            ..replacing_for(triggered.then_some("triggers"))
        }
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        match script_key(proposal) {
            Some(_) => properties([("stdout", Value::unknown()), ("stderr", Value::unknown())]),
            None => kept_outputs(proposal.prior),
        }
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let Proposal { prior, wanted } = proposal;
        let outputs = match script_key(proposal) {
            Some(key) => {
                let timeout = if prior.is_some() { wanted.timeouts.update } else { wanted.timeouts.create };
                let output = succeeded(
                    key,
                    run(builtin, key, &wanted.inputs, prior.map(|prior| &prior.outputs), timeout).await?,
                )?;
                let secret = wanted.inputs.values().any(Value::contains_secret);
                properties([
                    ("stdout", captured(output.stdout, secret)),
                    ("stderr", captured(output.stderr, secret)),
                ])
            }
            None => kept_outputs(prior),
        };
        Ok(Object::new(Some(uuid::Uuid::new_v4().to_string()), outputs))
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        if record.inputs.contains_key("delete") {
            succeeded(
                "delete",
                run(builtin, "delete", &record.inputs, Some(&record.outputs), record.timeouts.delete).await?,
            )?;
        }
        Ok(())
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let mut object = Object::new(
            Some(lookup.id.into()),
            lookup.outputs.cloned().unwrap_or_else(|| kept_outputs(None)),
        );
        match lookup.inputs {
            None => {
                object.inputs = Some(Properties::new());
                object.outputs.insert(IMPORTED.into(), true.into());
            }
            Some(inputs) if inputs.contains_key("exists") => {
                let output = run(builtin, "exists", inputs, lookup.outputs, lookup.timeout)
                    .await
                    .map_err(Failure::into_error)?;
                if output.status.code() == Some(1) {
                    return Ok(None);
                }
                succeeded("exists", output)?;
            }
            Some(_) => {}
        }
        Ok(Some(object))
    }
}

/// The input that holds the command to run, if one is to run.
fn script_key(Proposal { prior, wanted }: Proposal<'_>) -> Option<&'static str> {
    let choices: &[&'static str] = match prior {
        None => &["create"],
        Some(prior) if prior.outputs.contains_key(IMPORTED) => &[],
        Some(prior) if RERUN_KEYS.iter().any(|key| differs(&prior.inputs, &wanted.inputs, key)) => {
            &["update", "create"]
        }
        Some(_) => &[],
    };
    choices.iter().copied().find(|key| wanted.inputs.contains_key(*key))
}

fn kept_outputs(prior: Option<&Record>) -> Properties {
    let kept =
        |key: &str| prior.and_then(|prior| prior.outputs.get(key)).cloned().unwrap_or_else(|| "".into());
    properties([("stdout", kept("stdout")), ("stderr", kept("stderr"))])
}

async fn run(
    builtin: &Builtin,
    key: &str,
    inputs: &Properties,
    outputs: Option<&Properties>,
    timeout: f64,
) -> Result<Output, Failure> {
    let interpreter: Vec<&str> = match inputs.get("interpreter") {
        Some(words) => words.children().filter_map(Value::as_str).collect(),
        None if programs::at(SHELL.as_ref()).or_else(|| builtin.machine.find_program(SHELL)).is_none() => {
            return Err(Error::new(format!("the shell `{SHELL}` is missing"))
                .hint("install one, such as that of Git for Windows, or name another in `interpreter`")
                .property(key)
                .into());
        }
        None => vec![SHELL, "-c"],
    };
    let (program, arguments) =
        interpreter.split_first().ok_or_else(|| Error::new("`interpreter` must name a program"))?;
    let folder = builtin.folder.join(text(inputs, "dir").unwrap_or_default());
    if !folder.is_dir() {
        return Err(Error::new(format!("`dir` names {}, which is not a folder", folder.display()))
            .property("dir")
            .into());
    }
    let mut launch = builtin.machine.launch(program, folder).args(arguments).args(text(inputs, key));
    // The system caps the size of a variable, and a command must stay deletable whatever it printed.
    if let Some(stdout) = outputs
        .and_then(|outputs| text(outputs, "stdout"))
        .filter(|text| text.len() < 100_000 && !text.contains('\0'))
    {
        launch = launch.env("PURLIN_COMMAND_STDOUT", stdout);
    }
    for (name, value) in inputs.get("environment").and_then(Value::as_object).into_iter().flatten() {
        launch = launch.env(name, value.as_str().unwrap_or_default());
    }
    let limit =
        Duration::try_from_secs_f64(timeout).ok().filter(|limit| !limit.is_zero()).unwrap_or(Duration::MAX);
    let running =
        tokio::time::timeout(limit, launch.output(text(inputs, "stdin").unwrap_or_default().as_bytes()));
    match builtin.cancelled.run_until_cancelled(running).await {
        Some(Ok(output)) => Ok(output?),
        Some(Err(_)) => Err(Error::new(format!("the `{key}` command timed out after {timeout} s"))
            .hint("raise the `customTimeouts` option")
            .property(key)
            .into()),
        None => Err(Failure::Unanswered(Error::new(format!("the `{key}` command was cancelled")))),
    }
}

fn succeeded(key: &str, output: Output) -> Result<Output> {
    if output.status.success() {
        return Ok(output);
    }
    let printed = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let lines: Vec<_> = printed.iter().flat_map(|text| text.lines()).collect();
    let tail: String =
        lines[lines.len().saturating_sub(20)..].iter().map(|line| format!("\n{line}")).collect();
    Err(Error::new(format!("the `{key}` command failed with {}{tail}", output.status)).property(key))
}

/// Without the last newline, as in a shell's `$(...)`.
fn captured(mut bytes: Vec<u8>, secret: bool) -> Value {
    bytes.pop_if(|byte| *byte == b'\n');
    Value::from_bytes(bytes).secret_if(secret)
}
