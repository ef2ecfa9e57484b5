//! `purlin:exec:Command`.

use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::identity::Facts;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::value::properties;
use purlin_core::{Error, Properties, Record, Result, Value, err};
use purlin_platform::programs::{self, SHELL};

use super::inputs::text;
use super::place::{Roots, is_in_home};
use super::{Builtin, ResourceType, differs, is_here, replacing_for, roots, script};
use crate::HostOptions;
use crate::identity::command::{self, Site};

/// A change to any other input is only recorded.
const RERUN_KEYS: [&str; 6] = ["create", "update", "dir", "environment", "stdin", "interpreter"];
/// Among the outputs of an import, until the program has said what its commands are.
const IMPORTED: &str = "__imported";
/// Among the outputs if a `~` in `dir` stood for the home folder. Without it, the command ran in a folder named `~`.
const RAN_IN_HOME: &str = "__ranInHome";
const SCRIPT_KEYS: [&str; 4] = ["create", "update", "delete", "exists"];

pub struct Command;

#[async_trait]
impl ResourceType for Command {
    fn check(&self, _: &Builtin, inputs: &Properties) -> Result<()> {
        if inputs.get("interpreter").and_then(Value::as_array).is_some_and(<[Value]>::is_empty) {
            return Err(Error::new("`interpreter` must name a program").property("interpreter"));
        }
        if inputs.get("interpreter").is_some_and(Value::contains_secret) {
            let error =
                Error::new("`interpreter` has a secret in it, which every user of the machine could see");
            return Err(error.hint("pass the secret in `environment` or `stdin`").property("interpreter"));
        }
        let is_known = !inputs.get("interpreter").is_some_and(Value::contains_unknown);
        match SCRIPT_KEYS.into_iter().find(|key| inputs.get(key).is_some_and(|text| text.secret)) {
            Some(key) if is_known && script::loader(&interpreter_of(inputs)).is_none() => {
                Err(script::cannot_hide(key))
            }
            _ => Ok(()),
        }
    }

    fn identify(&self, options: &HostOptions, record: &Record) -> Facts {
        let folder = folder_of(roots(options), &record.inputs, Some(&record.outputs));
        let site = match (command::input(record, "dir"), folder) {
            (Some(_), Ok(folder)) => Site::in_folder(&folder, &options.project_dir, is_here(options, record)),
            _ => Site::Hidden,
        };
        command::describe(record, &site)
    }

    fn can_read(&self, record: &Record) -> bool {
        record.inputs.contains_key("exists")
    }

    fn diff(&self, _: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff> {
        let triggered = !prior.outputs.contains_key(IMPORTED) && differs(&prior.inputs, inputs, "triggers");
        // Running `delete` after the new `create` would usually undo it.
        Ok(Diff {
            changed: ran_in_literal_tilde(&prior.inputs, &prior.outputs).then_some(true),
            delete_first: prior.inputs.contains_key("delete"),
            ..replacing_for(triggered.then_some("triggers"))
        })
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        match script_key(proposal) {
            Some(_) => properties([("stdout", Value::unknown()), ("stderr", Value::unknown())]),
            None => kept_outputs(proposal.prior),
        }
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let Proposal { prior, wanted } = proposal;
        let mut outputs = match script_key(proposal) {
            Some(key) => {
                let timeout = if prior.is_some() { wanted.timeouts.update } else { wanted.timeouts.create };
                let old_outputs = prior.map(|prior| &prior.outputs);
                let output = succeeded(key, run(builtin, key, &wanted.inputs, old_outputs, timeout).await?)?;
                let secret = wanted.inputs.values().any(Value::contains_secret);
                let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| captured(bytes, secret));
                properties([("stdout", stdout), ("stderr", stderr)])
            }
            None => kept_outputs(prior),
        };
        if text(&wanted.inputs, "dir").is_some_and(is_in_home) {
            outputs.insert(RAN_IN_HOME.into(), true.into());
        }
        Ok(Object::new(Some(uuid::Uuid::new_v4().to_string()), outputs))
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        if record.inputs.contains_key("delete") {
            let Record { inputs, outputs, timeouts, .. } = record;
            succeeded("delete", run(builtin, "delete", inputs, Some(outputs), timeouts.delete).await?)?;
        }
        Ok(())
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let outputs = lookup.outputs.cloned().unwrap_or_else(|| kept_outputs(None));
        let mut object = Object::new(Some(lookup.id.into()), outputs);
        match lookup.inputs {
            None => {
                object.inputs = Some(Properties::new());
                object.outputs.insert(IMPORTED.into(), true.into());
            }
            Some(inputs) if inputs.contains_key("exists") => {
                let output = run(builtin, "exists", inputs, lookup.outputs, lookup.timeout).await;
                let output = output.map_err(Failure::into_error)?;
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
    let Some(prior) = prior else { return wanted.inputs.contains_key("create").then_some("create") };
    let must_rerun = RERUN_KEYS.iter().any(|key| differs(&prior.inputs, &wanted.inputs, key))
        || ran_in_literal_tilde(&prior.inputs, &prior.outputs);
    if prior.outputs.contains_key(IMPORTED) || !must_rerun {
        return None;
    }
    ["update", "create"].into_iter().find(|key| wanted.inputs.contains_key(key))
}

fn kept_outputs(prior: Option<&Record>) -> Properties {
    let kept =
        |key: &str| prior.and_then(|prior| prior.outputs.get(key)).cloned().unwrap_or_else(|| "".into());
    properties([("stdout", kept("stdout")), ("stderr", kept("stderr"))])
}

fn ran_in_literal_tilde(inputs: &Properties, outputs: &Properties) -> bool {
    text(inputs, "dir").is_some_and(is_in_home)
        && outputs.contains_key("stdout")
        && !outputs.contains_key(RAN_IN_HOME)
}

/// Where a command runs. `outputs` are those of the run that it is to check or undo.
fn folder_of(roots: Roots<'_>, inputs: &Properties, outputs: Option<&Properties>) -> Result<PathBuf> {
    let dir = text(inputs, "dir").unwrap_or_default();
    if is_in_home(dir) && !outputs.is_some_and(|outputs| ran_in_literal_tilde(inputs, outputs)) {
        return Ok(roots.locate(dir).map_err(|error| error.property("dir"))?.path);
    }
    Ok(roots.project.join(dir))
}

fn interpreter_of(inputs: &Properties) -> Vec<&str> {
    match inputs.get("interpreter").filter(|words| !words.is_null()) {
        Some(words) => words.children().filter_map(Value::as_str).collect(),
        None => vec![SHELL, "-c"],
    }
}

async fn run(
    builtin: &Builtin,
    key: &str,
    inputs: &Properties,
    outputs: Option<&Properties>,
    timeout: f64,
) -> Result<Output, Failure> {
    let has_shell = || programs::at(SHELL.as_ref()).or_else(|| builtin.machine.find_program(SHELL)).is_some();
    if !inputs.contains_key("interpreter") && !has_shell() {
        let hint = "install one, such as that of Git for Windows, or name another in `interpreter`";
        return Err(err!("the shell `{SHELL}` is missing").hint(hint).property(key).into());
    }
    let interpreter = interpreter_of(inputs);
    let (program, arguments) =
        interpreter.split_first().ok_or_else(|| Error::new("`interpreter` must name a program"))?;
    let folder =
        folder_of(builtin.roots(), inputs, if matches!(key, "delete" | "exists") { outputs } else { None })?;
    if !folder.is_dir() {
        return Err(err!("`dir` names {}, which is not a folder", folder.display()).property("dir").into());
    }
    let mut launch = builtin.machine.launch(program, folder).args(arguments);
    let (script, is_secret) =
        (text(inputs, key).unwrap_or_default(), inputs.get(key).is_some_and(|text| text.secret));
    launch = match script::loader(&interpreter) {
        Some(loader) if is_secret || builtin.events.redact(script) != script => {
            launch.args([loader]).env(script::VARIABLE, script)
        }
        None if is_secret => return Err(script::cannot_hide(key).into()),
        _ => launch.args([script]),
    };
    // The system caps the size of a variable, and a command must stay deletable whatever it printed.
    let stdout = outputs.and_then(|outputs| text(outputs, "stdout"));
    if let Some(stdout) = stdout.filter(|text| text.len() < 100_000 && !text.contains('\0')) {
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
        Some(Err(_)) => Err(err!("the `{key}` command timed out after {timeout} s")
            .hint("raise the `customTimeouts` option")
            .property(key)
            .into()),
        None => Err(Failure::Unanswered(err!("the `{key}` command was cancelled"))),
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
    Err(err!("the `{key}` command failed with {}{tail}", output.status).property(key))
}

/// Without the last newline, as in a shell's `$(...)`.
fn captured(mut bytes: Vec<u8>, secret: bool) -> Value {
    bytes.pop_if(|byte| *byte == b'\n');
    Value::from_bytes(bytes).secret_if(secret)
}
