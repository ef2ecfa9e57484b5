//! From previews to a saved plan and a comment.

use std::sync::Arc;

use purlin_config::text;
use purlin_core::path::Segment;
use purlin_core::step::{PropertyChange, Step};
use purlin_core::{Error, Events, Record, Result, StackRef, err, lock};
use purlin_planner::credentials::{anonymous, anonymous_at};
use purlin_planner::plan_constraint::{Basis, Planned};
use purlin_plans::{Operation, Options, Plan, StackPlan, StoredChange, StoredStep};
use purlin_providers::FoundPlugin;
use purlin_report::review::Review;

use super::{SavedPlans, comment};
use crate::deploy::{Job, Prepared, Request, counts_by_name};
use crate::selection::StackSelection;
use crate::workspace::Workspace;

pub struct Previewed {
    pub review: Review,
    /// Without its steps, unless it is to be saved.
    pub plan: StackPlan,
}

/// Marks whatever has a known secret in it, so that it is stored encrypted. An id cannot be, and is masked.
pub fn concealed(mut planned: Planned, events: &Events) -> Planned {
    let Planned { step, basis, .. } = &mut planned;
    for record in step.old.iter_mut().chain([&mut step.record]) {
        let (mut inputs, id) = (record.inputs.clone(), record.id.as_deref().map(|id| events.redact(id)));
        inputs.values_mut().for_each(|value| events.mark_secrets(value));
        // Most records have no secret, and stay shared with the state.
        if inputs != record.inputs || id != record.id {
            let record: &mut Record = Arc::make_mut(record);
            (record.inputs, record.id) = (inputs, id);
        }
    }
    step.changes.iter_mut().for_each(|change| events.mark_change(change));
    hide_credentials(step);
    if let Basis::Given { inputs, .. } = basis {
        inputs.values_mut().for_each(|value| events.mark_secrets(value));
    }
    planned
}

/// A provider need not have marked them as secret.
fn hide_credentials(step: &mut Step) {
    if !step.record.type_token.is_provider() {
        return;
    }
    for record in step.old.iter_mut().chain([&mut step.record]).map(Arc::make_mut) {
        (record.inputs, record.outputs) = (anonymous(&record.inputs), anonymous(&record.outputs));
    }
    for PropertyChange { path, old, new, .. } in &mut step.changes {
        let key = path.0.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            _ => None,
        });
        old.iter_mut().chain(new).for_each(|value| *value = anonymous_at(key.unwrap_or_default(), value));
    }
}

impl SavedPlans {
    pub fn keep(
        &self,
        request: &Request<'_>,
        prepared: &Prepared,
        mut review: Review,
        steps: Vec<Planned>,
        plugins: &[FoundPlugin],
    ) -> Result<()> {
        review.steps.retain(|_| self.prints_markdown);
        review.steps.iter_mut().for_each(hide_credentials);
        let source = request.job.source(&prepared.workspace, prepared.project_folder()).facts;
        let mut plan = StackPlan { name: prepared.stack.to_string(), source, ..StackPlan::default() };
        if self.saves_plan() && review.obstacle.is_none() {
            let (options, keys, is_destroy) =
                (&request.engine_options, &prepared.keys, request.action.is_destroy());
            let steps = steps.into_iter().map(|step| StoredStep::encode(&step, is_destroy, keys));
            let outputs = review.outputs.iter().map(|change| StoredChange::encode(change, keys));
            plan = StackPlan {
                state: prepared.state_version.clone(),
                options: Options::new(&options.scope, options.refresh_first, options.refresh_as_declared),
                digests: self.digests(prepared, plugins)?,
                paths: self.paths(prepared),
                policies: review.audit.clone(),
                change_summary: counts_by_name(&review.counts),
                steps: steps.collect::<Result<_>>()?,
                outputs: outputs.collect::<Result<_>>()?,
                ..plan
            };
        }
        lock(&self.previews).push(Previewed { review, plan });
        Ok(())
    }

    /// Puts the previews in the order of these stacks. Each comes with the reason why it has none, if so.
    pub fn arrange<'s>(&self, stacks: impl Iterator<Item = (&'s StackRef, Option<String>)>) {
        let mut previews = lock(&self.previews);
        let mut unordered = std::mem::take(&mut *previews);
        previews.extend(stacks.map(|(stack, obstacle)| {
            let place = unordered.iter().position(|preview| preview.plan.name == stack.to_string());
            let mut preview =
                place.map_or_else(|| Previewed::lacking(stack), |place| unordered.swap_remove(place));
            preview.review.obstacle = preview.review.obstacle.or(obstacle);
            preview
        }));
    }

    /// A comment is printed even after a failure, so that it can take the place of one that is out of date.
    pub(super) fn conclude(
        &self,
        workspace: &Workspace,
        job: &Job,
        operation: Operation,
        selection: StackSelection,
        result: Result<()>,
    ) -> Result<()> {
        if !self.keeps_previews() {
            return result;
        }
        let previews = std::mem::take(&mut *lock(&self.previews)).into_iter();
        let (reviews, mut stacks): (Vec<_>, Vec<_>) =
            previews.map(|preview| (preview.review, preview.plan)).unzip();
        let scope = match selection {
            StackSelection::All(scope) => Some(scope),
            StackSelection::One(named) => {
                let stack =
                    named.map_or_else(|| workspace.selected(), |name| workspace.parse_stack(&name).map(Some));
                if reviews.is_empty()
                    && let Ok(Some(stack)) = stack
                {
                    stacks.push(Previewed::lacking(&stack).plan);
                }
                None
            }
        };
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let plan = Plan::new(operation, now, scope, self.release.clone(), stacks);
        let saved = result.and_then(|()| self.save(workspace, job, &plan, &reviews));
        if self.prints_markdown {
            let digest = saved.as_ref().ok().and_then(Option::as_deref);
            workspace.ui.write(comment::render(&plan, digest, &reviews, saved.as_ref().err()).as_bytes())?;
        }
        saved.map(drop)
    }

    /// Returns the plan's digest.
    fn save(
        &self,
        workspace: &Workspace,
        job: &Job,
        plan: &Plan,
        reviews: &[Review],
    ) -> Result<Option<String>> {
        let Some(path) = &self.save_to else { return Ok(None) };
        Error::gather(reviews.iter().filter_map(|review| {
            let error = err!("{} cannot be planned: {}", review.stack, review.obstacle.as_ref()?);
            Some(error.hint("plan and apply those stacks first, one by one"))
        }))?;
        let json = plan.to_json()?;
        text::write(path, &json)?;
        let (command, file) = (plan.operation.command(), purlin_core::quoted(&path.display().to_string()));
        let packs = if job.packs.is_empty() { "" } else { ", with the same --policy-pack" };
        if !job.options.is_supervised {
            let note = format!("The plan is saved. `purlin {command} --plan {file}` applies it{packs}.");
            workspace.ui.note(note);
        }
        Ok(Some(purlin_plans::digests::of_bytes(json.as_bytes())))
    }
}

impl Previewed {
    fn lacking(stack: &StackRef) -> Self {
        let review = Review { stack: stack.label(), ..Review::default() };
        Self { review, plan: StackPlan { name: stack.to_string(), ..StackPlan::default() } }
    }
}
