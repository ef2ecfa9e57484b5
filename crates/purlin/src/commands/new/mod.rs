//! `new`. Every question is asked, and every check made, before the first file is written.

mod questions;
mod staged;
mod starters;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;
use purlin_config::stack_file::Address;
use purlin_config::{Data, Project};
use purlin_core::{Context, Error, Result, StackRef};
use purlin_workspace::config::StackConfig;
use purlin_workspace::keyring::SecretsChoice;
use purlin_workspace::templates::render::Values;
use purlin_workspace::templates::template::Template;
use purlin_workspace::templates::{catalog, destination};
use purlin_workspace::{Workspace, variables};

use self::questions::{Answer, Questions};
pub use self::staged::Staged;
use super::config::split_pair;
use crate::arguments::first_given;
use crate::errors::{replace_hint, usage};
use crate::flags::SecretsFlag;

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
    secrets: SecretsFlag,
}

impl New {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let offers = catalog::find(workspace, &starters::STARTERS, self.template.as_deref(), self.offline)?;
        if self.list_templates {
            let rows = offers.iter().map(|offer| vec![offer.name.clone(), offer.description()]);
            return workspace.ui.print_table(&["TEMPLATE", "DESCRIPTION"], rows);
        }
        let questions = Questions::new(workspace, self.yes)?;
        self.check_flags()?;
        let offer = questions.choose(&offers)?;
        let folder =
            self.dir.as_ref().map_or_else(|| workspace.folder.clone(), |dir| workspace.folder.join(dir));
        let values = Values {
            project: questions.project_name(self.name.as_deref(), &folder)?,
            description: questions.text("Description", self.description.as_deref(), &offer.description())?,
            runtime_options: self.runtime_options()?,
        };
        let template = Template::render(offer.files()?, &values)
            .with_context(|| format!("the template `{}`", offer.name))?;
        destination::check(&folder, &template.files, self.force)?;
        let stack = (!self.generate_only)
            .then(|| self.plan_stack(&workspace.in_folder(&folder), &questions, &template, &values.project))
            .transpose()?;

        destination::write(&folder, &template.files)?;
        let workspace = workspace.in_folder(&fs_err::canonicalize(&folder)?);
        let project = workspace.require_project()?;
        workspace.ui.note(format!("Created project '{}' in {}", project.name, workspace.folder.display()));
        if let Some((name, answers)) = stack {
            create_stack(&workspace, &name, &self.secrets.choice(), answers).map_err(|error| {
                error.hint("the files are in place; go on with `purlin stack init` and `purlin install`")
            })?;
            install_dependencies(&workspace, project)?;
        }
        if let Some(text) = &template.quickstart {
            workspace.ui.note(text.trim_end());
        }
        workspace.ui.note(self.next_steps());
        Ok(())
    }

    fn check_flags(&self) -> Result<()> {
        let for_the_stack = [
            ("--config", !self.config.is_empty()),
            ("--secrets-provider", self.secrets.choice().chosen().is_some()),
        ];
        if let Some(flag) = first_given(for_the_stack).filter(|_| self.generate_only) {
            return Err(usage(format!("--generate-only creates no stack to save {flag} in"))
                .hint("leave out one of them"));
        }
        self.secrets.choice().check()
    }

    fn runtime_options(&self) -> Result<Vec<(String, Data)>> {
        let pairs = self.runtime_options.iter().map(|pair| split_pair(pair));
        pairs.map(|pair| pair.map(|(key, text)| (key.to_owned(), Data::infer(text)))).collect()
    }

    fn plan_stack(
        &self,
        workspace: &Workspace,
        questions: &Questions,
        template: &Template,
        project: &str,
    ) -> Result<(StackRef, Vec<Answer>)> {
        let name =
            StackRef::parse(&questions.text("Stack name", self.stack.as_deref(), "dev")?, Some(project))?;
        let config = workspace.folder.join(format!("Pulumi.{}.yaml", name.name));
        if !self.force && config.exists() {
            return Err(destination::would_overwrite(&[&config]));
        }
        // A backend that a project file names is known only once the files are there.
        let uses_default = |project: &Project| project.backend_url.is_none();
        let is_usual =
            !template.names_backend && workspace.project().is_ok_and(|found| found.is_none_or(uses_default));
        if is_usual {
            let hint = "choose another name for the project or the stack";
            workspace.backend()?.check_free(&name).map_err(|error| replace_hint(error, hint))?;
            self.secrets.choice().check_key_lasts(&workspace.keyring, &workspace.backend()?)?;
        }
        Ok((name, questions.config(template, given_settings(project, &self.config, self.config_path)?)?))
    }

    fn next_steps(&self) -> String {
        let go_there = |dir: &Path| Some(format!("`cd {}`, then ", shlex::try_quote(dir.to_str()?).ok()?));
        let install = if self.generate_only { "`purlin install`, then " } else { "" };
        let cd = self.dir.as_deref().and_then(go_there).unwrap_or_default();
        format!("To deploy it, run {cd}{install}`purlin up`.")
    }
}

fn given_settings(project: &str, pairs: &[String], are_paths: bool) -> Result<Vec<(Address, String)>> {
    let setting = |pair: &String| {
        let (key, text) = split_pair(pair)?;
        Ok((Address::parse(project, key, are_paths)?, text.to_owned()))
    };
    pairs.iter().map(setting).collect()
}

fn create_stack(
    workspace: &Workspace,
    name: &StackRef,
    secrets: &SecretsChoice,
    answers: Vec<Answer>,
) -> Result<()> {
    let config = StackConfig::open(workspace, workspace.create_stack(name, secrets)?)?;
    workspace.ui.note(format!("Created stack '{}'", workspace.stack_label(name)));
    workspace.select(Some(name))?;
    save_answers(config, answers)
}

fn save_answers(mut config: StackConfig<'_>, answers: Vec<Answer>) -> Result<()> {
    config.ensure_key()?;
    for Answer { address, value, is_secret } in answers {
        if value.is_structured() && !is_secret {
            config.file.set(&address, value)?;
        } else {
            config.set(&address, value.to_text(), is_secret)?;
        }
    }
    config.file.save()
}

fn install_dependencies(workspace: &Workspace, project: &Project) -> Result<()> {
    let names_providers = project.document.root.get("packages").is_some()
        || ["Purlin.yaml", "Purlin.lock"].iter().any(|name| project.root().join(name).exists());
    if project.runtime == "yaml" && !names_providers {
        return Ok(());
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("install").current_dir(project.root()).env(variables::PULUMI_HOME, &workspace.home);
    // Standard output may be for a deployment's JSON.
    command.stdout(std::io::stderr());
    if !workspace.ui.is_interactive() {
        command.arg("--non-interactive").stdin(Stdio::null());
    }
    if command.status()?.success() {
        return Ok(());
    }
    Err(Error::new("the project and its stack are created, but its dependencies are not installed").hint(
        format!("put right what is reported above, and run `purlin install` in {}", project.root().display()),
    ))
}
