//! Typed bindings for a provider or a component.

mod cargo;
mod folder;
mod loading;
mod node;
mod source;
mod target;

use purlin_core::{Context, Result};
use purlin_languages::Codebase;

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
    let loaded = Source::parse(workspace, project, source, parameters)?.load(workspace, project)?;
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

/// Generates the packages that a program takes from `sdks/` and that are not there, so they need not be committed.
pub fn restore(workspace: &Workspace, program: &Codebase) -> Result<()> {
    let Ok(Some(target)) = Target::of(program) else { return Ok(()) };
    for (name, modules) in target.restore_sdk_and_find_missing()? {
        let loaded = Source::named(&name).load(workspace, &program.project);
        let generated = loaded.and_then(|loaded| target.generate(&name, &loaded.model(&modules)?));
        generated.with_context(|| format!("cannot generate sdks/{name}"))?;
        workspace.ui.note(format!("Generated sdks/{name}."));
    }
    Ok(())
}
