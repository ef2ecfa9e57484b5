//! What every command starts from: the folder, the project in it, and the backend.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use purlin_config::{Project, Settings, StackFile};
use purlin_core::{Error, Result, StackRef};
use purlin_state::{Backend, SharedIndex};

use crate::arguments::Global;
use crate::credentials;
use crate::environment::{self, Environment};
use crate::foresight::{Forecast, Foresight};
use crate::keyring::Keyring;
use crate::planning::Planning;
use crate::policing::{Chosen, PolicyFlags};
use crate::scratch::Variables;
use crate::source::Repositories;
use crate::terminal::{Terminal, declined, needs_yes};
use crate::trial::Trial;
use crate::upstream::Readings;

/// For this long, a run over many stacks does not look again for what other commands have changed.
const INDEX_LIFETIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Context {
    pub environment: Environment,
    /// Those of the variables that come from a stack's environments.
    pub exported: Variables,
    pub terminal: Terminal,
    pub cwd: PathBuf,
    /// Where a relative backend starts from.
    pub origin: PathBuf,
    /// `PULUMI_HOME`.
    pub home: PathBuf,
    pub keyring: Arc<Keyring>,
    pub lock_timeout: Duration,
    /// In the previews of a run over many stacks.
    pub foresight: Option<Arc<Foresight>>,
    /// In a run over many stacks.
    pub shared_index: Option<Arc<SharedIndex>>,
    /// What has been read of other stacks.
    pub readings: Arc<Readings>,
    pub planning: Arc<Planning>,
    pub repositories: Arc<Repositories>,
    /// The policy packs that were given by their folders.
    pub packs: Arc<[Chosen]>,
    /// Under `purlin test`.
    pub trial: Option<Arc<Trial>>,
    pub author: Arc<OnceLock<String>>,
    /// A worker has started this run.
    pub is_supervised: bool,
    pub is_approved: bool,
    full_stack_names: bool,
    project: OnceLock<Result<Option<Project>>>,
    backend: OnceLock<Result<Backend>>,
}

impl Context {
    pub fn new(global: &Global, environment: Environment, terminal: Terminal) -> Result<Self> {
        if let Some(folder) = &global.cwd {
            std::env::set_current_dir(folder)
                .map_err(|error| Error::from(error).context(format!("cannot go to {}", folder.display())))?;
        }
        let cwd = std::env::current_dir()?;
        let home = match environment.path(environment::PULUMI_HOME) {
            Some(home) => cwd.join(home),
            None => credentials::user_home()?.join(".pulumi"),
        };
        let keyring = Arc::new(Keyring::new(environment.clone(), &home, terminal));
        Ok(Self {
            environment,
            exported: Variables::new(),
            terminal,
            origin: cwd.clone(),
            cwd,
            home,
            keyring,
            lock_timeout: global.lock_timeout.unwrap_or_default(),
            is_supervised: global.supervised,
            is_approved: global.approved,
            foresight: None,
            shared_index: None,
            readings: Arc::default(),
            planning: Arc::default(),
            repositories: Arc::default(),
            packs: Arc::default(),
            trial: None,
            author: Arc::default(),
            full_stack_names: global.fully_qualify_stack_names,
            project: OnceLock::new(),
            backend: OnceLock::new(),
        })
    }

    /// As if purlin had been started there.
    pub fn in_folder(&self, folder: &Path) -> Self {
        Self { origin: folder.to_owned(), ..self.for_project_in(folder) }
    }

    /// For one project of an application. A backend that is given for all of them stays the same one.
    pub fn for_project_in(&self, folder: &Path) -> Self {
        Self { cwd: folder.to_owned(), project: OnceLock::new(), backend: OnceLock::new(), ..self.clone() }
    }

    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend: OnceLock::from(Ok(backend)), ..self }
    }

    /// What it says names the stack that it is about.
    pub fn labelled(&self, label: &str) -> Self {
        Self { terminal: self.terminal.labelled(label), ..self.clone() }
    }

    pub fn foreseeing(self, foresight: Arc<Foresight>) -> Self {
        Self { foresight: Some(foresight), ..self }
    }

    pub fn sharing_index(&self) -> Self {
        Self { shared_index: Some(Arc::new(SharedIndex::new(INDEX_LIFETIME))), ..self.clone() }
    }

    pub fn with_planning(&self, planning: Planning) -> Self {
        let terminal = if planning.prints_markdown { self.terminal.aside() } else { self.terminal };
        Self { terminal, planning: Arc::new(planning), ..self.clone() }
    }

    pub fn with_packs(&self, flags: &PolicyFlags) -> Result<Self> {
        Ok(Self { packs: flags.load(self)?.into(), ..self.clone() })
    }

    pub fn on_trial(&self, trial: Trial) -> Self {
        Self { trial: Some(Arc::new(trial)), ..self.clone() }
    }

    pub fn forecast_of(&self, stack: &StackRef) -> Option<Arc<Forecast>> {
        self.foresight.as_ref()?.of(stack)
    }

    pub fn reading_afresh(&self) -> Self {
        Self { readings: Arc::default(), ..self.clone() }
    }

    /// For programs and plugins. The backend, if it is open, and the keys go on with the user's own variables.
    pub fn exporting(&self, exported: Variables) -> Self {
        let mut environment = self.environment.clone();
        environment.0.extend(exported.clone());
        Self { environment, exported, ..self.clone() }
    }

    pub fn project(&self) -> Result<Option<&Project>> {
        self.project
            .get_or_init(|| Project::find(&self.cwd))
            .as_ref()
            .map(Option::as_ref)
            .map_err(Error::clone)
    }

    pub fn require_project(&self) -> Result<&Project> {
        self.project()?.ok_or_else(|| {
            Error::new(format!(
                "there is no Pulumi.yaml project file in {} or any folder above it",
                self.cwd.display()
            ))
            .hint(match Settings::find_application(&self.cwd) {
                Ok(Some(_)) => "go to one project's folder or name it with -C; a deployment also takes --all",
                _ => "go to the project's folder, or name it with -C",
            })
        })
    }

    /// The project in this folder, if the stack is one of its own.
    pub fn project_of(&self, stack: &StackRef) -> Result<Option<&Project>> {
        Ok(self.project()?.filter(|project| project.name == stack.project))
    }

    pub fn require_project_of(&self, stack: &StackRef) -> Result<&Project> {
        let project = self.require_project()?;
        self.project_of(stack)?.ok_or_else(|| {
            Error::new(format!("{stack} is not a stack of this folder's project, {}", project.name))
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

    pub fn stack_file_as_found(&self, stack: &StackRef, chosen: Option<&Path>) -> Result<StackFile> {
        let project = self.require_project_of(stack)?;
        StackFile::load(
            &chosen.map_or_else(|| project.stack_file_path(&stack.name), |path| self.cwd.join(path)),
            &project.name,
        )
    }

    pub fn skips_confirmation(&self, yes: bool) -> bool {
        yes || self.environment.flag(environment::SKIP_CONFIRMATIONS)
    }

    /// Where there is nobody to ask, only --yes will do.
    pub fn confirm(&self, yes: bool, question: &str) -> Result<()> {
        match (self.skips_confirmation(yes), self.terminal.interactive) {
            (true, _) => Ok(()),
            (false, true) => self.terminal.confirm(question),
            (false, false) => Err(needs_yes()),
        }
    }

    /// Before a stack or an environment is removed.
    pub fn confirm_by_name(&self, yes: bool, what: &str, name: &str) -> Result<()> {
        let question = format!("This removes the {what} for good. Type `{name}` to confirm:");
        match (self.skips_confirmation(yes), self.terminal.interactive) {
            (true, _) => Ok(()),
            (false, true) if self.terminal.ask(&question)?.trim() == name => Ok(()),
            (false, true) => Err(declined()),
            (false, false) => Err(needs_yes()),
        }
    }
}
