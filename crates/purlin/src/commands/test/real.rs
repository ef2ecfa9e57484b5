//! A test on real providers, with or without chaos.

use std::sync::Arc;

use purlin_core::{Error, ErrorClass, Result, StackRef};
use purlin_engine::Interrupts;
use purlin_report::text::one_line;
use purlin_testing::Script;
use purlin_testing::chaos::Storm;
use purlin_testing::guard::Guard;

use super::Test;
use super::checks::Checks;
use super::throwaway::{AT_ONCE, PREVIEWED, Step, Throwaway};
use crate::context::Context;
use crate::deploy::flags::Approval;
use crate::deploy::{self, Action};
use crate::trial::StandIn;

const REFRESH: Action = Action::Refresh { run_program: false };

struct Run<'a> {
    context: &'a Context,
    stack: Throwaway<'a>,
    guard: Arc<Guard>,
    interrupts: Interrupts,
    storms: usize,
}

pub fn run(
    context: &Context,
    model: &StackRef,
    test: &Test,
    seed: Option<u64>,
    checks: &mut Checks,
) -> Result<()> {
    Throwaway::remove_leftovers(context, &model.project, &checks.interrupts)?;
    let allowed =
        [Script::find(context.require_project()?.root(), None)?.allowed, test.allow.clone()].concat();
    let stack = Throwaway::create(context, model)?;
    let mut run = Run {
        context,
        guard: Guard::new(&stack.name().name, allowed),
        stack,
        interrupts: checks.interrupts.clone(),
        storms: 0,
    };
    seed.iter().for_each(|seed| context.terminal.note(format!("Chaos, with the seed {seed}")));
    checks.run("deploy", || run.deploy(seed));
    checks.run("a second preview is empty", || run.expect_no_changes());
    for (seed, round) in seed.into_iter().flat_map(|seed| (1..=test.rounds).map(move |round| (seed, round))) {
        checks.run(&format!("refresh and update converge, round {round}"), || run.weather(seed));
    }
    if let Some(program) = test.command.first() {
        checks.run(&format!("run {}", program.display()), || run.stack.run_command(&test.command));
    }
    if test.keep {
        return run.stack.keep();
    }
    if let Some(seed) = seed.filter(|_| !checks.are_stopped()) {
        _ = run.in_storm(seed, Action::Destroy { run_program: false, force: true });
    }
    context
        .terminal
        .note("Destroying the throwaway stack. Press Ctrl-C twice to leave that to the next test.");
    checks.insist("destroy", || {
        run.stack
            .destroy(Interrupts { stop: deploy::listen_in_background()?.abandon, ..Interrupts::default() })
    });
    Ok(())
}

impl Run<'_> {
    fn take(&mut self, action: Action, approval: Option<&Approval>, storm: Option<Arc<Storm>>) -> Result<()> {
        let (guard, is_stormy) =
            (matches!(action, Action::Update).then(|| self.guard.clone()), storm.is_some());
        let stand_in = match storm {
            Some(storm) => StandIn::Chaos(self.guard.clone(), storm),
            None => StandIn::Guarded(self.guard.clone()),
        };
        let taken = self.stack.take(Step { action, approval, stand_in }, &self.interrupts, |settings| {
            settings.policies.extend(guard.map(|guard| guard as _));
            // Then what fails does not depend on what happened to start first.
            (settings.continue_on_error, settings.expect_no_changes) = (is_stormy, approval.is_none());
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
    fn weather(&mut self, seed: u64) -> Result<()> {
        self.in_storm(seed, REFRESH)?;
        self.in_storm(seed, Action::Update)?;
        self.take(REFRESH, AT_ONCE, None)?;
        self.take(Action::Update, AT_ONCE, None)?;
        self.take(REFRESH, AT_ONCE, None)?;
        self.expect_no_changes()
    }

    /// It may well fail. Objects vanish in a refresh.
    fn in_storm(&mut self, seed: u64, action: Action) -> Result<()> {
        let standing = matches!(action, Action::Refresh { .. }).then(|| self.stack.snapshot()).transpose()?;
        let (storm, noun) = (Arc::new(Storm::new(seed, self.storms, standing.as_ref())), action.noun());
        let approval = if self.storms == 0 { PREVIEWED } else { AT_ONCE };
        self.storms += 1;
        let outcome = self.take(action, approval, Some(storm.clone()));
        let log = storm.log();
        log.iter().for_each(|line| {
            self.context.terminal.note(one_line(&format!("Chaos in {noun} {}: {line}", self.storms)))
        });
        match outcome {
            Err(error @ Error { class: ErrorClass::Cancelled, .. }) => Err(error),
            Err(error) if log.is_empty() && self.storms == 1 => Err(error),
            _ => Ok(()),
        }
    }
}
