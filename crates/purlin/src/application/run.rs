//! `--all`: preview every stack, ask once, apply every stack, and sum up.

use std::sync::{Arc, Mutex};

use purlin_core::step::Counts;
use purlin_core::{Error, ErrorClass, Result, lock};
use purlin_engine::Interrupts;
use purlin_planner::mandate::Mandate;
use purlin_plans::Scope;
use purlin_platform::system;
use purlin_report::Format;
use purlin_state::{Stack, Writer};

use super::map::{Map, Node};
use super::summary::{Row, Summary, Verdict};
use super::{Application, order};
use crate::context::Context;
use crate::deploy::flags::{Approval, Common, Together};
use crate::deploy::{self, Action, Channel, Findings, Request, Turn};
use crate::foresight::Foresight;
use crate::keyring::SecretsChoice;
use crate::staleness::Standing;

/// Each stack has a runtime, a program and plugins, and the usual 1,024 would do for about forty.
const OPEN_FILES: u64 = 16_384;

pub struct Job<'a> {
    pub common: &'a Common,
    /// `None` asks for a preview alone.
    pub approval: Option<&'a Approval>,
    pub together: &'a Together,
    pub only_stale: bool,
    pub create: bool,
    /// For the stacks that are missing. `None` for a command that creates none.
    pub secrets: Option<&'a SecretsChoice>,
    pub request: &'a MakeRequest<'a>,
}

/// For a stack of the project in this folder.
type MakeRequest<'a> = dyn Fn(&Context) -> Result<Request<'a>> + Sync + 'a;

impl<'a> Job<'a> {
    pub fn new(
        common: &'a Common,
        approval: Option<&'a Approval>,
        together: &'a Together,
        request: &'a MakeRequest<'a>,
    ) -> Self {
        Self { common, approval, together, only_stale: false, create: false, secrets: None, request }
    }
}

struct Run<'a, 'j> {
    job: &'a Job<'j>,
    map: &'a Map<'a>,
    /// For each stack, those that have their turn first.
    graph: Vec<Vec<usize>>,
    interrupts: Interrupts,
    foresight: Arc<Foresight>,
    rows: Vec<Mutex<Row>>,
    /// Held from a stack's preview until it is applied, so that what is confirmed is what it starts from.
    locks: Vec<Mutex<Option<Writer>>>,
    shown: Vec<Mutex<Option<Arc<Mandate>>>>,
}

pub fn run(context: &Context, scope: &Scope, job: &Job<'_>) -> Result<()> {
    deploy::check_approval(context, job.approval, job.common)?;
    let context = &context.sharing_index();
    let (application, main) = (Application::find(context)?, scope.stack.clone());
    let (included, plan) =
        (application.included(&scope.variants)?, context.planning.given.as_ref().map(|file| &file.plan));
    let first =
        application.members.first().ok_or_else(|| Error::new("`projects` in Purlin.yaml is empty"))?;
    let Request { action, settings, .. } = (job.request)(&first.context)?;
    if let Some(secrets) = job.secrets.filter(|_| plan.is_none()) {
        application.create_missing(&included, &main, job.create, secrets)?;
    }
    let is_destroy = matches!(action, Action::Destroy { .. });
    let map = Map::draw(&application, Some(&main), is_destroy)?;
    let is_concerned = |node: &Node<'_>| node.name.name == main || node.is_shared();
    let mut chosen = Vec::from_iter(
        map.nodes.iter().map(|node| is_concerned(node) && included[node.place] && node.stack.is_some()),
    );
    if !map.nodes.iter().zip(&chosen).any(|(node, is_chosen)| *is_chosen && node.name.name == main) {
        return Err(Error::new(format!("no stack named '{main}' found in any of the projects"))
            .hint("`purlin status` lists their stacks")
            .class(ErrorClass::NoSuchStack));
    }
    if let Some(plan) = plan {
        chosen = map.planned(plan)?;
    }
    let stacks = map.nodes.iter().zip(&chosen).filter(|(_, is_chosen)| **is_chosen);
    let stacks = Vec::from_iter(stacks.filter_map(|(node, _)| node.stack.as_ref()));
    deploy::check_distinct_among(&settings.scope.distinct, &stacks)?;
    // Looking at the real resources changes nothing that another stack could see.
    let is_ordered = job.approval.is_some() || !matches!(action, Action::Refresh { .. } | Action::Drift);
    let mut graph = map.graph(|node| is_ordered && is_concerned(node));
    map.refuse_cycle(&graph)?;
    let mut kept = Vec::new();
    if is_destroy {
        graph = order::reversed(&graph);
        kept = map.keep_what_is_used(&mut chosen, &main);
        map.check_users_left(&application, &chosen)?;
        // Whether protected resources keep a stack's outputs shows only in its own turn.
        if matches!(action, Action::Destroy { force: false, .. }) && !settings.scope.exclude_protected {
            map.check_readers_left(&chosen)?;
        }
    }
    let mut rows =
        Vec::from_iter(map.nodes.iter().zip(chosen).map(|(node, is_chosen)| Row::new(&map, node, is_chosen)));
    kept.into_iter().for_each(|(place, reason)| rows[place].verdict = Verdict::Kept(reason));
    system::allow_open_files(OPEN_FILES);
    let run = Run {
        job,
        map: &map,
        graph,
        interrupts: deploy::listen_in_background()?,
        foresight: Arc::default(),
        rows: rows.into_iter().map(Mutex::new).collect(),
        locks: map.nodes.iter().map(|_| Mutex::default()).collect(),
        shown: map.nodes.iter().map(|_| Mutex::default()).collect(),
    };
    run.execute(context, &action)
}

impl Run<'_, '_> {
    fn execute(&self, context: &Context, action: &Action) -> Result<()> {
        let (job, terminal) = (self.job, context.terminal);
        let has_plan = context.planning.given.is_some();
        if has_plan || job.approval.is_none_or(|approval| !approval.skip_preview) {
            order::walk(&self.graph, job.together.parallel_stacks.get(), |place| self.preview(place))?;
            let summary = self.summary(action, true);
            context.planning.arrange(summary.obstacles());
            let has_work =
                summary.rows.iter().any(Row::may_be_applied) && !self.interrupts.stop.is_cancelled();
            // A plan is carried out whole or not begun.
            let refused = summary.obstacles().find(|(_, obstacle)| has_plan && obstacle.is_some());
            if job.approval.is_none() || !has_work || refused.is_some() {
                summary.conclude(terminal, job.common.json, job.approval.is_some())?;
                return refused.map_or(Ok(()), |(stack, _)| {
                    Err(Error::new(format!(
                        "{stack} cannot be checked against the plan, so nothing was changed"
                    )))
                });
            }
            if !job.common.json {
                summary.print(terminal)?;
            }
        }
        if job.approval.is_some_and(|approval| !context.skips_confirmation(approval.yes)) {
            deploy::block_on(deploy::confirm(
                terminal,
                &self.interrupts,
                action.noun(),
                None::<fn() -> String>,
            ))?;
        }
        context.planning.release.check_unchanged()?;
        if let Some(index) = &context.shared_index {
            index.forget();
        }
        order::walk(&self.graph, job.together.parallel_stacks.get(), |place| self.apply(place, action))?;
        self.summary(action, false).conclude(terminal, job.common.json, true)
    }

    fn summary<'s>(&self, action: &'s Action, is_preview: bool) -> Summary<'s> {
        let rows = order::sorted(&self.graph).into_iter().map(|place| lock(&self.rows[place]).clone());
        Summary { rows: rows.filter(|row| row.verdict != Verdict::LeftOut).collect(), action, is_preview }
    }

    /// The stack and its context, if it is to have its turn. Otherwise its row says why not.
    fn admit(&self, place: usize) -> Option<(&Stack, Context)> {
        let ahead =
            Vec::from_iter(self.graph[place].iter().map(|other| lock(&self.rows[*other]).passes_on()));
        let (node, mut row) = (&self.map.nodes[place], lock(&self.rows[place]));
        row.stopped_by = ahead.iter().find_map(|(culprit, _)| culprit.clone());
        row.is_out_of_sight = ahead.iter().any(|(_, is_out_of_sight)| *is_out_of_sight);
        match &row.stopped_by {
            _ if !row.may_be_applied() => return None,
            _ if self.interrupts.stop.is_cancelled() => row.verdict = Verdict::Cancelled,
            Some(culprit) => row.verdict = Verdict::Blocked(culprit.clone()),
            None => {
                return node.stack.as_ref().map(|stack| (stack, node.member.context.labelled(&node.label())));
            }
        }
        row.counts.clear();
        None
    }

    fn preview(&self, place: usize) {
        let Some((stack, context)) = self.admit(place) else { return };
        let (node, context) = (&self.map.nodes[place], context.foreseeing(self.foresight.clone()));
        if lock(&self.rows[place]).is_out_of_sight {
            lock(&self.rows[place]).verdict = Verdict::Unforeseen;
            return;
        }
        let format = match (self.job.common.json, context.terminal.interactive) {
            (true, _) => Format::Digest,
            (false, true) => Format::Tree,
            (false, false) => Format::Plain,
        };
        let (channel, mut findings) = (Channel::held(node.label(), format), Findings::default());
        let is_about_to_fall_behind = node.needs.iter().any(|(need, link)| {
            link.part().is_some_and(|part| self.foresight.expects_change(&self.map.nodes[*need].name, part))
        });
        let mut look = || {
            if self.is_current(&context, stack, is_about_to_fall_behind)? {
                return Ok(Verdict::Current);
            }
            let mut writer = lock(&self.locks[place]);
            *writer = self.job.approval.map(|_| context.lock(stack)).transpose()?;
            self.turn(&context, stack, &channel)?
                .preview(writer.as_mut(), &mut findings)
                .map(|()| Verdict::Previewed)
        };
        let result = look();
        *lock(&self.shown[place]) = findings.shown.take();
        let printed = channel.take();
        match format {
            Format::Digest => lock(&self.rows[place]).digest = serde_json::from_slice(&printed).ok(),
            _ => _ = context.terminal.write(&printed),
        }
        let result = match result {
            Err(error) if error.class == ErrorClass::General && findings.has_unknown_settings => {
                context
                    .terminal
                    .note("Some of its settings are not known yet, so it is previewed when its turn comes.");
                Ok(Verdict::Unforeseen)
            }
            result => result,
        };
        self.conclude(place, &context, result, findings.counts);
    }

    fn apply(&self, place: usize, action: &Action) {
        let writer = lock(&self.locks[place]).take();
        lock(&self.rows[place]).digest = None;
        let Some((stack, context)) = self.admit(place) else {
            // What follows an update that was refused would not get what its preview showed.
            let mut row = lock(&self.rows[place]);
            if row.verdict == Verdict::Differs && matches!(action, Action::Update) {
                row.stopped_by = Some(row.label.clone());
            }
            return;
        };
        let previewed = Some(lock(&self.rows[place]).clone()).filter(|row| row.verdict == Verdict::Previewed);
        let format = if self.job.common.json { Format::EventStream } else { Format::Plain };
        let (channel, mut findings) = (
            Channel::live(self.map.nodes[place].label(), format),
            Findings { shown: lock(&self.shown[place]).take(), ..Findings::default() },
        );
        let work = || {
            if self.is_current(&context, stack, false)? {
                return Ok(Verdict::Current);
            }
            let mut writer = writer.map_or_else(|| context.lock(stack), Ok)?;
            let counts = previewed.as_ref().map(|row| &row.counts);
            self.turn(&context, stack, &channel)?
                .apply(&mut writer, counts, &mut findings)
                .map(|()| Verdict::Done)
        };
        let result = work();
        if let Some(index) = &context.shared_index {
            index.note_change(&stack.name);
        }
        self.conclude(place, &context, result, findings.counts);
    }

    fn is_current(&self, context: &Context, stack: &Stack, is_about_to_fall_behind: bool) -> Result<bool> {
        if !self.job.only_stale {
            return Ok(false);
        }
        let standing = Standing::of(context, stack)?;
        Ok(standing.is_destroyed || standing.reasons.is_empty() && !is_about_to_fall_behind)
    }

    fn turn<'t>(&'t self, context: &'t Context, stack: &'t Stack, channel: &'t Channel) -> Result<Turn<'t>> {
        Ok(Turn {
            context,
            stack,
            request: (self.job.request)(context)?,
            channel,
            interrupts: &self.interrupts,
        })
    }

    fn conclude(&self, place: usize, context: &Context, result: Result<Verdict>, counts: Counts) {
        let verdict = result.unwrap_or_else(|error| {
            error.diagnostics.iter().for_each(|diagnostic| context.terminal.say(diagnostic));
            match error.class {
                ErrorClass::Cancelled => Verdict::Cancelled,
                ErrorClass::UnexpectedChanges => Verdict::Differs,
                _ => Verdict::Failed(error.to_string()),
            }
        });
        let mut row = lock(&self.rows[place]);
        // After a failure, a preview's counts would pass for a plan.
        let is_no_plan =
            context.foresight.is_some() && !matches!(verdict, Verdict::Previewed | Verdict::Differs);
        (row.verdict, row.counts) = (verdict, if is_no_plan { Counts::new() } else { counts });
    }
}
