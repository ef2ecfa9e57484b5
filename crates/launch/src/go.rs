//! Go programs and plugins, which are built and then run.

use std::path::{Path, PathBuf};

use purlin_core::provider::PluginSpec;
use purlin_core::{Error, Events, Result};
use purlin_platform::{files, programs};
use purlin_proto::process::Launch;
use sha2::{Digest, Sha256};

use crate::workspace::{output_of, prebuilt, run_tool};
use crate::{Workspace, requirements};

/// How `go build` says that a module has not been fetched.
const UNFETCHED: [&str; 4] =
    ["missing go.sum entry", "no required module provides", "go mod tidy", "go mod download"];

pub async fn executable(workspace: &Workspace) -> Result<Launch> {
    let project = &workspace.project;
    let binary = match (project.runtime_text("binary")?, project.runtime_text("buildTarget")?) {
        (Some(_), Some(_)) => {
            return Err(
                Error::new("the options `binary` and `buildTarget` exclude each other").hint("keep one")
            );
        }
        (Some(name), None) => prebuilt(workspace, name)?,
        (None, target) => build(workspace, target).await?,
    };
    Ok(workspace.machine.launch(binary, &workspace.folder))
}

pub async fn install(workspace: &Workspace, events: &Events) -> Result<()> {
    if workspace.project.runtime_text("binary")?.is_some() {
        return Ok(());
    }
    run_tool(go(workspace)?.args(["mod", "tidy"]), events).await
}

pub async fn required_plugins(workspace: &Workspace) -> Result<Vec<PluginSpec>> {
    if workspace.project.runtime_text("binary")?.is_some() {
        return Ok(Vec::new());
    }
    let listing =
        go(workspace)?.args(["list", "-deps", "-f", "{{with .Module}}{{.Version}} {{.Dir}}{{end}}", "."]);
    let listed = output_of(listing).await.map_err(|error| error.context("cannot list the Go modules"))?;
    let modules: std::collections::BTreeSet<_> =
        listed.lines().filter_map(|line| line.split_once(' ')).collect();
    Ok(modules.into_iter().filter_map(|(version, folder)| plugin_in(Path::new(folder), version)).collect())
}

/// An SDK has its pulumi-plugin.json at the top, under `go`, or under `go/NAME`.
fn plugin_in(module: &Path, version: &str) -> Option<PluginSpec> {
    let named =
        std::fs::read_dir(module.join("go")).into_iter().flatten().flatten().map(|entry| entry.path());
    [module.to_owned(), module.join("go")].into_iter().chain(named).find_map(|folder| {
        requirements::plugin_of(
            &requirements::read_json(&folder.join("pulumi-plugin.json")),
            &folder.file_name()?.to_string_lossy(),
            version,
        )
    })
}

fn go(workspace: &Workspace) -> Result<Launch> {
    let how = "install Go, for instance with `apt install golang` or `brew install go`";
    Ok(workspace.machine.launch(workspace.machine.require_program("go", how)?, &workspace.folder))
}

/// The binary stays in one place, so that Go need not link it again while nothing has changed.
async fn build(workspace: &Workspace, target: Option<&str>) -> Result<PathBuf> {
    let home = workspace
        .machine
        .scratch
        .join("go")
        .join(hex::encode(&Sha256::digest(workspace.folder.as_os_str().as_encoded_bytes())[..16]));
    fs_err::create_dir_all(&home)?;
    let binary = target
        .map_or_else(|| home.join(programs::file_name("program")), |target| workspace.folder.join(target));
    let folder_lock = files::open_folder(&home)?.into_file();
    // Where a folder cannot be locked, two builds at once go unguarded.
    let _lock = tokio::task::spawn_blocking(move || folder_lock.lock().map(|()| folder_lock)).await;
    let built = output_of(go(workspace)?.args(["build", "-buildvcs=false", "-o"]).args([&binary])).await;
    built.map(|_| binary).map_err(|error| {
        let is_unfetched = UNFETCHED.iter().any(|words| error.to_string().contains(words));
        error
            .context("`go build` failed")
            .maybe_hint(is_unfetched.then(|| "run `purlin install` to fetch the modules".into()))
    })
}
