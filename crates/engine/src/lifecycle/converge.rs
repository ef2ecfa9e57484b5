//! Chooses what becomes of a declared resource, and has that done.

use std::sync::Arc;

use purlin_core::journal::{Effect, Entry};
use purlin_core::program::Role;
use purlin_core::provider::{Diff, Plan, Seed};
use purlin_core::record::Activity;
use purlin_core::step::{Op, ReplaceOrder, ReplaceReason, Replacement, Step};
use purlin_core::{Diagnostic, Error, Properties, PropertyPath, Record, Value, err};
use purlin_planner::change::{self, Change};
use purlin_planner::renames::Newcomer;
use purlin_planner::{differences, ignore};

use super::adopt::Source;
use super::revival::allows_revival;
use super::write::Write;
use super::{Assessment, Lifecycle};
use crate::driver::Driver;
use crate::executor::Placement;
use crate::goal::{Goal, Prior};
use crate::records::{mark_secrets, step_on};
use crate::state::{Progress, RunResult};

impl Lifecycle {
    /// Each branch is boxed, or every resource that waits would take up the memory of the largest.
    pub async fn converge(self: &Arc<Self>, goal: &mut Goal) -> RunResult<Progress> {
        if self.run.options.refresh_as_declared {
            Box::pin(self.refresher.refresh_prior(goal)).await?;
        }
        let prior = self.prior_of(goal);
        if self.run.is_observing()
            && let Some(progress) = Box::pin(self.observe(goal, prior.as_ref())).await?
        {
            return Ok(progress);
        }
        let is_skipped = self.run.options.sharing.is_owner
            && Box::pin(self.skips_as_dedicated(goal, prior.as_ref())).await?;
        let leaving =
            if is_skipped { Some(Progress::Untargeted) } else { self.reason_to_leave(goal, prior.as_ref())? };
        if let Some(progress) = leaving {
            self.gate.note_unready_provider(goal, prior.as_ref());
            if let Some(prior) =
                prior.filter(|prior| progress == Progress::Untargeted && !prior.record.external)
            {
                self.executor.done(None, step_on(Op::Same, prior.record));
            }
            return Ok(progress);
        }
        if let Some(owner) = self.run.options.sharing.owner.as_ref()
            && goal.record.is_shared_reference()
        {
            return Box::pin(self.use_shared(owner, goal, prior)).await;
        }
        self.refuse_unknowns(&mut goal.record)?;
        let draft = self.run.draft(goal)?;
        let driver = self.providers.driver_for(&draft).await?;
        self.gate.note_given(goal, &driver);
        self.gate.note_options(goal);
        if matches!(goal.role, Role::Read(_)) {
            return Box::pin(self.read(goal, draft, &driver, prior)).await;
        }
        if self.wants_import(goal, prior.as_ref()) {
            return Box::pin(self.import_and_converge(goal, draft, &driver, prior)).await;
        }
        let Some(prior) = prior else {
            if goal.record.shared
                && let Some(progress) = Box::pin(self.take_over(goal, &driver, &draft)).await?
            {
                return Ok(progress);
            }
            let creation = Box::pin(self.plan_creation(goal, &driver, draft, None, true)).await?;
            let mut step = Step::new(Op::Create, None, creation.record.clone().into());
            step.defaults = creation.plan.diff.defaults.clone();
            let admitted = self.admit_creation(&creation, step).await?;
            Box::pin(self.create(goal, &driver, creation, admitted, Placement::New)).await?;
            self.note_newcomer(goal);
            return Ok(Progress::Changed);
        };
        let forced = self.forced_replacement(goal, &driver, &prior).await?;
        let mut assessment = self.assess(goal, &driver, draft, &prior.record, forced).await?;
        // An interrupted update may have applied inputs that the program has since reverted, and no read has shown it.
        if assessment.change == Change::Keep && self.refresher.was_cut_off(prior.id, Activity::Updating) {
            assessment.change = Change::Update;
        }
        if assessment.change == Change::Update && prior.record.type_token.is_provider() {
            Box::pin(self.providers.refuse_change_of_account(&prior, &assessment.record)).await?;
        }
        self.carry_out(goal, &driver, prior, assessment).await
    }

    fn note_newcomer(&self, goal: &Goal) {
        let mut state = self.run.state();
        if let Some(id) = state.record_of(goal.urn())
            && self.run.is_preview()
        {
            state.newcomers.push(Newcomer { id, given: goal.record.inputs.clone() });
        }
    }

    fn prior_of(&self, goal: &Goal) -> Option<Prior> {
        goal.prior.map(|id| Prior { id, record: self.run.record(id) })
    }

    /// Whether the scope, or the progress of something it needs, keeps this resource from being worked on.
    fn reason_to_leave(&self, goal: &Goal, prior: Option<&Prior>) -> RunResult<Option<Progress>> {
        let state = self.run.state();
        let needs = || goal.needs().filter_map(|urn| Some((urn, state.declared.get(urn)?)));
        if needs().any(|(_, need)| need.progress == Progress::Failed) {
            return Ok(Some(Progress::Failed));
        }
        let missing = needs().find(|(_, need)| need.progress == Progress::Untargeted && !state.exists(need));
        // A resource that this run deleted ahead of a replacement is created again, even if it is not targeted.
        let was_deleted_first = prior.is_some_and(|prior| {
            prior.record.pending_replacement && !self.run.base.records[prior.id.0].pending_replacement
        });
        if !self.run.options.scope.admits(goal.targeting) && !was_deleted_first {
            // The stack, providers and lookups serve the targets, and working on them harms no object.
            let only_looks = goal.record.external && prior.is_none_or(|prior| prior.record.external);
            let serves = goal.urn().is_root() || goal.record.type_token.is_provider() || only_looks;
            let is_ready = missing.is_none() && !goal.record.values().any(Value::contains_unknown);
            return Ok((!serves || !is_ready || goal.targeting.excluded && !goal.urn().is_root())
                .then_some(Progress::Untargeted));
        }
        let Some((urn, _)) = missing else { return Ok(None) };
        let error = err!("`{}` needs `{}`, which this run would not create", goal.urn().name(), urn.name());
        let hint = if self.run.options.scope.targets.is_empty() {
            "add --exclude-dependents, or exclude neither".into()
        } else {
            format!("add --target {}", urn.quoted())
        };
        Err(error.hint(hint).into())
    }

    /// Outside a preview, an unknown must reach neither a provider nor the state.
    fn refuse_unknowns(&self, record: &mut Record) -> RunResult {
        if self.run.is_preview() {
            return Ok(());
        }
        if !record.custom {
            record.inputs.retain(|_, value| !value.contains_unknown());
        }
        let key =
            record.inputs.iter().find(|(_, value)| value.contains_unknown()).map(|(key, _)| key.as_str());
        let trigger = record.replacement_trigger.as_ref().filter(|trigger| trigger.contains_unknown());
        let Some(key) = key.or(trigger.map(|_| "replacementTrigger")) else { return Ok(()) };
        Err(err!("`{key}` is unknown: it comes from a resource that was not created").property(key).into())
    }

    /// The reasons for a replacement that lie outside the resource's own inputs and options.
    async fn forced_replacement(
        &self,
        goal: &Goal,
        driver: &Driver,
        prior: &Prior,
    ) -> RunResult<Option<ReplaceReason>> {
        if prior.record.pending_replacement {
            return Ok(Some(ReplaceReason::AlreadyDeleted));
        }
        if prior.record.external {
            return Ok(Some(ReplaceReason::WasExternal));
        }
        if self.providers.provider_changed(goal, driver, prior).await? {
            return Ok(Some(ReplaceReason::ProviderChanged));
        }
        if [goal.urn(), &prior.record.urn].iter().any(|urn| self.run.options.scope.replace.matches(urn)) {
            return Ok(Some(ReplaceReason::Requested));
        }
        let state = self.run.state();
        let is_replaced = |urn: &&_| {
            state.declared.get(*urn).is_some_and(|other| matches!(other.progress, Progress::Replaced(_)))
        };
        let leader = goal.record.replace_with.iter().chain(&goal.record.deleted_with).find(is_replaced);
        Ok(leader.cloned().map(ReplaceReason::Follows))
    }

    pub(super) async fn assess(
        &self,
        goal: &Goal,
        driver: &Driver,
        mut record: Record,
        old: &Record,
        forced: Option<ReplaceReason>,
    ) -> RunResult<Assessment> {
        let ignored = PropertyPath::parse_all(&goal.options.ignore_changes);
        let restored = ignore::restore(&ignored, &old.inputs, &mut record.inputs)?;
        let remarked = marked_like(old, &record, &ignored);
        let old = remarked.as_ref().unwrap_or(old);
        record
            .ignore_changes
            .retain(|text| !restored.shifted.contains(&&PropertyPath::parse_leniently(text)));
        for path in restored.unplaced {
            let message = format!(
                "ignoreChanges cannot hold {path} still, because what contains it was added or removed"
            );
            self.run.events.say(Diagnostic::warning(message).about(goal.urn()));
        }
        if let Some(plan_constraint) = &self.run.options.plan_constraint {
            plan_constraint.overlook_moves(old, &mut record);
        }
        // In these cases there is no old object that this provider could be asked about.
        let comparable = !matches!(
            forced,
            Some(ReplaceReason::AlreadyDeleted | ReplaceReason::WasExternal | ReplaceReason::ProviderChanged)
        );
        let mut plan = Plan::default();
        if comparable {
            record.inputs =
                self.check(driver, &record, Some(&old.inputs), &self.gate.seed_for(goal.urn())?).await?;
            plan = self.run.consult(&record, driver.plan(Some(old), &record)).await?;
            if matches!(driver, Driver::Unconfigured(_)) {
                let message = "its provider's configuration is not known yet, so the update may do more than this shows";
                self.run.events.say(Diagnostic::warning(message).about(goal.urn()));
            }
            plan.diff = change::complete_diff(plan.diff, old, &record);
        }
        let change =
            change::choose(old, &record, &plan.diff, forced, &goal.options, &self.run.options.scope)?;
        Ok(Assessment { record, plan, change })
    }

    pub(super) async fn check(
        &self,
        driver: &Driver,
        record: &Record,
        old_inputs: Option<&Properties>,
        seed: &Seed,
    ) -> RunResult<Properties> {
        let checked = self.check_once(driver, record, old_inputs, seed).await?;
        match self.gate.remediate(record, &checked).await? {
            Some(mended) => Box::pin(self.check_once(driver, &mended, old_inputs, seed)).await,
            None => Ok(checked),
        }
    }

    async fn check_once(
        &self,
        driver: &Driver,
        record: &Record,
        old_inputs: Option<&Properties>,
        seed: &Seed,
    ) -> RunResult<Properties> {
        let mut inputs =
            self.run.consult(record, driver.check(record, old_inputs, self.run.naming()?, seed)).await?;
        purlin_core::value::carry_secrets(&record.inputs, &mut inputs);
        self.run.events.learn_secrets(inputs.values());
        if !self.run.is_preview() && inputs.values().any(Value::contains_unknown) {
            return Err(Error::new("the provider made an input unknown outside a preview").into());
        }
        Ok(inputs)
    }

    pub(super) async fn carry_out(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        prior: Prior,
        Assessment { mut record, plan, change }: Assessment,
    ) -> RunResult<Progress> {
        let old = &prior.record;
        if let Change::Replace(replacement) = change {
            return Box::pin(self.replace(goal, driver, prior, replacement, &plan.diff)).await;
        }
        record.continue_from(old);
        record.import_id = record.import_id.or_else(|| old.import_id.clone());
        self.conceal_import_id(&mut record, old);
        if change == Change::Keep {
            record.outputs = plan.diff.expected.unwrap_or_else(|| old.outputs.clone());
            self.keep(driver, prior, record).await?;
            return Ok(Progress::Unchanged);
        }
        self.sharing.refuse_if_handed_over(prior.id)?;
        let changes = differences::explain(old, &record, &plan.diff);
        let step = Step { changes, ..Step::new(Op::Update, Some(old.clone()), record.into()) };
        let admitted = self.gate.admit(step).await?;
        let placement = Placement::Over(prior.id);
        Box::pin(self.write(Write { admitted, driver, plan, placement, origin: None })).await?;
        Ok(Progress::Changed)
    }

    /// The journal is not flushed here, since the flush of any later intent also makes this entry durable.
    async fn keep(&self, driver: &Driver, prior: Prior, mut record: Record) -> RunResult {
        let old = &prior.record;
        record.modified = old.modified.clone();
        // The project may have moved, or the record to another project.
        record.folder = old.folder.as_ref().and_then(|_| self.run.host.identify(&record).folder);
        (record.refresh_before_update, record.provisional) = (old.refresh_before_update, old.provisional);
        mark_secrets(&mut record);
        self.run.events.mark_record(&mut record);
        let record = if record == **old { old.clone() } else { Arc::new(record) };
        let admitted = self.gate.admit(Step::new(Op::Same, Some(old.clone()), record.clone())).await?;
        if Arc::ptr_eq(&record, old) {
            self.run.commit(vec![Effect::Confirm(prior.id)])?;
        } else {
            self.run.events.learn_secrets_of(&record);
            self.executor.place(&admitted, Entry::new(), &record, Placement::Over(prior.id))?;
        }
        self.providers.install(prior.id, driver, &record);
        self.executor.done(None, Step::clone(&admitted));
        Ok(())
    }

    async fn replace(
        self: &Arc<Self>,
        goal: &Goal,
        driver: &Driver,
        prior: Prior,
        mut replacement: Replacement,
        diff: &Diff,
    ) -> RunResult<Progress> {
        // The successor is checked before anything is deleted, from the inputs as the program gave them.
        let may_revive = allows_revival(&replacement.because);
        let creation =
            self.plan_creation(goal, driver, self.run.draft(goal)?, Some(&prior.record), may_revive).await?;
        // A new provider is not asked to diff the old object, so only its plan for the create can ask to delete first.
        if replacement.because == ReplaceReason::ProviderChanged
            && creation.plan.diff.delete_first
            && goal.options.delete_before_replace.is_none()
        {
            replacement.order = ReplaceOrder::DeleteFirst;
        }
        // Nothing is deleted first to take an old object back, or to replace a provider ahead of a refresh or destroy.
        let source = creation.adoption.as_ref().map(|adoption| &adoption.source);
        if self.run.is_observing() || matches!(source, Some(Source::Replaced { .. })) {
            replacement.order = ReplaceOrder::CreateFirst;
        }
        let mut step = Step::new(Op::Replace, Some(prior.record.clone()), creation.record.clone().into());
        step.changes = differences::explain(&prior.record, &step.record, diff);
        step.replacement = Some(replacement.clone());
        let admitted = self.admit_creation(&creation, step).await?;
        let mut placement = if replacement.order == ReplaceOrder::DeleteFirst {
            self.deleter.delete_first(prior.id, &admitted).await?;
            Placement::IntoGap(prior.id)
        } else if prior.record.pending_replacement {
            Placement::Over(prior.id)
        } else {
            Placement::Beside(prior.id)
        };
        // An old provider keeps its record while it is the only way to reach some object.
        if self.providers.still_serves_objects(prior.id) {
            placement = Placement::Beside(prior.id);
        }
        self.create(goal, driver, creation, admitted, placement).await?;
        Ok(Progress::Replaced(replacement))
    }
}

/// Marking both sides alike keeps an input from looking changed where only an option has made it secret, or where
/// it is ignored. `None` if there is nothing to mark.
fn marked_like(old: &Record, new: &Record, ignored: &[PropertyPath]) -> Option<Record> {
    let is_ignored = |key: &str| ignored.iter().any(|path| path.overlaps(&PropertyPath::key(key)));
    let secrets = new.inputs.iter().filter(|(key, value)| is_ignored(key) && value.contains_secret());
    let secrets = Properties::from_iter(secrets.map(|(key, value)| (key.clone(), value.clone())));
    if secrets.is_empty() && new.additional_secret_outputs.is_empty() {
        return None;
    }
    let mut old = Record { additional_secret_outputs: new.additional_secret_outputs.clone(), ..old.clone() };
    purlin_core::value::carry_secrets(&secrets, &mut old.inputs);
    mark_secrets(&mut old);
    Some(old)
}
