//! Go programs and plugins, which are built and then run.

use std::path::{Path, PathBuf};

use purlin_core::provider::PluginSpec;
use purlin_core::{Context, Error, Events, Result};
use purlin_platform::{files, programs};
use purlin_proto::process::Launch;

use crate::codebase::{output_of, prebuilt, run_tool};
use crate::dependencies::Dependencies;
use crate::{Codebase, requirements};

/// How `go build` says that a module has not been fetched.
const UNFETCHED: [&str; 4] =
    ["missing go.sum entry", "no required module provides", "go mod tidy", "go mod download"];

pub async fn executable(codebase: &Codebase) -> Result<Launch> {
    let project = &codebase.project;
    let binary = match (project.runtime_text("binary")?, project.runtime_text("buildTarget")?) {
        (Some(_), Some(_)) => {
            let error = Error::new("the options `binary` and `buildTarget` exclude each other");
            return Err(error.hint("keep one"));
        }
        (Some(name), None) => prebuilt(codebase, name)?,
        (None, target) => build(codebase, target).await?,
    };
    Ok(codebase.launch(binary))
}

pub async fn install(codebase: &Codebase, events: &Events) -> Result<()> {
    if codebase.project.runtime_text("binary")?.is_some() {
        return Ok(());
    }
    run_tool(go(codebase)?.args(["mod", "tidy"]), events).await
}

pub async fn required_plugins(codebase: &Codebase) -> Result<Vec<PluginSpec>> {
    if codebase.project.runtime_text("binary")?.is_some() {
        return Ok(Vec::new());
    }
    let listing =
        go(codebase)?.args(["list", "-deps", "-f", "{{with .Module}}{{.Version}} {{.Dir}}{{end}}", "."]);
    let listed = output_of(listing).await.context("cannot list the Go modules")?;
    let modules: std::collections::BTreeSet<_> =
        listed.lines().filter_map(|line| line.split_once(' ')).collect();
    Ok(modules.into_iter().filter_map(|(version, folder)| plugin_in(Path::new(folder), version)).collect())
}

pub async fn dependencies(codebase: &Codebase, transitive: bool) -> Result<Dependencies> {
    let module =
        output_of(go(codebase)?.args(["mod", "edit", "-json"])).await.context("cannot read go.mod")?;
    let module: serde_json::Value = serde_json::from_str(&module).unwrap_or_default();
    let required = module["Require"].as_array().into_iter().flatten();
    let wanted = required.filter(|module| transitive || module["Indirect"] != true);
    Ok(wanted
        .filter_map(|module| Some((module["Path"].as_str()?.into(), module["Version"].as_str()?.into())))
        .collect())
}

/// An SDK has its pulumi-plugin.json at the top, under `go`, or under `go/NAME`.
fn plugin_in(module: &Path, version: &str) -> Option<PluginSpec> {
    let named =
        std::fs::read_dir(module.join("go")).into_iter().flatten().flatten().map(|entry| entry.path());
    [module.to_owned(), module.join("go")].into_iter().chain(named).find_map(|folder| {
        let metadata = requirements::read_json(&folder.join("pulumi-plugin.json"));
        requirements::plugin_of(&metadata, &folder.file_name()?.to_string_lossy(), version)
    })
}

fn go(codebase: &Codebase) -> Result<Launch> {
    codebase.tool("go", "install Go, for instance with `apt install golang` or `brew install go`")
}

/// The binary stays in one place, so that Go need not link it again while nothing has changed.
async fn build(codebase: &Codebase, target: Option<&str>) -> Result<PathBuf> {
    let home = codebase.builds("go");
    fs_err::create_dir_all(&home)?;
    let binary = target
        .map_or_else(|| home.join(programs::file_name("program")), |target| codebase.folder.join(target));
    let folder_lock = files::open_folder(&home)?.into_file();
    // Where a folder cannot be locked, two builds at once go unguarded.
    let _lock = tokio::task::spawn_blocking(move || folder_lock.lock().map(|()| folder_lock)).await;
    let flags = match output_of(go(codebase)?.args(["env", "GOFLAGS"])).await {
        _ if !codebase.machine.debugged.is_empty() => Some("-gcflags=all=-N -l"),
        // Writing the tables for debuggers is much of a link. A stack trace needs none of them.
        Ok(own) if target.is_none() && !own.contains("ldflags") => Some("-ldflags=-s -w"),
        _ => None,
    };
    let build = go(codebase)?.args(["build", "-buildvcs=false"]).args(flags);
    let built = output_of(build.args(["-o"]).args([&binary])).await;
    built.map(|_| binary).map_err(|error| {
        let is_unfetched = UNFETCHED.iter().any(|words| error.to_string().contains(words));
        let hint = is_unfetched.then(|| "run `purlin install` to fetch the modules".into());
        error.context("`go build` failed").maybe_hint(hint)
    })
}
