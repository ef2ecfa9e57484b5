//! A stack that lives for one test. Its lock is held all that time, so one that can be locked is a leftover.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use purlin_config::cipher::random_bytes;
use purlin_core::json::{self, Secrets};
use purlin_core::redact::Redactor;
use purlin_core::{Diagnostic, ErrorClass, Record, Result, Snapshot, StackRef, count_of, err, listed};
use purlin_engine::{EngineOptions, Interrupts};
use purlin_environments::Depth;
use purlin_planner::sharing::is_managed;
use purlin_state::{Stack, State, THROWAWAY_TAG, Writer};

use super::test_run::{TestProviders, TestRun};
use crate::deploy::{self, Action, Approval, Job, Options, Request};
use crate::keyring;
use crate::scratch::Scratch;
use crate::stack_environment::StackEnvironment;
use crate::stacks::outputs::{bare, variable_for};
use crate::workspace::Workspace;

const PREFIX: &str = "test-";

pub const PREVIEWED: Option<Approval> = Some(Approval { yes: true, skip_preview: false });
pub const AT_ONCE: Option<Approval> = Some(Approval { yes: true, skip_preview: true });

pub struct Throwaway<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    writer: Writer,
    model: String,
    /// `None` if the model has no config file.
    file: Option<PathBuf>,
}

/// One deployment.
pub struct Step {
    pub action: Action,
    pub approval: Option<Approval>,
    pub providers: TestProviders,
}

pub fn is_name(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == 8 && hex::decode(rest).is_ok())
}

impl<'a> Throwaway<'a> {
    /// The new stack shares the key of `model`, whose config it uses.
    pub fn create(workspace: &'a Workspace, job: &'a Job, model: &StackRef) -> Result<Self> {
        let (backend, name) = (
            workspace.backend()?,
            StackRef::new(&model.project, &format!("{PREFIX}{}", hex::encode(random_bytes::<4>()?)))?,
        );
        let file = workspace.stack_file(model, None)?;
        let known = backend
            .find(model)?
            .map(|stack| stack.load())
            .transpose()?
            .as_ref()
            .and_then(keyring::key_of)
            .or(file.key());
        let key = known
            .map_or_else(|| workspace.keyring.create_for(&backend, file.secrets_provider().as_deref()), Ok)?;
        workspace.keyring.open(&key, &model.label())?;
        let own = Self::of(
            workspace,
            job,
            &backend.create(&name, State::new(Some(keyring::provider_of(&key))), Secrets::AlreadySealed)?,
            &model.name,
        )?;
        own.writer.set_tags(BTreeMap::from([(THROWAWAY_TAG.into(), model.name.clone())]))?;
        workspace
            .ui
            .note(format!("Created the throwaway stack {}, with the settings of {}", name.name, model.name));
        Ok(own)
    }

    pub fn of(workspace: &'a Workspace, job: &'a Job, stack: &Stack, model: &str) -> Result<Self> {
        let file = Some(workspace.require_project()?.stack_file_path(model)).filter(|path| path.exists());
        Ok(Self { workspace, job, writer: workspace.lock(stack)?, model: model.into(), file })
    }

    /// Destroys the stacks of earlier tests. A failure only gets a warning, so that this test can still run.
    pub fn remove_leftovers(
        workspace: &Workspace,
        job: &Job,
        project: &str,
        interrupts: &Interrupts,
    ) -> Result<()> {
        let mut hasty = workspace.clone();
        hasty.lock_timeout = Duration::ZERO;
        for stack in
            workspace.backend()?.list(Some(project))?.iter().filter(|stack| is_name(&stack.name.name))
        {
            let Some(leftover) = stack
                .tags()?
                .get(THROWAWAY_TAG)
                .and_then(|model| Throwaway::of(&hasty, job, stack, model).ok())
            else {
                continue;
            };
            // It may have been kept or removed just before its lock came free.
            if stack.is_throwaway()? && !interrupts.stop.is_cancelled() {
                workspace
                    .ui
                    .note(format!("Removing {}, which an earlier test has left behind", stack.name.name));
                leftover
                    .destroy(interrupts.clone())
                    .err()
                    .into_iter()
                    .for_each(|error| workspace.ui.warn(error));
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &StackRef {
        &self.writer.stack.name
    }

    /// With its secrets in clear.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut state = self.writer.state()?;
        self.workspace.keyring.unseal(self.name(), &mut state).map(|()| state.snapshot)
    }

    /// An error has what the deployment reported.
    pub fn take(
        &mut self,
        Step { action, approval, providers }: Step,
        interrupts: &Interrupts,
        adjust: impl FnOnce(&mut EngineOptions),
    ) -> Result<Snapshot> {
        let test = Arc::new(TestRun::new(&self.model, providers));
        let options = Options { config_file: self.file.clone(), ..Options::default() };
        let job = Job { options, approval, test: Some(test.clone()), ..self.job.clone() };
        let mut engine_options = job.options.engine_options(self.workspace)?;
        adjust(&mut engine_options);
        let request =
            Request { validate_config: matches!(action, Action::Update), action, job: &job, engine_options };
        deploy::run_locked(self.workspace, &mut self.writer, request, interrupts.clone()).map_err(
            |mut error| {
                error.diagnostics.extend(test.problems().into_iter().map(Diagnostic::info));
                error
            },
        )
    }

    /// It gets the outputs, and what the model's environments export. Secrets are masked in what it prints.
    pub fn run_command(&self, words: &[OsString]) -> Result<()> {
        let (workspace, Some((program, arguments))) = (self.workspace, words.split_first()) else {
            return Ok(());
        };
        let file = workspace.stack_file(self.name(), self.file.as_deref())?;
        let environment =
            StackEnvironment::of_file(workspace, workspace.require_project()?, &file, Depth::Opened)?;
        let ((exported, _files), outputs) = (
            Scratch::for_exports(&environment.exports)?,
            self.snapshot()?.outputs().cloned().unwrap_or_default(),
        );
        let mut redactor = Redactor::default();
        environment.secrets.iter().for_each(|secret| redactor.learn(secret));
        outputs.values().for_each(|value| redactor.learn_from(value));
        let has_secrets =
            !environment.secrets.is_empty() || outputs.values().any(|value| value.contains_secret());
        let (outputs, mut command) =
            (json::encode_properties(&outputs, Secrets::Shown)?, Command::new(program));
        command
            .args(arguments)
            .envs(exported)
            .envs(outputs.iter().map(|(name, value)| (variable_for(name), bare(value))));
        command
            .env("PURLIN_OUTPUTS", serde_json::Value::Object(outputs).to_string())
            .env("PURLIN_TEST_STACK", &self.name().name);
        match workspace.ui.run_command(command, has_secrets.then_some(redactor))? {
            0 => Ok(()),
            code => Err(err!("it exited with {code}").class(ErrorClass::Passed(code))),
        }
    }

    /// Turns the throwaway stack into an ordinary one.
    pub fn keep(self) -> Result<()> {
        let name = &self.name().name;
        if let Some(file) = &self.file {
            fs_err::copy(file, self.workspace.require_project()?.stack_file_path(name))?;
        }
        self.writer.set_tags(BTreeMap::new())?;
        self.workspace
            .ui
            .note(format!("The stack {name} is kept. `purlin destroy --stack {name} --remove` removes it."));
        Ok(())
    }

    /// If anything is left, the stack stays for the next test to try again.
    pub fn destroy(mut self, interrupts: Interrupts) -> Result<()> {
        let (mut state, name) = (self.writer.state()?, self.name().name.clone());
        let records = state.snapshot.records.clone();
        if records.iter().any(|record| record.protect) {
            state.snapshot.records.iter_mut().for_each(|record| Arc::make_mut(record).protect = false);
            self.writer.save(state, Secrets::AlreadySealed)?;
        }
        let run_program = records.iter().any(|record| !record.hooks.is_empty());
        let mut destroy = |refresh_first| {
            let step = Step {
                action: Action::Destroy { run_program, force: true },
                approval: AT_ONCE,
                providers: TestProviders::None,
            };
            self.take(step, &interrupts, |engine_options| {
                (engine_options.continue_on_error, engine_options.refresh_first) = (true, refresh_first)
            })
        };
        // Some providers refuse to delete what is gone already.
        let left = destroy(false)
            .or_else(|error| if error.class == ErrorClass::Cancelled { Err(error) } else { destroy(true) });
        let remedy = format!("the next test tries again; so does `purlin destroy --stack {name} --remove`");
        let pending = left
            .map_err(|mut error| {
                error.diagnostics.extend(err!("the stack {name} is still there").hint(&remedy).diagnostics);
                error
            })?
            .pending
            .len();
        if pending > 0 {
            return Err(err!(
                "the stack {name} has {}, which may have made objects",
                count_of(pending, "unanswered call")
            )
            .hint(format!("look for those, and then run `purlin stack rm --force {name}`")));
        }
        let is_left =
            |record: &&Arc<Record>| record.retain_on_delete && record.has_object() && is_managed(record);
        let retained = Vec::from_iter(
            records
                .iter()
                .filter(is_left)
                .map(|record| format!("{} ({})", record.urn.name(), record.id_or_empty())),
        );
        if !retained.is_empty() {
            self.workspace.ui.say(&Diagnostic::warning(format!(
                "`retainOnDelete` has left these behind: {}",
                listed(&retained)
            )));
        }
        self.writer.remove().map(drop)
    }
}
