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
use purlin_state::{Stack, THROWAWAY_TAG, Writer};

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
        let backend = workspace.backend()?;
        let name = StackRef::new(&model.project, &format!("{PREFIX}{}", hex::encode(random_bytes::<4>()?)))?;
        let file = workspace.stack_file(model, None)?;
        let state = backend.find(model)?.map(|stack| stack.load()).transpose()?;
        let create = || workspace.keyring.create_for(&backend, file.secrets_provider().as_deref());
        let key = state.as_ref().and_then(keyring::key_of).or(file.key()).map_or_else(create, Ok)?;
        workspace.keyring.open(&key, &model.label())?;
        let created =
            Self::of(workspace, job, &keyring::create_empty_stack(&backend, &name, &key)?, &model.name)?;
        created.writer.set_tags(BTreeMap::from([(THROWAWAY_TAG.into(), model.name.clone())]))?;
        let note = format!("Created the throwaway stack {}, with the settings of {}", name.name, model.name);
        workspace.ui.note(note);
        Ok(created)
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
        let (stacks, ui) = (workspace.backend()?.list(Some(project))?, &workspace.ui);
        for stack in stacks.iter().filter(|stack| is_name(&stack.name.name)) {
            let Some(model) = stack.tags()?.remove(THROWAWAY_TAG) else { continue };
            let Ok(leftover) = Throwaway::of(&hasty, job, stack, &model) else { continue };
            // It may have been kept or removed just before its lock came free.
            if stack.is_throwaway()? && !interrupts.stop.is_cancelled() {
                ui.note(format!("Removing {}, which an earlier test has left behind", stack.name.name));
                if let Err(error) = leftover.destroy(interrupts.clone()) {
                    ui.warn(error);
                }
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
        let request = Request { validate_config: action.is_update(), action, job: &job, engine_options };
        let result = deploy::run_locked(self.workspace, &mut self.writer, request, interrupts.clone());
        result.map_err(|mut error| {
            error.diagnostics.extend(test.problems().into_iter().map(Diagnostic::info));
            error
        })
    }

    /// It gets the outputs, and what the model's environments export. Secrets are masked in what it prints.
    pub fn run_command(&self, words: &[OsString]) -> Result<()> {
        let Some((program, arguments)) = words.split_first() else { return Ok(()) };
        let workspace = self.workspace;
        let file = workspace.stack_file(self.name(), self.file.as_deref())?;
        let environment =
            StackEnvironment::of_file(workspace, workspace.require_project()?, &file, Depth::Opened)?;
        let (exported, _files) = Scratch::for_exports(&environment.exports)?;
        let outputs = self.snapshot()?.outputs().cloned().unwrap_or_default();
        let mut redactor = Redactor::default();
        environment.secrets.iter().for_each(|secret| redactor.learn(secret));
        outputs.values().for_each(|value| redactor.learn_from(value));
        let has_secrets =
            !environment.secrets.is_empty() || outputs.values().any(|value| value.contains_secret());
        let outputs = json::encode_properties(&outputs, Secrets::Shown)?;
        let mut command = Command::new(program);
        command.args(arguments).envs(exported);
        command.envs(outputs.iter().map(|(name, value)| (variable_for(name), bare(value))));
        command.env("PURLIN_OUTPUTS", serde_json::Value::Object(outputs).to_string());
        command.env("PURLIN_TEST_STACK", &self.name().name);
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
        let note = format!("The stack {name} is kept. `purlin destroy --stack {name} --remove` removes it.");
        self.workspace.ui.note(note);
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
            let action = Action::Destroy { run_program, force: true };
            let step = Step { action, approval: AT_ONCE, providers: TestProviders::None };
            self.take(step, &interrupts, |engine_options| {
                (engine_options.continue_on_error, engine_options.refresh_first) = (true, refresh_first)
            })
        };
        // Some providers refuse to delete what is gone already.
        let left = destroy(false)
            .or_else(|error| if error.class == ErrorClass::Cancelled { Err(error) } else { destroy(true) });
        let remedy = format!("the next test tries again; so does `purlin destroy --stack {name} --remove`");
        let left = left.map_err(|mut error| {
            error.diagnostics.extend(err!("the stack {name} is still there").hint(&remedy).diagnostics);
            error
        })?;
        if !left.pending.is_empty() {
            let calls = count_of(left.pending.len(), "unanswered call");
            return Err(err!("the stack {name} has {calls}, which may have made objects")
                .hint(format!("look for those, and then run `purlin stack rm --force {name}`")));
        }
        let is_left =
            |record: &&Arc<Record>| record.retain_on_delete && record.has_object() && is_managed(record);
        let describe = |record: &Arc<Record>| {
            format!("{} ({})", record.urn.name(), record.stored_id().unwrap_or_default())
        };
        let retained = Vec::from_iter(records.iter().filter(is_left).map(describe));
        if !retained.is_empty() {
            self.workspace.ui.warn(err!("`retainOnDelete` has left these behind: {}", listed(&retained)));
        }
        self.writer.remove().map(drop)
    }
}
