//! `--all`: preview every stack, ask once, apply every stack, and sum up.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_core::step::Counts;
use purlin_core::{Error, ErrorClass, Result, err, lock};
use purlin_engine::Interrupts;
use purlin_planner::plan_constraint::PlanConstraint;
use purlin_plans::Scope;
use purlin_platform::system;
use purlin_report::Format;
use purlin_state::{SharedIndex, Stack, Writer};

use super::graph::{Node, StackGraph};
use super::summary::{Row, StackResult, Summary};
use super::{Application, order};
use crate::deploy::sequence::{Phases, preview_confirm_apply};
use crate::deploy::{self, Action, Channel, Job, Request, StackOutcome, StackRun};
use crate::keyring::SecretsChoice;
use crate::runtime::{block_on, listen_in_background};
use crate::staleness::StackStatus;
use crate::upstream::previews::UpstreamPreviews;
use crate::workspace::Workspace;

/// Each stack has a runtime, a program and plugins, and the usual 1,024 would do for about forty.
const OPEN_FILES: u64 = 16_384;

/// For this long, the run does not look again for what other commands have changed.
const INDEX_LIFETIME: Duration = Duration::from_secs(5);

pub struct AllOptions<'a> {
    /// How many stacks may run at once.
    pub parallel: NonZeroUsize,
    pub only_stale: bool,
    /// Create the stack in the projects that lack it.
    pub create: bool,
    /// For the stacks that are missing. `None` for a command that creates none.
    pub secrets: Option<SecretsChoice<'a>>,
}

impl AllOptions<'_> {
    pub fn new(parallel: NonZeroUsize) -> Self {
        Self { parallel, only_stale: false, create: false, secrets: None }
    }
}

/// Makes the request for a stack of the project in this workspace.
type MakeRequest<'a> = dyn Fn(&Workspace) -> Result<Request<'a>> + Sync + 'a;

struct Run<'a, 'j> {
    workspace: &'a Workspace,
    job: &'a Job,
    options: &'a AllOptions<'a>,
    request: &'a MakeRequest<'j>,
    action: &'a Action,
    index: Arc<SharedIndex>,
    map: &'a StackGraph<'a>,
    /// For each stack, those that have their turn first.
    graph: Vec<Vec<usize>>,
    interrupts: Interrupts,
    previews: Arc<UpstreamPreviews>,
    rows: Vec<Mutex<Row>>,
    /// Held from a stack's preview until it is applied, so that what is confirmed is what it starts from.
    locks: Vec<Mutex<Option<Writer>>>,
    shown: Vec<Mutex<Option<Arc<PlanConstraint>>>>,
}

pub fn run(
    workspace: &Workspace,
    scope: &Scope,
    job: &Job,
    options: &AllOptions<'_>,
    request: &MakeRequest<'_>,
) -> Result<()> {
    job.check_approval(workspace)?;
    let index = Arc::new(SharedIndex::new(INDEX_LIFETIME));
    let (application, main) = (Application::find(workspace)?, scope.stack.clone());
    let (included, plan) = (application.included(&scope.variants)?, job.plans.given_plan());
    let first =
        application.members.first().ok_or_else(|| Error::new("`projects` in Purlin.yaml is empty"))?;
    let Request { action, engine_options, .. } = request(&first.workspace)?;
    if let Some(secrets) = options.secrets.filter(|_| plan.is_none()) {
        application.create_missing(&included, &main, options.create, &secrets)?;
    }
    let is_destroy = action.is_destroy();
    let map = StackGraph::draw(&application, Some(&main), is_destroy)?;
    let is_concerned = |node: &Node<'_>| node.name.name == main || node.is_shared();
    let takes_part = |node: &Node<'_>| is_concerned(node) && included[node.place] && node.stack.is_some();
    let mut chosen = Vec::from_iter(map.nodes.iter().map(takes_part));
    if !map.nodes.iter().zip(&chosen).any(|(node, is_chosen)| *is_chosen && node.name.name == main) {
        return Err(err!("no stack named '{main}' found in any of the projects")
            .hint("`purlin status` lists their stacks")
            .class(ErrorClass::NoSuchStack));
    }
    if let Some(plan) = plan {
        chosen = map.planned(plan)?;
    }
    let stacks = map.nodes.iter().zip(&chosen).filter(|(_, is_chosen)| **is_chosen);
    let stacks = Vec::from_iter(stacks.filter_map(|(node, _)| node.stack.as_ref()));
    deploy::check_distinct_among(&engine_options.scope.distinct, &stacks)?;
    // Looking at the real resources changes nothing that another stack could see.
    let is_ordered = job.approval.is_some() || !matches!(action, Action::Refresh { .. } | Action::Drift);
    let mut graph = map.graph(|node| is_ordered && is_concerned(node));
    map.refuse_cycle(&graph)?;
    let mut kept = Vec::new();
    if is_destroy {
        graph = purlin_core::graph::reversed(&graph);
        kept = map.keep_what_is_used(&mut chosen, &main);
        map.check_users_left(&application, &chosen)?;
        // Whether protected resources keep a stack's outputs shows only in its own turn.
        if matches!(action, Action::Destroy { force: false, .. }) && !engine_options.scope.exclude_protected {
            map.check_readers_left(&index, &chosen)?;
        }
    }
    let mut rows =
        Vec::from_iter(map.nodes.iter().zip(chosen).map(|(node, is_chosen)| Row::new(&map, node, is_chosen)));
    for (place, reason) in kept {
        rows[place].verdict = StackResult::Kept(reason);
    }
    system::allow_open_files(OPEN_FILES);
    let run = Run {
        workspace,
        job,
        options,
        request,
        action: &action,
        index,
        map: &map,
        graph,
        interrupts: listen_in_background(workspace.ui.as_ref())?,
        previews: Arc::default(),
        rows: rows.into_iter().map(Mutex::new).collect(),
        locks: map.nodes.iter().map(|_| Mutex::default()).collect(),
        shown: map.nodes.iter().map(|_| Mutex::default()).collect(),
    };
    // Each stack works on a thread of its own, so this runtime only waits.
    block_on(preview_confirm_apply(workspace, job, &action, &run.interrupts, &run))
}

impl Phases for &Run<'_, '_> {
    type Outcome = ();

    async fn preview(&mut self) -> Result<ControlFlow<()>> {
        let (job, ui) = (self.job, self.workspace.ui.as_ref());
        let has_plan = job.plans.given.is_some();
        if !has_plan && job.approval.is_some_and(|approval| approval.skip_preview) {
            return Ok(ControlFlow::Continue(()));
        }
        order::walk(&self.graph, self.options.parallel.get(), |place| self.preview_stack(place))?;
        let summary = self.summary(true);
        job.plans.arrange(summary.obstacles());
        let has_work = summary.rows.iter().any(Row::may_be_applied) && !self.interrupts.stop.is_cancelled();
        // A plan is carried out whole or not begun.
        let refused = summary.obstacles().find(|(_, obstacle)| has_plan && obstacle.is_some());
        if job.approval.is_none() || !has_work || refused.is_some() {
            summary.conclude(ui, job.options.json, job.approval.is_some())?;
            if let Some((stack, _)) = refused {
                return Err(err!("{stack} cannot be checked against the plan, so nothing was changed"));
            }
            return Ok(ControlFlow::Break(()));
        }
        if !job.options.json {
            summary.print(ui)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn apply(&mut self) -> Result<()> {
        self.index.forget();
        order::walk(&self.graph, self.options.parallel.get(), |place| self.apply_stack(place))?;
        self.summary(false).conclude(self.workspace.ui.as_ref(), self.job.options.json, true)
    }
}

impl Run<'_, '_> {
    fn summary(&self, is_preview: bool) -> Summary<'_> {
        let order = purlin_core::graph::sorted(&self.graph);
        let mut rows = Vec::from_iter(order.into_iter().map(|place| lock(&self.rows[place]).clone()));
        rows.retain(|row| row.verdict != StackResult::LeftOut);
        Summary { rows, action: self.action, is_preview }
    }

    /// The stack and its workspace, if it is to have its turn. Otherwise its row says why not.
    fn admit(&self, place: usize) -> Option<(&Stack, Workspace)> {
        let ahead =
            Vec::from_iter(self.graph[place].iter().map(|other| lock(&self.rows[*other]).passes_on()));
        let (node, mut row) = (&self.map.nodes[place], lock(&self.rows[place]));
        row.stopped_by = ahead.iter().find_map(|(culprit, _)| culprit.clone());
        row.is_behind_unpreviewed = ahead.iter().any(|(_, is_behind_unpreviewed)| *is_behind_unpreviewed);
        match &row.stopped_by {
            _ if !row.may_be_applied() => return None,
            _ if self.interrupts.stop.is_cancelled() => row.verdict = StackResult::Cancelled,
            Some(culprit) => row.verdict = StackResult::Blocked(culprit.clone()),
            None => {
                let workspace = &node.member.workspace;
                return Some((node.stack.as_ref()?, workspace.with_ui(workspace.ui.labelled(&node.label()))));
            }
        }
        row.counts.clear();
        None
    }

    fn preview_stack(&self, place: usize) {
        let Some((stack, workspace)) = self.admit(place) else { return };
        let node = &self.map.nodes[place];
        if lock(&self.rows[place]).is_behind_unpreviewed {
            lock(&self.rows[place]).verdict = StackResult::NotPreviewed;
            return;
        }
        let format = match (self.job.options.json, workspace.ui.is_interactive()) {
            (true, _) => Format::Digest,
            (false, true) => Format::Tree,
            (false, false) => Format::Plain,
        };
        let (channel, mut outcome) =
            (Channel::held(workspace.ui.clone(), node.label(), format), StackOutcome::default());
        let will_be_stale = node.needs.iter().any(|(need, link)| {
            link.part().is_some_and(|part| self.previews.expects_change(&self.map.nodes[*need].name, part))
        });
        let mut look = || {
            if self.is_current(&workspace, stack, will_be_stale)? {
                return Ok(StackResult::Current);
            }
            let mut writer = lock(&self.locks[place]);
            *writer = self.job.approval.map(|_| workspace.lock(stack)).transpose()?;
            StackRun { previews: Some(self.previews.clone()), ..self.stack_run(&workspace, stack, &channel)? }
                .preview(writer.as_mut(), &mut outcome)
                .map(|()| StackResult::Previewed)
        };
        let result = look();
        *lock(&self.shown[place]) = outcome.shown.take();
        let printed = channel.take();
        match format {
            Format::Digest => lock(&self.rows[place]).digest = serde_json::from_slice(&printed).ok(),
            _ => _ = workspace.ui.write(&printed),
        }
        let result = match result {
            Err(error) if error.class == ErrorClass::General && outcome.has_unknown_config => {
                let note = "Some of its settings are not known yet, so it is previewed when its turn comes.";
                workspace.ui.note(note);
                Ok(StackResult::NotPreviewed)
            }
            result => result,
        };
        self.conclude(place, &workspace, result, outcome.counts, true);
    }

    fn apply_stack(&self, place: usize) {
        let writer = lock(&self.locks[place]).take();
        lock(&self.rows[place]).digest = None;
        let Some((stack, workspace)) = self.admit(place) else {
            // What follows an update that was refused would not get what its preview showed.
            let mut row = lock(&self.rows[place]);
            if row.verdict == StackResult::Differs && matches!(self.action, Action::Update) {
                row.stopped_by = Some(row.label.clone());
            }
            return;
        };
        let previewed =
            Some(lock(&self.rows[place]).clone()).filter(|row| row.verdict == StackResult::Previewed);
        let format = if self.job.options.json { Format::EventStream } else { Format::Plain };
        let channel = Channel::live(workspace.ui.clone(), self.map.nodes[place].label(), format);
        let mut outcome = StackOutcome { shown: lock(&self.shown[place]).take(), ..StackOutcome::default() };
        let work = || {
            if self.is_current(&workspace, stack, false)? {
                return Ok(StackResult::Current);
            }
            let mut writer = writer.map_or_else(|| workspace.lock(stack), Ok)?;
            let counts = previewed.as_ref().map(|row| &row.counts);
            self.stack_run(&workspace, stack, &channel)?.apply(&mut writer, counts, &mut outcome)?;
            Ok(StackResult::Done)
        };
        let result = work();
        self.index.note_change(&stack.name);
        self.conclude(place, &workspace, result, outcome.counts, false);
    }

    fn is_current(&self, workspace: &Workspace, stack: &Stack, will_be_stale: bool) -> Result<bool> {
        if !self.options.only_stale {
            return Ok(false);
        }
        let status = StackStatus::of(workspace, stack)?;
        Ok(status.is_destroyed || status.reasons.is_empty() && !will_be_stale)
    }

    fn stack_run<'t>(
        &'t self,
        workspace: &'t Workspace,
        stack: &'t Stack,
        channel: &'t Channel,
    ) -> Result<StackRun<'t>> {
        Ok(StackRun {
            workspace,
            stack,
            request: (self.request)(workspace)?,
            channel,
            index: &self.index,
            previews: None,
            interrupts: &self.interrupts,
        })
    }

    fn conclude(
        &self,
        place: usize,
        workspace: &Workspace,
        result: Result<StackResult>,
        counts: Counts,
        is_preview: bool,
    ) {
        let verdict = result.unwrap_or_else(|error| {
            error.diagnostics.iter().for_each(|diagnostic| workspace.ui.say(diagnostic));
            match error.class {
                ErrorClass::Cancelled => StackResult::Cancelled,
                ErrorClass::UnexpectedChanges => StackResult::Differs,
                _ => StackResult::Failed(error.to_string()),
            }
        });
        let mut row = lock(&self.rows[place]);
        // After a failure, a preview's counts would pass for a plan.
        let is_no_plan = is_preview && !matches!(verdict, StackResult::Previewed | StackResult::Differs);
        (row.verdict, row.counts) = (verdict, if is_no_plan { Counts::new() } else { counts });
    }
}
