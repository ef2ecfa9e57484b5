//! A test on real providers, with or without chaos.

use std::ffi::OsString;
use std::sync::Arc;

use purlin_core::{Error, ErrorClass, Result, StackRef};
use purlin_engine::Interrupts;
use purlin_report::text::one_line;
use purlin_testing::Script;
use purlin_testing::chaos::Faults;
use purlin_testing::guard::Guard;

use super::checks::Checks;
use super::test_run::TestProviders;
use super::throwaway::{AT_ONCE, PREVIEWED, Step, Throwaway};
use crate::deploy::{Action, Approval, Job};
use crate::runtime::listen_in_background;
use crate::workspace::Workspace;

const REFRESH: Action = Action::Refresh { run_program: false };

struct Run<'a> {
    workspace: &'a Workspace,
    stack: Throwaway<'a>,
    guard: Arc<Guard>,
    interrupts: Interrupts,
    storms: usize,
}

pub struct RealTest<'a> {
    /// Names or types whose objects may exist already.
    pub allow: &'a [String],
    /// How many times chaos deletes resources.
    pub rounds: usize,
    /// Leave the throwaway stack standing.
    pub keep: bool,
    pub command: &'a [OsString],
}

pub fn run(
    workspace: &Workspace,
    job: &Job,
    model: &StackRef,
    test: &RealTest<'_>,
    seed: Option<u64>,
    checks: &mut Checks,
) -> Result<()> {
    Throwaway::remove_leftovers(workspace, job, &model.project, &checks.interrupts)?;
    let allowed =
        [Script::find(workspace.require_project()?.root(), None)?.allowed, test.allow.to_vec()].concat();
    let stack = Throwaway::create(workspace, job, model)?;
    let guard = Guard::new(&stack.name().name, allowed);
    let mut run = Run { workspace, guard, stack, interrupts: checks.interrupts.clone(), storms: 0 };
    if let Some(seed) = seed {
        workspace.ui.note(format!("Chaos, with the seed {seed}"));
    }
    checks.run("deploy", || run.deploy(seed));
    checks.run("a second preview is empty", || run.expect_no_changes());
    for (seed, round) in seed.into_iter().flat_map(|seed| (1..=test.rounds).map(move |round| (seed, round))) {
        checks.run(&format!("refresh and update converge, round {round}"), || run.converge_after_chaos(seed));
    }
    if let Some(program) = test.command.first() {
        checks.run(&format!("run {}", program.display()), || run.stack.run_command(test.command));
    }
    if test.keep {
        return run.stack.keep();
    }
    if let Some(seed) = seed.filter(|_| !checks.are_stopped()) {
        _ = run.in_storm(seed, Action::Destroy { run_program: false, force: true });
    }
    workspace.ui.note("Destroying the throwaway stack. Press Ctrl-C twice to leave that to the next test.");
    checks.run_always("destroy", || {
        let stop = listen_in_background(workspace.ui.as_ref())?.abandon;
        run.stack.destroy(Interrupts { stop, ..Interrupts::default() })
    });
    Ok(())
}

impl Run<'_> {
    fn take(
        &mut self,
        action: Action,
        approval: Option<Approval>,
        faults: Option<Arc<Faults>>,
    ) -> Result<()> {
        let (guard, is_stormy) = (action.is_update().then(|| self.guard.clone()), faults.is_some());
        let providers = match faults {
            Some(faults) => TestProviders::Chaos(self.guard.clone(), faults),
            None => TestProviders::Guarded(self.guard.clone()),
        };
        let taken = self.stack.take(Step { action, approval, providers }, &self.interrupts, |options| {
            options.policies.extend(guard.map(|guard| guard as _));
            // Then what fails does not depend on what happened to start first.
            (options.continue_on_error, options.expect_no_changes) = (is_stormy, approval.is_none());
        });
        taken.map(drop)
    }

    fn deploy(&mut self, seed: Option<u64>) -> Result<()> {
        seed.map(|seed| self.in_storm(seed, Action::Update)).transpose()?;
        self.take(Action::Update, if seed.is_some() { AT_ONCE } else { PREVIEWED }, None)
    }

    fn expect_no_changes(&mut self) -> Result<()> {
        self.take(Action::Update, None, None)
    }

    /// One refresh and one update must be enough, whatever came before.
    fn converge_after_chaos(&mut self, seed: u64) -> Result<()> {
        self.in_storm(seed, REFRESH)?;
        self.in_storm(seed, Action::Update)?;
        self.take(REFRESH, AT_ONCE, None)?;
        self.take(Action::Update, AT_ONCE, None)?;
        self.take(REFRESH, AT_ONCE, None)?;
        self.expect_no_changes()
    }

    /// Runs the action with injected faults, so a failure is expected. A refresh also deletes objects.
    fn in_storm(&mut self, seed: u64, action: Action) -> Result<()> {
        let standing = matches!(action, Action::Refresh { .. }).then(|| self.stack.snapshot()).transpose()?;
        let (faults, noun) = (Arc::new(Faults::new(seed, self.storms, standing.as_ref())), action.noun());
        let approval = if self.storms == 0 { PREVIEWED } else { AT_ONCE };
        self.storms += 1;
        let outcome = self.take(action, approval, Some(faults.clone()));
        let log = faults.log();
        for line in &log {
            self.workspace.ui.note(one_line(&format!("Chaos in {noun} {}: {line}", self.storms)));
        }
        match outcome {
            Err(error @ Error { class: ErrorClass::Cancelled, .. }) => Err(error),
            Err(error) if log.is_empty() && self.storms == 1 => Err(error),
            _ => Ok(()),
        }
    }
}
