//! Typed bindings for a provider or a component.

mod cargo;
mod folder;
mod loading;
mod node;
mod schema_json;
mod source;
mod target;

use std::path::Path;

use purlin_codegen::{python, typescript};
use purlin_config::{Data, edit};
use purlin_core::path::Segment;
use purlin_core::{Context, Result, err};
use purlin_languages::Codebase;

pub use self::loading::Loaded;
use self::loading::Purpose;
use self::source::Source;
use self::target::Target;
use crate::runtime::run_interruptible;
use crate::workspace::Workspace;

pub fn add(
    workspace: &Workspace,
    source: &str,
    parameters: &[String],
    modules: &[String],
    generate_only: bool,
) -> Result<()> {
    let project = workspace.require_project()?;
    let program = Codebase::of_project(project, workspace.plugins.machine()?)?;
    let target = Target::of(&program)?;
    let loaded = Source::parse(workspace, Some(project), source, parameters)?
        .load(workspace, Purpose::Adding(project))?;
    let Some(target) = target else {
        loaded.record(project)?;
        workspace.ui.note(format!("A YAML program can now use the package `{}`.", loaded.name));
        return Ok(());
    };
    let model = loaded.model(modules)?;
    target.generate(&loaded.name, &model)?;
    loaded.record(project)?;
    workspace.ui.note(format!("Generated {} in sdks/{}.", model.summary(), loaded.name));
    let link = target.link(&loaded.name, &model, modules)?;
    if link.needs_install && !generate_only {
        let events = workspace.ui.events();
        let installing = run_interruptible(workspace.ui.as_ref(), program.install_dependencies(&events));
        installing.map_err(|error| error.hint("the files are in place; go on with `purlin install`"))?;
    }
    workspace.ui.note(link.advice);
    Ok(())
}

/// Undoes `add`. What the package manager has installed stays until it runs again.
pub fn remove(workspace: &Workspace, name: &str) -> Result<()> {
    purlin_providers::check_package_name(name)?;
    let project = workspace.require_project()?;
    let target = Target::of(&Codebase::of_project(project, workspace.plugins.machine()?)?).ok().flatten();
    let mut was_there = target.map_or(Ok(false), |target| target.unlink(name))?;
    let mut data = Data::from(project.document.root.as_ref());
    let path = ["packages", name].map(|key| Segment::Key(key.into()));
    if data.get(&path).is_some() {
        data.remove(&path);
        edit::save(&project.path, &project.document, &data)?;
        was_there = true;
    }
    let mut lock = purlin_terraform::Lock::load(project.root())?;
    if lock.remove(name) {
        lock.save()?;
    } else if !was_there {
        return Err(err!("the project has no package `{name}`").hint("give the name that it has in sdks/"));
    }
    workspace
        .ui
        .note(format!("Removed `{name}` from the project. Its resources stay until an update deletes them."));
    Ok(())
}

/// Reads a package, and changes no project.
pub fn read(workspace: &Workspace, source: &str, parameters: &[String]) -> Result<Loaded> {
    Source::parse(workspace, None, source, parameters)?.load(workspace, Purpose::Reading)
}

pub fn schema_json(workspace: &Workspace, source: &str, parameters: &[String]) -> Result<serde_json::Value> {
    let loaded = Source::parse(workspace, None, source, parameters)?.load(workspace, Purpose::Printing)?;
    let published = loaded.text.as_deref().and_then(|text| serde_json::from_str(text).ok());
    published.map_or_else(|| schema_json::of(&loaded.name, &loaded.schema), Ok)
}

/// The languages whose bindings stand alone, outside a project.
pub const SDK_LANGUAGES: [&str; 2] = ["nodejs", "python"];

/// Writes the bindings into `out/LANGUAGE`.
pub fn generate(workspace: &Workspace, loaded: &Loaded, languages: &[&str], out: &Path) -> Result<()> {
    let model = loaded.model(&[])?;
    for language in languages {
        let files =
            if *language == "python" { python::generate(&model) } else { typescript::generate(&model) };
        folder::replace(&workspace.folder.join(out).join(language), &files)?;
        workspace.ui.note(format!("Generated {} in {}.", model.summary(), out.join(language).display()));
    }
    Ok(())
}

/// Generates the packages that a program takes from `sdks/` and that are not there, so they need not be committed.
pub fn restore(workspace: &Workspace, program: &Codebase) -> Result<()> {
    let Ok(Some(target)) = Target::of(program) else { return Ok(()) };
    for (name, modules) in target.restore_sdk_and_find_missing()? {
        let loaded = Source::named(&name).load(workspace, Purpose::Adding(&program.project));
        let generated = loaded.and_then(|loaded| target.generate(&name, &loaded.model(&modules)?));
        generated.with_context(|| format!("cannot generate sdks/{name}"))?;
        workspace.ui.note(format!("Generated sdks/{name}."));
    }
    Ok(())
}
