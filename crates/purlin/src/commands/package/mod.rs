//! `package add`: typed bindings for a provider or a component.

mod cargo;
mod folder;
mod loading;
mod node;
mod source;
mod target;

use clap::{Args, Subcommand};
use purlin_config::Project;
use purlin_core::Result;
use purlin_languages::Workspace;

use self::source::Source;
use self::target::Target;
use crate::context::Context;
use crate::deploy;

#[derive(Subcommand)]
pub enum PackageCommand {
    /// Generate a package's types into sdks/NAME, and add them to the project
    Add(Add),
}

#[derive(Args)]
pub struct Add {
    /// A provider such as aws, random@4.18.0 or hashicorp/time; a folder or git URL of components; or a schema's file
    source: String,
    /// The parameters, for a plugin that makes its package of them
    #[arg(value_name = "PARAMETER")]
    parameters: Vec<String>,
    /// Generate only this module, or several such as s3,iam. Repeatable
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    module: Vec<String>,
    /// Only write the files: install nothing
    #[arg(short, long)]
    generate_only: bool,
}

impl PackageCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let (Self::Add(add), project) = (self, context.require_project()?);
        let workspace = Workspace::of_project(project, context.machine()?)?;
        let target = Target::of(&workspace)?;
        let loaded = Source::parse(context, project, &add.source, &add.parameters)?.load(context, project)?;
        let Some(target) = target else {
            loaded.record(project)?;
            context.terminal.note(format!("A YAML program can now use the package `{}`.", loaded.name));
            return Ok(());
        };
        let model = loaded.model(&add.module)?;
        target.generate(&loaded.name, &model)?;
        loaded.record(project)?;
        context.terminal.note(format!("Generated {} in sdks/{}.", model.summary(), loaded.name));
        let link = target.link(&loaded.name, &model, &add.module)?;
        if link.needs_install && !add.generate_only {
            let events = context.terminal.events();
            let installing =
                deploy::block_on(deploy::until_interrupted(workspace.install_dependencies(&events)));
            installing.map_err(|error| error.hint("the files are in place; go on with `purlin install`"))?;
        }
        context.terminal.note(link.advice);
        Ok(())
    }
}

/// Generates the packages that a program takes from `sdks/` and that are not there, so they need not be committed.
pub fn restore(context: &Context, workspace: &Workspace) -> Result<()> {
    let Ok(Some(target)) = Target::of(workspace) else { return Ok(()) };
    for (name, modules) in target.restore_sdk_and_find_missing()? {
        let generate = |project: &Project| {
            let loaded = Source::named(&name).load(context, project)?;
            target.generate(&name, &loaded.model(&modules)?)
        };
        generate(&workspace.project)
            .map_err(|error| error.context(format!("cannot generate sdks/{name}")))?;
        context.terminal.note(format!("Generated sdks/{name}."));
    }
    Ok(())
}
