//! What every command starts from: a folder, the project in it, and the backend.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use purlin_config::{Project, PurlinFile, StackFile};
use purlin_core::{Error, ErrorClass, Result, StackRef, err};
use purlin_state::Backend;

use crate::credentials::{self, Credentials};
use crate::keyring::Keyring;
use crate::plugins::Plugins;
use crate::scratch::Exported;
use crate::ui::{Ui, declined, needs_yes};
use crate::{Variables, variables};

/// What the library would otherwise take from the process.
#[derive(Default)]
pub struct WorkspaceOptions {
    /// Absolute. The project is in it or above it.
    pub folder: PathBuf,
    pub variables: Variables,
    pub user_home: Option<PathBuf>,
    /// The running program. Plugins beside it are found too.
    pub executable: Option<PathBuf>,
    /// How long to wait for a locked stack.
    pub lock_timeout: Duration,
    /// How much plugins are asked to log, as Pulumi's `--verbose` counts it.
    pub plugin_verbosity: u8,
    /// Show stacks as `organization/PROJECT/STACK`.
    pub full_stack_names: bool,
}

/// A folder with its project, backend and keys. What belongs to one deployment is in its `Job`.
#[derive(Clone)]
pub struct Workspace {
    pub folder: PathBuf,
    /// Where a relative backend starts from.
    pub(crate) origin: PathBuf,
    /// `PULUMI_HOME`.
    pub home: PathBuf,
    pub variables: Variables,
    pub ui: Arc<dyn Ui>,
    pub credentials: Credentials,
    pub keyring: Arc<Keyring>,
    pub plugins: Plugins,
    pub(crate) lock_timeout: Duration,
    pub(crate) author: Arc<OnceLock<String>>,
    full_stack_names: bool,
    project: OnceLock<Result<Option<Project>>>,
    backend: OnceLock<Result<Backend>>,
}

impl Workspace {
    /// Reads nothing yet: the project and the backend are opened when they are first needed.
    pub fn open(options: WorkspaceOptions, ui: Arc<dyn Ui>) -> Result<Self> {
        let WorkspaceOptions { folder, variables, user_home, lock_timeout, full_stack_names, .. } = options;
        let home = match variables.path(variables::PULUMI_HOME) {
            Some(home) => folder.join(home),
            None => user_home.as_ref().ok_or_else(credentials::no_home)?.join(".pulumi"),
        };
        Ok(Self {
            credentials: Credentials {
                variables: variables.clone(),
                home: home.clone(),
                user_home: user_home.clone(),
            },
            keyring: Arc::new(Keyring::new(variables.clone(), &home, ui.clone())),
            plugins: Plugins {
                variables: variables.clone(),
                exported: Exported::new(),
                folder: folder.clone(),
                home: home.clone(),
                user_home,
                executable: options.executable,
                verbosity: options.plugin_verbosity,
                debugged: Vec::new(),
            },
            origin: folder.clone(),
            folder,
            home,
            variables,
            ui,
            lock_timeout,
            full_stack_names,
            author: Arc::default(),
            project: OnceLock::new(),
            backend: OnceLock::new(),
        })
    }

    /// The keyring goes on asking through the first `Ui`.
    pub fn with_ui(&self, ui: Arc<dyn Ui>) -> Self {
        Self { ui, ..self.clone() }
    }

    /// As if purlin had been started there.
    pub fn in_folder(&self, folder: &Path) -> Self {
        Self { origin: folder.to_owned(), ..self.for_project_in(folder) }
    }

    /// For one project of an application. A backend that is given for all of them stays the same one.
    pub fn for_project_in(&self, folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            plugins: Plugins { folder: folder.to_owned(), ..self.plugins.clone() },
            project: OnceLock::new(),
            backend: OnceLock::new(),
            ..self.clone()
        }
    }

    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend: OnceLock::from(Ok(backend)), ..self }
    }

    pub fn project(&self) -> Result<Option<&Project>> {
        let found = self.project.get_or_init(|| Project::find(&self.folder));
        found.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    pub fn require_project(&self) -> Result<&Project> {
        self.project()?.ok_or_else(|| {
            let hint = match PurlinFile::find_application(&self.folder) {
                Ok(Some(_)) => "go to one project's folder or name it with -C; a deployment also takes --all",
                _ => "go to the project's folder, or name it with -C",
            };
            let folder = self.folder.display();
            err!("there is no Pulumi.yaml project file in {folder} or any folder above it").hint(hint)
        })
    }

    /// The project in this folder, if the stack is one of its own.
    pub fn project_of(&self, stack: &StackRef) -> Result<Option<&Project>> {
        Ok(self.project()?.filter(|project| project.name == stack.project))
    }

    pub fn require_project_of(&self, stack: &StackRef) -> Result<&Project> {
        let project = self.require_project()?;
        self.project_of(stack)?.ok_or_else(|| {
            err!("{stack} is not a stack of this folder's project, {}", project.name)
                .hint("run this in that project's folder")
        })
    }

    pub fn backend(&self) -> Result<Backend> {
        self.backend.get_or_init(|| self.open_backend(&self.backend_location()?)).clone()
    }

    pub fn parse_stack(&self, text: &str) -> Result<StackRef> {
        StackRef::parse(text, self.project()?.map(|project| project.name.as_str()))
    }

    /// As short as is clear from this folder.
    pub fn stack_label(&self, stack: &StackRef) -> String {
        let is_local = !self.full_stack_names && matches!(self.project_of(stack), Ok(Some(_)));
        if is_local { stack.name.clone() } else { stack.to_string() }
    }

    pub fn stack_file(&self, stack: &StackRef, chosen: Option<&Path>) -> Result<StackFile> {
        self.finish_key_change(stack, self.stack_file_as_found(stack, chosen)?)
    }

    /// `None` away from the folder of the stack's project.
    pub(crate) fn local_stack_file(&self, stack: &StackRef) -> Result<Option<StackFile>> {
        self.project_of(stack)?.map(|_| self.stack_file(stack, None)).transpose()
    }

    pub fn stack_file_as_found(&self, stack: &StackRef, chosen: Option<&Path>) -> Result<StackFile> {
        let project = self.require_project_of(stack)?;
        let path = chosen.map_or_else(|| project.stack_file_path(&stack.name), |path| self.folder.join(path));
        StackFile::load(&path, &project.name)
    }

    pub fn skips_confirmation(&self, yes: bool) -> bool {
        yes || self.variables.is_on(variables::SKIP_CONFIRMATIONS)
    }

    /// Where there is nobody to ask, only --yes will do.
    pub fn confirm(&self, yes: bool, question: &str) -> Result<()> {
        match (self.skips_confirmation(yes), self.ui.is_interactive()) {
            (true, _) => Ok(()),
            (false, true) => self.ui.confirm(question),
            (false, false) => Err(needs_yes()),
        }
    }

    /// Before a stack or an environment is removed.
    pub fn confirm_by_name(&self, yes: bool, what: &str, name: &str) -> Result<()> {
        let question = format!("This removes the {what} for good. Type `{name}` to confirm:");
        match (self.skips_confirmation(yes), self.ui.is_interactive()) {
            (true, _) => Ok(()),
            (false, true) if self.ui.ask(&question)?.trim() == name => Ok(()),
            (false, true) => Err(declined()),
            (false, false) => Err(needs_yes()),
        }
    }
}

pub(crate) fn missing_config_file(path: &Path) -> Error {
    err!("the settings file {} does not exist", path.display())
        .hint("check the path of --config-file")
        .class(ErrorClass::Usage)
}
