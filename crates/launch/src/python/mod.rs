//! Python programs and plugins, with none of Pulumi's own binaries.

mod toolchain;

use purlin_config::text;
use purlin_core::program::ProgramContext;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Context, Events, Result, err};
use purlin_proto::process::Launch;
use serde_json::{Value as Json, json};

use self::toolchain::Toolchain;
use crate::codebase::output_of;
use crate::dependencies::Dependencies;
use crate::{Codebase, ReadQuery, requirements, with_config_in_parts};

pub const DYNAMIC_PACKAGE: &str = "pulumi-python";
/// The function that `sdk_patches.py` adds to the host of dynamic providers.
pub const READ_QUERY: &str = "purlin:dynamic:reads";

const BOOTSTRAP: &str = include_str!("bootstrap.py");
const DYNAMIC_HOST: &str = include_str!("dynamic_host.py");
const RUN_PLUGIN: &str = include_str!("run_plugin.py");
const LIST_PLUGINS: &str = include_str!("list_plugins.py");
const LIST_PACKAGES: &str = include_str!("list_packages.py");
const MODULES: [(&str, &str); 3] = [
    ("lazy_imports", include_str!("lazy_imports.py")),
    ("sdk_patches", include_str!("sdk_patches.py")),
    ("standby", include_str!("standby.py")),
];
pub const EXIT_NO_SDK: i32 = 97;
pub const EXIT_COMPLETE: i32 = 98;

/// The program's interpreter, once its type checker is content.
pub async fn checked_interpreter(codebase: &Codebase) -> Result<Launch> {
    if codebase.entry.is_none() && !codebase.folder.join("__main__.py").is_file() {
        let error = err!("there is no __main__.py in {}", codebase.folder.display());
        return Err(error.hint("write the program there, or point `main` in Pulumi.yaml at it"));
    }
    let interpreter = interpreter(codebase).await?;
    check_types(codebase, interpreter.clone()).await.map(|()| interpreter)
}

pub fn program(codebase: &Codebase, interpreter: Launch, context: &ProgramContext, address: &str) -> Launch {
    let (interpreter, _) = with_config_in_parts(interpreter, context);
    let request = json!({
        "entry": codebase.entry_text(),
        "libraries": codebase.builds("python").join("libraries.json").to_string_lossy(),
        "debug": context.debug,
        "looks_ahead": context.looks_ahead,
        "shared_stack": context.is_shared_stack.then_some(&context.stack.name),
        "settings": {
            "monitor": address,
            "engine": address,
            "organization": ORGANIZATION,
            "project": context.stack.project,
            "stack": context.stack.name,
            "root_directory": codebase.project.root().to_string_lossy(),
            "parallel": context.parallel,
            "dry_run": context.preview,
        },
    });
    interpreter.args(["-u", "-c", &with_modules(BOOTSTRAP), &request.to_string()])
}

pub async fn plugin(codebase: &Codebase) -> Result<Launch> {
    let python = interpreter(codebase).await?.args(["-u", "-c", &with_modules(RUN_PLUGIN)]);
    let folder = &codebase.folder;
    if folder.join("__main__.py").is_file() {
        return Ok(python.args([folder]));
    }
    let manifest = text::read(&folder.join("pyproject.toml")).unwrap_or_default();
    let manifest: toml_edit::DocumentMut = manifest.parse().unwrap_or_default();
    let tables = [manifest.get("project"), manifest.get("tool").and_then(|tool| tool.get("poetry"))];
    let name = tables.into_iter().find_map(|table| table?.get("name")?.as_str());
    let name = name.ok_or_else(|| {
        err!("{} has neither a __main__.py nor a pyproject.toml with a name", folder.display())
    })?;
    Ok(python.args(["-m", "pulumi.run.plugin", name]))
}

pub async fn install(codebase: &Codebase, events: &Events) -> Result<()> {
    Toolchain::of(codebase)?.install(codebase, events).await
}

pub async fn required_plugins(codebase: &Codebase) -> Result<Vec<PluginSpec>> {
    let listed = output_of(interpreter(codebase).await?.args(["-c", LIST_PLUGINS])).await;
    let listed = listed.context("cannot list the Python packages")?;
    let entries = listed.lines().filter_map(|line| serde_json::from_str::<(Json, String, String)>(line).ok());
    Ok(entries
        .filter_map(|(metadata, name, version)| requirements::plugin_of(&metadata, &name, &version))
        .collect())
}

pub async fn dependencies(codebase: &Codebase, transitive: bool) -> Result<Dependencies> {
    let listed = output_of(interpreter(codebase).await?.args(["-c", LIST_PACKAGES])).await;
    let listed = listed.context("cannot list the Python packages")?;
    let entries = listed.lines().filter_map(|line| serde_json::from_str::<(String, String, bool)>(line).ok());
    Ok(entries
        .filter(|(.., is_needed)| transitive || !is_needed)
        .map(|(name, version, _)| (name, version))
        .collect())
}

pub async fn check_sdk(codebase: &Codebase) -> Result<()> {
    let query = "import importlib.util; print(importlib.util.find_spec('pulumi') is None)";
    let python = interpreter(codebase).await?.args(["-c", query]);
    let program = python.program.display().to_string();
    if output_of(python).await?.trim_end().ends_with("True") {
        return Err(err!("{program} still does not have the `pulumi` package").hint(
            "list it in requirements.txt, or among the dependencies in pyproject.toml, and install again",
        ));
    }
    Ok(())
}

/// The scripts are passed with `-c` and have no files, so each module's text takes the place of its import.
fn with_modules(script: &str) -> String {
    MODULES.iter().fold(script.to_owned(), |script, (name, source)| {
        let inlined = format!("{name} = type(sys)('{name}'); exec({}, vars({name}))", json!(source));
        script.replace(&format!("\nimport {name}\n"), &format!("\n{inlined}\n"))
    })
}

async fn interpreter(codebase: &Codebase) -> Result<Launch> {
    Toolchain::of(codebase)?.interpreter(codebase).await
}

async fn check_types(codebase: &Codebase, interpreter: Launch) -> Result<()> {
    let Some(checker) = codebase.project.runtime_text("typechecker")? else { return Ok(()) };
    if !["mypy", "pyright"].contains(&checker) {
        return Err(err!("`{checker}` is not a type checker").hint("use mypy or pyright"));
    }
    let checked =
        output_of(interpreter.args(["-m", checker, "."])).await.context(format!("{checker} failed"));
    checked.map(drop).map_err(|error| error.hint("correct the program, or remove the `typechecker` option"))
}

pub async fn dynamic_provider(codebase: &Codebase, context: &ProgramContext) -> Result<Launch> {
    let (python, _) = with_config_in_parts(interpreter(codebase).await?, context);
    let host = python.args(["-u", "-c", &with_modules(DYNAMIC_HOST)]);
    Ok(host.args([READ_QUERY, ReadQuery::ANSWER, ReadQuery::DELETE_ANSWER]))
}

pub async fn policy_pack(codebase: &Codebase, context: &ProgramContext) -> Result<Launch> {
    let (python, is_in_parts) = with_config_in_parts(interpreter(codebase).await?, context);
    let joiner = is_in_parts.then(|| ["-c".into(), with_modules(RUN_PLUGIN)]);
    Ok(python.args(["-u"]).args(joiner.into_iter().flatten()).args(["-m", "pulumi.policy"]))
}
