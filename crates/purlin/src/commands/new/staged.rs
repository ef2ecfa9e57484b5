//! `up TEMPLATE`: a project that lasts for one deployment.

use std::path::Path;

use purlin_core::{Context, Result, StackRef};
use purlin_workspace::Workspace;
use purlin_workspace::config::StackConfig;
use purlin_workspace::keyring::SecretsChoice;
use purlin_workspace::templates::render::Values;
use purlin_workspace::templates::template::Template;
use purlin_workspace::templates::{catalog, destination};
use tempfile::TempDir;

use super::questions::Questions;
use super::{given_settings, install_dependencies, save_answers, starters};
use crate::errors::replace_hint;
use crate::flags::ConfigFlags;

pub struct Staged {
    pub workspace: Workspace,
    pub stack: StackRef,
    _folder: TempDir,
}

impl Staged {
    /// A stack that exists is taken only if it is named, and then starts from its last settings. `config` is used up.
    pub fn new(
        workspace: &Workspace,
        template: &str,
        named: Option<&str>,
        config: &mut ConfigFlags,
        secrets: &SecretsChoice,
        yes: bool,
    ) -> Result<Self> {
        let offers = catalog::find(workspace, &starters::STARTERS, Some(template), false)?;
        let questions = Questions::new(workspace, yes)?;
        let offer = questions.choose(&offers)?;
        let project = named.and_then(|name| StackRef::parse(name, None).ok()).map(|stack| stack.project);
        let own_name = offer.name_or(template.trim_end_matches('/').trim_end_matches(".git"));
        let project = questions.project_name(project.as_deref(), Path::new(own_name))?;
        let stack = StackRef::parse(&questions.text("Stack name", named, "dev")?, Some(&project))?;
        let values = Values { project, description: offer.description(), runtime_options: Vec::new() };
        let mut template = Template::render(offer.files()?, &values)
            .with_context(|| format!("the template `{}`", offer.name))?;
        let folder = purlin_platform::access::private_folder("purlin-up-")?;
        destination::write(folder.path(), &template.files)?;
        let workspace = workspace.for_project_in(&fs_err::canonicalize(folder.path())?);

        let backend = workspace.backend()?;
        if named.is_none() {
            backend
                .check_free(&stack)
                .map_err(|error| replace_hint(error, "to update it, name it with --stack"))?;
        }
        let mut earlier =
            backend.find(&stack)?.map(|found| StackConfig::open(&workspace, found)).transpose()?;
        if let Some(earlier) = &mut earlier
            && !earlier.stack.history(0, 1)?.is_empty()
        {
            earlier.restore(true)?;
            let settings = earlier.file.settings();
            template.prompts.retain(|prompt| !settings.contains_key(&prompt.key));
        }
        let given = given_settings(&stack.project, &std::mem::take(&mut config.config), config.config_path)?;
        let answers = questions.config(&template, given)?;
        let create = || StackConfig::open(&workspace, workspace.create_stack(&stack, secrets)?);
        save_answers(earlier.map_or_else(create, Ok)?, answers)?;
        install_dependencies(&workspace, workspace.require_project()?)?;
        Ok(Self { workspace, stack, _folder: folder })
    }
}
