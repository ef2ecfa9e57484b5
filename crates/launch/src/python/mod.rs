//! Python programs and plugins, with none of Pulumi's own binaries.

mod toolchain;

use purlin_config::text;
use purlin_core::program::Briefing;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Error, Events, Result};
use purlin_proto::process::Launch;
use serde_json::{Value as Json, json};

use self::toolchain::Toolchain;
use crate::workspace::output_of;
use crate::{ReadQuery, Workspace, requirements, with_config};

pub const DYNAMIC_PACKAGE: &str = "pulumi-python";
/// The function that `sdk_patches.py` adds to the host of dynamic providers.
pub const READ_QUERY: &str = "purlin:dynamic:reads";

const BOOTSTRAP: &str = include_str!("bootstrap.py");
const DYNAMIC_HOST: &str = include_str!("dynamic_host.py");
const RUN_PLUGIN: &str = include_str!("run_plugin.py");
const LIST_PLUGINS: &str = include_str!("list_plugins.py");
pub const EXIT_NO_SDK: i32 = 97;
pub const EXIT_COMPLETE: i32 = 98;

pub async fn program(workspace: &Workspace, briefing: &Briefing, address: &str) -> Result<Launch> {
    if workspace.entry.is_none() && !workspace.folder.join("__main__.py").is_file() {
        let error = Error::new(format!("there is no __main__.py in {}", workspace.folder.display()));
        return Err(error.hint("write the program there, or point `main` in Pulumi.yaml at it"));
    }
    let interpreter = with_config(interpreter(workspace).await?, briefing);
    check_types(workspace, interpreter.clone()).await?;
    let request = json!({
        "entry": workspace.entry_text(),
        "debug": briefing.debug,
        "looks_ahead": briefing.looks_ahead,
        "shared_stack": briefing.is_shared_stack.then_some(&briefing.stack.name),
        "settings": {
            "monitor": address,
            "engine": address,
            "organization": ORGANIZATION,
            "project": briefing.stack.project,
            "stack": briefing.stack.name,
            "root_directory": workspace.project.root().to_string_lossy(),
            "parallel": briefing.parallel,
            "dry_run": briefing.preview,
        },
    });
    Ok(interpreter.args(["-u", "-c", &with_patches(BOOTSTRAP), &request.to_string()]))
}

pub async fn plugin(workspace: &Workspace) -> Result<Launch> {
    let python = interpreter(workspace).await?.args(["-u", "-c", &with_patches(RUN_PLUGIN)]);
    let folder = &workspace.folder;
    if folder.join("__main__.py").is_file() {
        return Ok(python.args([folder]));
    }
    let manifest = text::read(&folder.join("pyproject.toml")).unwrap_or_default();
    let manifest: toml_edit::DocumentMut = manifest.parse().unwrap_or_default();
    let tables = [manifest.get("project"), manifest.get("tool").and_then(|tool| tool.get("poetry"))];
    let name = tables.into_iter().find_map(|table| table?.get("name")?.as_str());
    let name = name.ok_or_else(|| {
        Error::new(format!("{} has neither a __main__.py nor a pyproject.toml with a name", folder.display()))
    })?;
    Ok(python.args(["-m", "pulumi.run.plugin", name]))
}

pub async fn install(workspace: &Workspace, events: &Events) -> Result<()> {
    Toolchain::of(workspace)?.install(workspace, events).await
}

pub async fn required_plugins(workspace: &Workspace) -> Result<Vec<PluginSpec>> {
    let listed = output_of(interpreter(workspace).await?.args(["-c", LIST_PLUGINS])).await;
    let listed = listed.map_err(|error| error.context("cannot list the Python packages"))?;
    let entries = listed.lines().filter_map(|line| serde_json::from_str::<(Json, String, String)>(line).ok());
    Ok(entries
        .filter_map(|(metadata, name, version)| requirements::plugin_of(&metadata, &name, &version))
        .collect())
}

/// The scripts are passed with `-c` and have no files, so the module's text takes the place of its import.
fn with_patches(script: &str) -> String {
    let source = json!(include_str!("sdk_patches.py"));
    script.replace(
        "import sdk_patches",
        &format!("sdk_patches = type(sys)('sdk_patches'); exec({source}, vars(sdk_patches))"),
    )
}

async fn interpreter(workspace: &Workspace) -> Result<Launch> {
    Toolchain::of(workspace)?.interpreter(workspace).await
}

async fn check_types(workspace: &Workspace, interpreter: Launch) -> Result<()> {
    let Some(checker) = workspace.project.runtime_text("typechecker")? else { return Ok(()) };
    if !["mypy", "pyright"].contains(&checker) {
        return Err(Error::new(format!("`{checker}` is not a type checker")).hint("use mypy or pyright"));
    }
    output_of(interpreter.args(["-m", checker, "."])).await.map(drop).map_err(|error| {
        error
            .context(format!("{checker} failed"))
            .hint("correct the program, or remove the `typechecker` option")
    })
}

pub async fn dynamic_provider(workspace: &Workspace, briefing: &Briefing) -> Result<Launch> {
    let python = with_config(interpreter(workspace).await?, briefing);
    Ok(python.args([
        "-u",
        "-c",
        &with_patches(DYNAMIC_HOST),
        READ_QUERY,
        ReadQuery::ANSWER,
        ReadQuery::DELETE_ANSWER,
    ]))
}

pub async fn policy_pack(workspace: &Workspace) -> Result<Launch> {
    Ok(interpreter(workspace).await?.args(["-u", "-m", "pulumi.policy"]))
}
