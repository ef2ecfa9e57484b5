//! `new`. Every question is asked, and every check made, before the first file is written.

mod catalog;
pub mod destination;
mod questions;
mod render;
mod starters;
mod template;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;
use purlin_config::stack_file::Address;
use purlin_config::{Data, Project};
use purlin_core::{Error, ErrorClass, Result, StackRef};

use self::questions::{Answer, Questions};
use self::render::Values;
pub use self::template::File;
use self::template::Template;
use crate::arguments::first_given;
use crate::commands::config::{Settings, split_pair};
use crate::context::Context;
use crate::keyring::SecretsChoice;
use crate::{environment, terminal};

#[derive(Args)]
pub struct New {
    /// A starter (yaml, python, typescript, go or rust), a folder or a git URL
    template: Option<String>,
    /// The project's name [default: the folder's]
    #[arg(short, long)]
    name: Option<String>,
    /// The project's description
    #[arg(short, long, value_name = "TEXT")]
    description: Option<String>,
    /// The first stack's name [default: dev]
    #[arg(short, long, value_name = "STACK")]
    stack: Option<String>,
    /// Where to put the project [default: this folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A setting for the stack. Repeatable
    #[arg(short, long, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// Read the keys of --config as paths into lists and objects
    #[arg(long)]
    config_path: bool,
    /// Go ahead without asking, and take the defaults
    #[arg(short, long)]
    yes: bool,
    /// Overwrite files that are there
    #[arg(short, long)]
    force: bool,
    /// Only write the files: create no stack, and install nothing
    #[arg(short, long)]
    generate_only: bool,
    /// List the starters, or the templates in the folder or repository
    #[arg(short, long)]
    list_templates: bool,
    /// Use a repository as it was last fetched
    #[arg(short, long)]
    offline: bool,
    /// An entry for `runtime.options` in Pulumi.yaml. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    runtime_options: Vec<String>,
    #[command(flatten)]
    secrets: SecretsChoice,
}

impl New {
    pub fn run(self, context: &Context) -> Result<()> {
        let offers = catalog::find(context, self.template.as_deref(), self.offline)?;
        if self.list_templates {
            let rows = offers.iter().map(|offer| vec![offer.name.clone(), offer.description()]);
            return context.terminal.print_table(&["TEMPLATE", "DESCRIPTION"], rows);
        }
        let takes_defaults = context.skips_confirmation(self.yes);
        if !takes_defaults && !context.terminal.interactive {
            return Err(terminal::needs_yes());
        }
        self.check_flags()?;
        let questions = Questions { terminal: context.terminal, takes_defaults };
        let offer = questions.choose(&offers)?;
        let folder = self.dir.as_ref().map_or_else(|| context.cwd.clone(), |dir| context.cwd.join(dir));
        let values = Values {
            project: questions.project_name(self.name.as_deref(), &folder)?,
            description: questions.text("Description", self.description.as_deref(), &offer.description())?,
            runtime_options: self.runtime_options()?,
        };
        let template = Template::render(offer.files()?, &values)
            .map_err(|error| error.context(format!("the template `{}`", offer.name)))?;
        destination::check(&folder, &template.files, self.force)?;
        let stack = (!self.generate_only)
            .then(|| self.plan_stack(&context.in_folder(&folder), &questions, &template, &values.project))
            .transpose()?;

        destination::write(&folder, &template.files)?;
        let context = context.in_folder(&fs_err::canonicalize(&folder)?);
        let project = context.require_project()?;
        context.terminal.note(format!("Created project '{}' in {}", project.name, context.cwd.display()));
        if let Some((name, answers)) = stack {
            create_stack(&context, &name, &self.secrets, answers).map_err(|error| {
                error.hint("the files are in place; go on with `purlin stack init` and `purlin install`")
            })?;
            install_dependencies(&context, project)?;
        }
        template.quickstart.iter().for_each(|text| context.terminal.note(text.trim_end()));
        context.terminal.note(self.next_steps());
        Ok(())
    }

    fn check_flags(&self) -> Result<()> {
        let for_the_stack =
            [("--config", !self.config.is_empty()), ("--secrets-provider", self.secrets.chosen().is_some())];
        if let Some(flag) = first_given(for_the_stack).filter(|_| self.generate_only) {
            return Err(Error::new(format!("--generate-only creates no stack to save {flag} in"))
                .hint("leave out one of them")
                .class(ErrorClass::Usage));
        }
        self.secrets.check()
    }

    fn runtime_options(&self) -> Result<Vec<(String, Data)>> {
        let pairs = self.runtime_options.iter().map(|pair| split_pair(pair));
        pairs.map(|pair| pair.map(|(key, text)| (key.to_owned(), Data::infer(text)))).collect()
    }

    fn plan_stack(
        &self,
        context: &Context,
        questions: &Questions,
        template: &Template,
        project: &str,
    ) -> Result<(StackRef, Vec<Answer>)> {
        let name =
            StackRef::parse(&questions.text("Stack name", self.stack.as_deref(), "dev")?, Some(project))?;
        let settings = context.cwd.join(format!("Pulumi.{}.yaml", name.name));
        if !self.force && settings.exists() {
            return Err(destination::would_overwrite(&[&settings]));
        }
        // A backend that a project file names is known only once the files are there.
        let is_usual = !template.names_backend
            && context.project().is_ok_and(|own| own.is_none_or(|own| own.backend_url.is_none()));
        if is_usual {
            context.backend()?.check_free(&name).map_err(|error| {
                error.each(|own| own.hint = Some("choose another name for the project or the stack".into()))
            })?;
            self.secrets.check_key_lasts(&context.keyring, &context.backend()?)?;
        }
        let given = self.config.iter().map(|pair| {
            let (key, text) = split_pair(pair)?;
            Ok((Address::parse(project, key, self.config_path)?, text.to_owned()))
        });
        Ok((name, questions.settings(template, given.collect::<Result<_>>()?)?))
    }

    fn next_steps(&self) -> String {
        let go_there = |dir: &Path| Some(format!("`cd {}`, then ", shlex::try_quote(dir.to_str()?).ok()?));
        let install = if self.generate_only { "`purlin install`, then " } else { "" };
        format!(
            "To deploy it, run {}{install}`purlin up`.",
            self.dir.as_deref().and_then(go_there).unwrap_or_default()
        )
    }
}

fn create_stack(
    context: &Context,
    name: &StackRef,
    secrets: &SecretsChoice,
    answers: Vec<Answer>,
) -> Result<()> {
    let mut settings = Settings::open(context, context.create_stack(name, secrets)?)?;
    context.terminal.note(format!("Created stack '{}'", context.stack_label(name)));
    context.select(Some(name))?;
    settings.ensure_key()?;
    for Answer { address, value, is_secret } in answers {
        match value {
            structured if structured.is_structured() && !is_secret => {
                settings.file.set(&address, structured)?
            }
            value => settings.set(&address, value.to_text(), is_secret)?,
        }
    }
    settings.file.save()
}

fn install_dependencies(context: &Context, project: &Project) -> Result<()> {
    let names_providers = project.document.root.get("packages").is_some()
        || ["Purlin.yaml", "Purlin.lock"].iter().any(|name| project.root().join(name).exists());
    if project.runtime == "yaml" && !names_providers {
        return Ok(());
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("install").current_dir(project.root()).env(environment::PULUMI_HOME, &context.home);
    if !context.terminal.interactive {
        command.arg("--non-interactive").stdin(Stdio::null());
    }
    if command.status()?.success() {
        return Ok(());
    }
    Err(Error::new("the project and its stack are created, but its dependencies are not installed").hint(
        format!("put right what is reported above, and run `purlin install` in {}", project.root().display()),
    ))
}
