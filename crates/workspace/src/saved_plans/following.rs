//! Holding a deployment to the plan that it was given.

use std::sync::Arc;

use purlin_core::policy::{Finding, Policy};
use purlin_core::{Diagnostic, Error, ErrorClass, Result, StackRef, err, listed};
use purlin_engine::EngineOptions;
use purlin_planner::plan_constraint::PlanConstraint;
use purlin_planner::targets::Scope;
use purlin_plans::{Options, StackPlan, StateVersion};
use purlin_providers::FoundPlugin;

use super::{SavedPlans, digests};
use crate::deploy::Prepared;

impl SavedPlans {
    /// Fails for a stack that the plan is not about.
    pub fn plan_for(&self, stack: &StackRef) -> Result<Option<&StackPlan>> {
        let Some(plan) = self.given_plan() else { return Ok(None) };
        let other = || {
            let names = Vec::from_iter(plan.stacks.iter().map(|stack| &stack.name));
            err!("the plan is for {}, and not for {stack}", listed(&names))
                .hint("name the plan's stack with --stack; to promote a release, plan each stack with the same --manifest")
        };
        plan.stacks.iter().find(|other| other.name == stack.to_string()).map(Some).ok_or_else(other)
    }

    pub fn check_state(&self, stack: &StackRef, now: Option<&StateVersion>) -> Result<()> {
        let planned = self.plan_for(stack)?.and_then(|plan| plan.state.as_ref());
        let Some((planned, now)) = planned.zip(now) else { return Ok(()) };
        let how = if planned.version != now.version {
            format!("it is at version {}, and the plan starts from version {}", now.version, planned.version)
        } else if planned.digest != now.digest {
            "its resources are not those that the plan starts from".into()
        } else {
            return Ok(());
        };
        Err(err!("the state of {} has changed since the plan was made: {how}", stack.name)
            .hint("make a new plan"))
    }

    /// An environment can hold the credentials and variables that a plan does not show.
    pub fn check_environments(&self, prepared: &Prepared) -> Result<()> {
        let Some(plan) = self.plan_for(&prepared.stack)? else { return Ok(()) };
        match &digests::revised_environments(&plan.digests, &prepared.environment.digests)[..] {
            [] => Ok(()),
            revised => Err(err!("changed since the plan was made: {}", listed(revised))
                .hint("submit the deployment again")),
        }
    }

    /// Holds the run to the plan's steps, and gives it the plan's scope and refresh flags. A scope on the command
    /// line must be empty or the same, apart from `--ignore-protect`, which no plan stores.
    pub fn bind(&self, prepared: &Prepared, mut engine_options: EngineOptions) -> Result<EngineOptions> {
        let Some(plan) = self.plan_for(&prepared.stack)? else { return Ok(engine_options) };
        let steps = plan.steps.iter().map(|step| step.decode(Some(&prepared.keys), &prepared.state.snapshot));
        let (steps, moves) = (steps.collect::<Result<Vec<_>>>()?, plan.paths.moves_to(&self.paths(prepared)));
        engine_options.plan_constraint = Some(Arc::new(PlanConstraint::new(steps, moves)));
        // Pulumi's plans have no flags.
        if plan.state.is_none() {
            return Ok(engine_options);
        }
        let (options, scope) = (&plan.options, plan.options.scope()?);
        let [own, planned] = [&engine_options.scope, &scope].map(|scope| Options::new(scope, false, false));
        if own != planned && own != Options::default() {
            return Err(Error::new("the plan was made with other targets, exclusions or replacements")
                .hint("leave those flags out, since the plan has its own")
                .class(ErrorClass::Usage));
        }
        let ignore_protect = engine_options.scope.ignore_protect;
        if ignore_protect && scope.exclude_protected {
            return Err(Error::new("the plan was made with --exclude-protected")
                .hint("leave out --ignore-protect, or make a new plan")
                .class(ErrorClass::Usage));
        }
        engine_options.scope = Scope { ignore_protect, ..scope };
        if options.refresh || options.refresh_with_program {
            (engine_options.refresh_first, engine_options.refresh_as_declared) =
                (options.refresh, options.refresh_with_program);
        }
        Ok(engine_options)
    }

    /// Refuses a program other than the plan's. This is checked before the program runs.
    pub fn require_same_program(&self, prepared: &Prepared) -> Result<()> {
        let planned = self.plan_for(&prepared.stack)?.and_then(|plan| plan.digests.program.as_ref());
        if planned.is_some() && planned == self.digests(prepared, &[])?.program.as_ref() {
            return Ok(());
        }
        let name = &prepared.stack.name;
        Err(err!("the program is not the one that the plan was made with, as {name} requires")
            .hint("check out the plan's commit, or make a new plan"))
    }

    /// A mandatory rule that the plan left undecided has yet to be checked.
    pub fn require_packs(&self, stack: &StackRef, policies: &[Arc<dyn Policy>]) -> Result<()> {
        let findings = self.plan_for(stack)?.into_iter().flat_map(|plan| &plan.policies.findings);
        let is_absent = |finding: &&Finding| policies.iter().all(|policy| policy.pack().name != finding.pack);
        let open = findings.filter(|finding| finding.may_yet_block()).find(is_absent);
        let Some(Finding { rule, pack, .. }) = open else { return Ok(()) };
        Err(err!(
            "the plan leaves the rule `{rule}` undecided, and its policy pack {pack} is not here to check it"
        )
        .hint("give the --policy-pack that the plan was made with, or make a new plan"))
    }

    /// Warns of a changed program, config or plugin. Only the steps are binding, so this is no error.
    pub fn remark(
        &self,
        prepared: &Prepared,
        plugins: &[FoundPlugin],
        policies: &[Arc<dyn Policy>],
    ) -> Result<Option<Diagnostic>> {
        let Some(plan) = self.plan_for(&prepared.stack)?.filter(|plan| plan.state.is_some()) else {
            return Ok(None);
        };
        let mut changed = digests::changes(&plan.digests, &self.digests(prepared, plugins)?);
        let planned_packs = plan.policies.packs.iter().map(|pack| &pack.digest);
        if !planned_packs.eq(policies.iter().map(|policy| &policy.pack().digest)) {
            changed.push("the policy packs".into());
        }
        Ok((!changed.is_empty())
            .then(|| Diagnostic::warning(format!("changed since the plan was made: {}", listed(&changed)))))
    }
}
