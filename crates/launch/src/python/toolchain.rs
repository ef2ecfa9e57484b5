//! pip, uv and poetry: where each keeps a project's environment, and how it fills that.

use std::path::{Path, PathBuf};

use purlin_config::text;
use purlin_core::{Diagnostic, Error, Events, Result, err, suggest};
use purlin_platform::programs::{PYTHONS, VENV_PROGRAMS, VENV_PYTHON};
use purlin_proto::process::Launch;
use toml_edit::DocumentMut;

use crate::Codebase;
use crate::codebase::{output_of, run_tool};

const REQUIREMENTS: &str = "requirements.txt";
const MANIFEST: &str = "pyproject.toml";
/// The environment of a plugin whose project file names none.
const PLUGIN_ENVIRONMENT: &str = "venv";

#[derive(Clone, Copy)]
pub enum Toolchain {
    Pip,
    Uv,
    Poetry,
}

impl Toolchain {
    pub fn of(codebase: &Codebase) -> Result<Self> {
        // The search for a lock file ends where a project of its own begins.
        let owner = codebase.folder.ancestors().find(|folder| {
            ["uv.lock", "poetry.lock", REQUIREMENTS].iter().any(|name| folder.join(name).exists())
        });
        let has = |name| owner.is_some_and(|folder| folder.join(name).exists());
        match codebase.project.runtime_text("toolchain")? {
            None | Some("auto") if has("uv.lock") => Ok(Self::Uv),
            None | Some("auto") if has("poetry.lock") => Ok(Self::Poetry),
            None | Some("auto" | "pip") => Ok(Self::Pip),
            Some("uv") => Ok(Self::Uv),
            Some("poetry") => Ok(Self::Poetry),
            Some(other) => Err(err!("`{other}` is not a Python toolchain")
                .maybe_hint(suggest::near_or_all(other, ["pip", "uv", "poetry"]))),
        }
    }

    pub async fn interpreter(self, codebase: &Codebase) -> Result<Launch> {
        let environment = match (self, named_environment(codebase)?) {
            (Self::Poetry, _) => Some(poetry_environment(codebase).await?),
            (_, Some(folder)) => Some(folder),
            (Self::Uv, None) => Some(uv_environment(codebase)),
            (Self::Pip, None) => Some(codebase.folder.join(PLUGIN_ENVIRONMENT))
                .filter(|folder| codebase.is_plugin && folder.exists()),
        };
        environment.map_or_else(|| system_python(codebase), |folder| python_in(&folder, codebase))
    }

    pub async fn install(self, codebase: &Codebase, events: &Events) -> Result<()> {
        match self {
            Self::Pip => install_with_pip(codebase, events).await,
            Self::Uv => install_with_uv(codebase, events).await,
            Self::Poetry => {
                run_tool(poetry(codebase)?.args(["install", "--no-ansi", "--no-interaction"]), events).await
            }
        }
    }
}

fn named_environment(codebase: &Codebase) -> Result<Option<PathBuf>> {
    Ok(codebase.project.runtime_text("virtualenv")?.map(|folder| codebase.project.root().join(folder)))
}

fn python_in(environment: &Path, codebase: &Codebase) -> Result<Launch> {
    let python = environment.join(VENV_PYTHON);
    if !python.is_file() {
        let folder = environment.display();
        return Err(err!("the virtual environment {folder} does not exist, or has no {VENV_PYTHON}")
            .hint("run `purlin install` to make it, or `python3 -m venv` for an empty one"));
    }
    let folders = [environment.join(VENV_PROGRAMS)].into_iter().chain(codebase.machine.search_path());
    let path = std::env::join_paths(folders).map_err(|error| err!("{error}"))?;
    Ok(codebase.launch(python).env("VIRTUAL_ENV", environment).env("PATH", path))
}

fn system_python(Codebase { machine, folder, .. }: &Codebase) -> Result<Launch> {
    let chosen = machine.variable("PULUMI_PYTHON_CMD");
    let names = chosen.map_or(PYTHONS.map(PathBuf::from).into(), |name| vec![PathBuf::from(name)]);
    let find = |name: &PathBuf| match name.components().count() {
        1 => machine.find_program(name),
        _ => Some(folder.join(name)).filter(|path| path.is_file()),
    };
    let python = names.iter().find_map(find).ok_or_else(|| {
        err!("the Python runtime is missing: {} was not found", names[0].display())
            .hint("install Python 3, or set PULUMI_PYTHON_CMD to an interpreter")
    })?;
    Ok(machine.launch(python, folder))
}

/// The nearest folder that has the file, from the program's up to the project's.
fn within_project<'a>(codebase: &'a Codebase, name: &str) -> Option<&'a Path> {
    let inside = codebase.folder.ancestors().take_while(|folder| folder.starts_with(codebase.project.root()));
    let mut folders = [codebase.folder.as_path()].into_iter().chain(inside).chain([codebase.project.root()]);
    folders.find(|folder| folder.join(name).is_file())
}

async fn install_with_pip(codebase: &Codebase, events: &Events) -> Result<()> {
    let wanted = match (within_project(codebase, REQUIREMENTS), codebase.folder.join(MANIFEST).is_file()) {
        (Some(folder), _) => Some((folder, ["-r", REQUIREMENTS])),
        (None, true) => Some((codebase.folder.as_path(), ["-e", "."])),
        (None, false) => None,
    };
    let for_plugin =
        (codebase.is_plugin && wanted.is_some()).then(|| codebase.folder.join(PLUGIN_ENVIRONMENT));
    if let Some(environment) =
        named_environment(codebase)?.or(for_plugin).filter(|folder| !folder.join(VENV_PYTHON).is_file())
    {
        run_tool(system_python(codebase)?.args(["-m", "venv"]).args([environment]), events).await?;
    }
    let Some((folder, what)) = wanted else {
        events.say(Diagnostic::info(format!("There is no {REQUIREMENTS} in {}.", codebase.folder.display())));
        return Ok(());
    };
    let python = Toolchain::Pip.interpreter(codebase).await?;
    let pip = python.args(["-m", "pip", "install", "--disable-pip-version-check"]);
    run_tool(Launch { dir: folder.to_owned(), ..pip.args(what) }, events).await
}

/// The members of a uv workspace share the environment beside its lock file.
fn uv_environment(codebase: &Codebase) -> PathBuf {
    let home = codebase.folder_with("uv.lock").or_else(|| within_project(codebase, MANIFEST));
    let name = codebase.machine.variable("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv".as_ref());
    home.unwrap_or(codebase.project.root()).join(name)
}

async fn install_with_uv(codebase: &Codebase, events: &Events) -> Result<()> {
    let mut uv = codebase.tool("uv", "install it with `pipx install uv`, or choose the toolchain `pip`")?;
    let named = named_environment(codebase)?;
    if let Some(folder) = within_project(codebase, REQUIREMENTS)
        && !within_project(codebase, MANIFEST).is_some_and(declares_dependencies)
    {
        let environment = named.unwrap_or_else(|| uv_environment(codebase));
        run_tool(uv.clone().args(["venv", "--allow-existing"]).args([&environment]), events).await?;
        let install = uv.env("VIRTUAL_ENV", environment).args(["pip", "install", "-r"]);
        return run_tool(install.args([folder.join(REQUIREMENTS)]), events).await;
    }
    if let Some(folder) = named {
        uv = uv.env("UV_PROJECT_ENVIRONMENT", folder);
    }
    run_tool(uv.args(["sync"]), events).await
}

/// Many a `pyproject.toml` has only the settings of a formatter. One that cannot be read is left to its tool.
fn declares_dependencies(folder: &Path) -> bool {
    let manifest = text::read(&folder.join(MANIFEST)).ok().and_then(|text| text.parse::<DocumentMut>().ok());
    manifest.is_none_or(|manifest| {
        let listed = |key| manifest.get("project").and_then(|project| project.get(key)?.as_array());
        listed("dependencies").is_some_and(|listed| !listed.is_empty())
            || listed("dynamic").into_iter().flatten().any(|field| field.as_str() == Some("dependencies"))
    })
}

fn poetry(codebase: &Codebase) -> Result<Launch> {
    codebase.tool("poetry", "install it with `pipx install poetry`, or choose the toolchain `pip`")
}

async fn poetry_environment(codebase: &Codebase) -> Result<PathBuf> {
    let printed = output_of(poetry(codebase)?.args(["env", "info", "--path"])).await;
    let missing = |error: Error| {
        error.context("poetry has no environment for this project").hint("run `purlin install` to make it")
    };
    Ok(printed.map_err(missing)?.trim().into())
}
