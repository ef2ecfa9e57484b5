//! Rust programs, which cargo builds.

use std::path::PathBuf;

use purlin_core::{Diagnostic, Events, Result, err};
use purlin_proto::process::{Launch, Pipes, Relay};
use serde_json::Value as Json;

use crate::Codebase;
use crate::codebase::{output_of, prebuilt, run_tool};
use crate::dependencies::Dependencies;

/// How cargo's lines of progress begin.
const PROGRESS: [&str; 7] =
    ["Blocking ", "Compiling ", "Downloaded ", "Downloading ", "Finished ", "Locking ", "Updating "];

pub async fn executable(codebase: &Codebase, events: &Events) -> Result<Launch> {
    let binary = match codebase.project.runtime_text("binary")? {
        Some(name) => prebuilt(codebase, name)?,
        None => build(codebase, events).await?,
    };
    Ok(codebase.launch(binary))
}

pub async fn install(codebase: &Codebase, events: &Events) -> Result<()> {
    if codebase.project.runtime_text("binary")?.is_some() {
        return Ok(());
    }
    // Unlike `cargo fetch`, it leaves out what only other platforms need.
    run_tool(cargo(codebase)?.args(["tree", "--depth", "1", "--edges", "normal,build"]), events).await
}

pub async fn dependencies(codebase: &Codebase, transitive: bool) -> Result<Dependencies> {
    let tree = cargo(codebase)?.args(["tree", "--offline", "--edges", "normal", "--prefix", "none"]);
    let listed = output_of(tree.args((!transitive).then_some("--depth=1"))).await?;
    let describe = |line: &str| {
        let mut words = line.split(' ');
        Some((words.next()?.to_owned(), words.next()?.trim_start_matches('v').to_owned()))
    };
    Ok(listed.lines().skip(1).filter_map(describe).collect())
}

fn cargo(codebase: &Codebase) -> Result<Launch> {
    Ok(codebase.tool("cargo", "install Rust, for instance with rustup")?.args(["--color", "never"]))
}

async fn build(codebase: &Codebase, events: &Events) -> Result<PathBuf> {
    let chosen = codebase.project.runtime_text("bin")?.into_iter().flat_map(|name| ["--bin", name]);
    let launch = cargo(codebase)?.args(["build", "--message-format", "json-render-diagnostics"]).args(chosen);
    let (process, Pipes { stdout, stderr, stdin }) = launch.spawn()?;
    drop(stdin);
    let ((built, binaries), (said, lines)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let (mut relay, sink, started) = (Relay::default(), events.clone(), std::sync::Once::new());
    relay.add(stdout, move |line: String| {
        let message: Json = serde_json::from_str(&line).unwrap_or_default();
        if let Some(path) = message["executable"].as_str() {
            _ = built.send(PathBuf::from(path));
        }
    });
    relay.add(stderr, move |line: String| {
        if line.trim_start().starts_with("Compiling ") {
            started.call_once(|| sink.say(Diagnostic::info("Building the program with cargo")));
        }
        _ = said.send(line);
    });
    let status = process.exit().await?;
    relay.drain().await;
    let is_progress = |line: &String| {
        line.starts_with(' ') && PROGRESS.iter().any(|word| line.trim_start().starts_with(word))
    };
    let lines = Vec::from_iter(lines.try_iter());
    let has_compiled = lines.iter().any(|line| line.trim_start().starts_with("Compiling "));
    let report = Vec::from_iter(lines.into_iter().filter(|line| !is_progress(line))).join("\n");
    if !status.success() {
        let lacks_package = report.contains("/sdks/") && report.contains("failed to load");
        let hint = lacks_package.then(|| "run `purlin install` to generate what is missing in sdks/".into());
        return Err(err!("`cargo build` failed:\n{}", report.trim_end()).maybe_hint(hint));
    }
    // cargo repeats its warnings in every build, and an update has two.
    if has_compiled && report.contains("warning") {
        events.say(Diagnostic::info(report.trim_end()));
    }
    match &Vec::from_iter(binaries.try_iter())[..] {
        [binary] => Ok(binary.clone()),
        all => Err(err!("cargo has built {} programs, and not one", all.len())
            .hint("name it with the runtime option `bin`")),
    }
}
