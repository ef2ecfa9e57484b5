//! Runs policy packs against a state or a saved plan, with no deployment.

use std::path::Path;
use std::sync::{Arc, Mutex};

use purlin_config::text;
use purlin_core::json::Cipher;
use purlin_core::policy::Audit;
use purlin_core::step::Step;
use purlin_core::{Context, Error, Event, Events, Result, StackRef, err, lock};
use purlin_plans::{StackPlan, digests};
use purlin_policy::analysis;
use purlin_state::{Stack, State};

use super::packs::{ChosenPack, PolicyPacks, context_without_program};
use crate::keyring;
use crate::runtime::run_interruptible;
use crate::workspace::Workspace;

/// One stack, as policy packs are to judge it.
pub struct AnalyzedStack {
    pub name: StackRef,
    stack: Option<Stack>,
    state: State,
    steps: Vec<Step>,
    is_destroy: bool,
}

impl AnalyzedStack {
    /// Secrets that the keys at hand do not open stay sealed, and rules that read them undecided.
    pub fn new(workspace: &Workspace, name: StackRef, mut state: State, stack: Option<Stack>) -> Self {
        if let Err(error) = workspace.keyring.unseal(&name, &mut state) {
            workspace.ui.warn(err!("rules that read a secret stay undecided: {error}"));
        }
        Self { name, stack, state, steps: Vec::new(), is_destroy: false }
    }

    pub fn exported(workspace: &Workspace, path: &Path) -> Result<Self> {
        let state = State::parse(text::read_generated(path)?.as_bytes()).context(path.display())?;
        let first =
            state.snapshot.records.first().ok_or_else(|| err!("{} has no resources", path.display()))?;
        let name = StackRef::new(first.urn.project(), first.urn.stack())?;
        let stack = workspace.backend()?.find(&name)?;
        Ok(Self::new(workspace, name, state, stack))
    }

    /// A plan has only what changes, so the rest comes from the state that it starts from.
    pub fn planned(workspace: &Workspace, plan: &StackPlan, is_destroy: bool) -> Result<Self> {
        let name = StackRef::parse(&plan.name, None)?;
        let start = plan.state.as_ref().ok_or_else(|| {
            Error::new("a plan of Pulumi's lacks the inputs that do not change")
                .hint("save one with `purlin preview --save-plan FILE`")
        })?;
        let stack = workspace.backend()?.get(&name)?;
        let is_start =
            |state: &State| digests::of_state(&state.snapshot).is_ok_and(|digest| digest == start.digest);
        let earlier =
            || if start.version == 0 { Some(State::default()) } else { stack.version(start.version).ok() };
        let present = stack.load()?;
        let key = keyring::key_of(&present);
        let state = Some(present).filter(is_start).or_else(|| earlier().filter(is_start));
        let state = state.ok_or_else(|| {
            err!("the state that the plan of {name} starts from is gone").hint("make a new plan")
        })?;
        let base = Self::new(workspace, name, state, Some(stack));
        let cipher: Option<Arc<dyn Cipher>> = key.and_then(|key| workspace.keyring.open_quietly(&key));
        let steps =
            plan.steps.iter().map(|step| Ok(step.decode(cipher.as_deref(), &base.state.snapshot)?.step));
        Ok(Self { steps: steps.collect::<Result<_>>()?, is_destroy, ..base })
    }

    pub fn judge(&self, workspace: &Workspace, packs: &[ChosenPack]) -> Result<Audit> {
        let (plugins, stack, tags) = (&workspace.plugins, self.stack.as_ref(), Default::default());
        let policy_packs =
            PolicyPacks::new(workspace, plugins, &self.name, stack, tags, packs, self.is_destroy)?;
        let (audit, others) = (Arc::new(Mutex::new(Audit::default())), workspace.ui.events());
        let gathered = audit.clone();
        let events = Events::new(move |event| match event {
            Event::Pack(pack) => lock(&gathered).packs.push(pack),
            Event::Finding(finding) => lock(&gathered).findings.push(*finding),
            other => others.send(other),
        });
        for record in self.state.snapshot.records.iter().chain(self.steps.iter().map(|step| &step.record)) {
            events.learn_secrets_of(record);
        }
        let whole = analysis::whole(&self.name, &self.state.snapshot, self.steps.clone());
        let judged = run_interruptible(workspace.ui.as_ref(), async {
            let session =
                policy_packs.start(context_without_program(&self.name), self.is_destroy, &events).await?;
            for policy in &session.policies {
                for finding in analysis::judge(policy.as_ref(), &whole).await? {
                    events.send(Event::Finding(finding.into()));
                }
            }
            session.end().await;
            Ok(())
        });
        judged.map_err(|error| error.each(|said| said.message = events.redact(&said.message)))?;
        Ok(lock(&audit).clone())
    }
}
