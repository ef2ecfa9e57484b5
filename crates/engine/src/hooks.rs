//! Runs a resource's hooks around its steps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use purlin_core::hook::{HookCall, HookPoint, NamedHook};
use purlin_core::step::{Op, Step};
use purlin_core::{Context, Diagnostic, Error, Record, Result, Urn, err, lock};

use crate::gate::Admitted;
use crate::run::Run;
use crate::state::RunResult;

/// Runs the hooks that the program has registered.
pub(crate) struct Hooks {
    pub run: Arc<Run>,
    pub registry: Mutex<HookRegistry>,
}

const MAX_RETRIES: usize = 100;

#[derive(Default)]
pub(crate) struct HookRegistry {
    /// By name, and by whether they are for errors.
    hooks: HashMap<(String, bool), NamedHook>,
    /// The steps of components whose after-hooks wait for their outputs.
    awaiting_outputs: HashMap<Urn, Step>,
}

/// The points before and after a step, and the records on either side of it.
fn occasions(step: &Step) -> [HookCall<'_>; 2] {
    let (points, old, new) = match step.op {
        Op::Update => {
            ([HookPoint::BeforeUpdate, HookPoint::AfterUpdate], step.old.as_deref(), Some(&*step.record))
        }
        Op::Create | Op::Replace => {
            ([HookPoint::BeforeCreate, HookPoint::AfterCreate], None, Some(&*step.record))
        }
        _ => ([HookPoint::BeforeDelete, HookPoint::AfterDelete], Some(&*step.record), None),
    };
    points.map(|point| HookCall { point, old, new, errors: &[] })
}

impl Hooks {
    pub fn add_hook(&self, hook: NamedHook) -> Result<()> {
        let (hooks, key) = (&mut lock(&self.registry).hooks, (hook.name.clone(), hook.is_for_errors));
        if hooks.contains_key(&key) {
            return Err(err!("the hook `{}` is already registered", hook.name)
                .hint("give each hook a name of its own"));
        }
        hooks.insert(key, hook);
        Ok(())
    }

    /// If one of these hooks fails, the step does not happen.
    pub async fn run_hooks_before(&self, step: &Admitted) -> RunResult {
        self.run.refuse_if_halted()?;
        self.run_hooks(&step.record, occasions(step)[0]).await.map(drop)
    }

    /// If one of these hooks fails, the run fails, but the step stays done.
    pub async fn run_hooks_after(&self, step: &Step) {
        let after = occasions(step)[1];
        if step.record.hooks.contains_key(&after.point) && !step.record.custom && after.new.is_some() {
            lock(&self.registry).awaiting_outputs.insert(step.urn().clone(), step.clone());
        } else if let Err(fault) = self.run_hooks(&step.record, after).await {
            self.run.fail(fault);
        }
    }

    /// A component is done only when it has its outputs.
    pub async fn run_hooks_after_outputs(&self, urn: &Urn) {
        let step = {
            let state = self.run.state();
            let record = state.record_of(urn).map(|id| state.ledger.record(id).clone());
            let step = lock(&self.registry).awaiting_outputs.remove(urn);
            step.zip(record).map(|(step, record)| Step { record, ..step })
        };
        if let Some(step) = step
            && let Err(fault) = self.run_hooks(&step.record, occasions(&step)[1]).await
        {
            self.run.fail(fault);
        }
    }

    /// Asks the error hooks. `errors` are those of the earlier tries, to which this one is added.
    pub async fn should_retry(&self, step: &Step, error: &Error, errors: &mut Vec<String>) -> bool {
        errors.insert(0, self.run.events.redact(&error.to_string()));
        let occasion = HookCall { point: HookPoint::OnError, errors, ..occasions(step)[0] };
        if self.run.halt.is_cancelled()
            || !self.run_hooks(&step.record, occasion).await.unwrap_or_else(|fault| {
                self.run.report(fault);
                false
            })
        {
            return false;
        }
        let message = match errors.len() {
            MAX_RETRIES.. => format!("giving up after {MAX_RETRIES} tries"),
            tries => format!(
                "retrying {} due to on-error hook request ({tries}/{MAX_RETRIES}): {error}",
                occasion.operation()
            ),
        };
        self.run.events.say(Diagnostic::warning(message).about(step.urn()));
        errors.len() < MAX_RETRIES
    }

    /// A hook that is missing should stop the run before the first delete.
    pub fn check_delete_hooks(&self, record: &Record) -> Result<()> {
        self.hooks_of(record, HookPoint::BeforeDelete)?;
        self.hooks_of(record, HookPoint::AfterDelete).map(drop)
    }

    async fn run_hooks(&self, record: &Record, occasion: HookCall<'_>) -> RunResult<bool> {
        let mut retry = false;
        let hooks = self.hooks_of(record, occasion.point)?;
        for hook in hooks.iter().filter(|hook| hook.runs_in_preview || !self.run.is_preview()) {
            let ran = self.run.unless_halted(hook.function.run(occasion)).await?;
            match ran.with_context(|| format!("the {:?} hook `{}` failed", occasion.point, hook.name)) {
                Ok(wish) => retry |= wish,
                Err(error) if hook.may_fail => {
                    self.run.events.say(Diagnostic::warning(error.to_string()).about(&record.urn))
                }
                Err(error) => return Err(error.about(&record.urn).into()),
            }
        }
        Ok(retry)
    }

    fn hooks_of(&self, record: &Record, point: HookPoint) -> Result<Vec<NamedHook>> {
        let Some(names) = record.hooks.get(&point).filter(|_| !self.run.options.skips_hooks) else {
            return Ok(Vec::new());
        };
        let state = self.run.state();
        let find = |name: &String| {
            lock(&self.registry).hooks.get(&(name.clone(), point == HookPoint::OnError)).cloned().ok_or_else(|| {
                let hint = match state.declared.is_empty() {
                    true => "hooks are part of the program: add --run-program",
                    false => "keep the hook in the program until the resource is deleted, or first take it off the resource",
                };
                err!("its hook `{name}` was not registered").hint(hint).about(&record.urn)
            })
        };
        // Without the program there is nobody to ask about an error, which is no reason to refuse a delete.
        names.iter().map(find).filter(|found| found.is_ok() || point != HookPoint::OnError).collect()
    }
}
