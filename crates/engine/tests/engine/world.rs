//! One stack with its cloud and its journal, and what befalls its runs.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use fastrand::Rng;
use purlin_core::journal::{Entry, Journal};
use purlin_core::program::{Fault, Monitor, Program};
use purlin_core::provider::{Host, Intent, PluginSpec, Provider, Seed};
use purlin_core::schema::Schema;
use purlin_core::step::Step;
use purlin_core::{
    Error, Event, Events, Properties, Record, Result, Severity, Snapshot, config, identity, lock,
};
use purlin_engine::{Deployment, EngineOptions, Interrupts, Operation, Outcome};
use purlin_planner::integrity;
use purlin_planner::targets::{Patterns, Scope};
use tokio_util::sync::CancellationToken;

use crate::cloud::{self, Cloud, Fake};
use crate::program::{Thing, stack, up};
use crate::promises::Witness;
use crate::success::Before;

/// Only a deadlock takes this long.
const WATCHDOG: Duration = Duration::from_secs(60);

/// What goes wrong with a create, an update or a delete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Refused,
    /// It is done, and yet the provider reports an error.
    Partial,
    /// It is not done, and there is no answer.
    Lost,
    /// It is done, and there is no answer.
    Unanswered,
    KilledBefore,
    KilledAfter,
}

/// What may happen at any moment of a run.
#[derive(Clone, Copy, Debug)]
pub enum Blow {
    Kill,
    Interrupt,
    Abandon,
    FullDisk,
}

/// Left to itself, nothing goes wrong and each call takes a fixed time.
#[derive(Debug, Default)]
pub struct Weather {
    /// In how many calls of a hundred something goes wrong.
    pub mishaps: u8,
    pub is_shuffled: bool,
    /// After how many moments it falls.
    pub blow: Option<(usize, Blow)>,
}

#[derive(Clone, Default)]
pub struct World {
    facts: Arc<Mutex<Facts>>,
    has_table: Arc<AtomicBool>,
    /// Stands in for the clock, and moves on at each look.
    ticks: Arc<AtomicU64>,
}

#[derive(Default)]
pub struct Facts {
    pub state: Snapshot,
    pub cloud: Cloud,
    pub region: String,
    /// The keys of the things that the program now retains.
    pub retained: Vec<String>,
    pub dice: Dice,
    pub weather: Weather,
    /// For calls such as `create a`. Each happens once.
    pub mishaps: Vec<(&'static str, Mishap)>,
    /// A call at which the user presses Ctrl-C, and how many times.
    pub interrupt_at: Option<(String, usize)>,
    /// Reads of the ids that start with this fail.
    pub unreadable: Option<&'static str>,
    pub journal_breaks_after: Option<usize>,

    pub calls: Vec<String>,
    /// The same calls, each as its verb and its record.
    pub mutations: Vec<(&'static str, Record)>,
    /// The steps that were shown as done.
    pub steps: Vec<Step>,
    pub errors: Vec<String>,
    /// Those of the errors.
    pub hints: Vec<String>,
    /// Each with its hint.
    pub warnings: Vec<String>,
    /// The promises that the engine has not kept.
    pub broken: Vec<String>,
    pub witness: Witness,
    /// The records that a call is updating or deleting. Each lapses when its call ends or is killed.
    pub changing: Vec<Weak<Record>>,
    interrupts: Interrupts,
    killed: CancellationToken,
}

pub struct Dice(pub Rng);

impl Default for Dice {
    fn default() -> Self {
        Self(Rng::with_seed(0))
    }
}

pub fn patterns(names: &[&str]) -> Patterns {
    Patterns::new(names.iter().map(|name| format!("**::{name}"))).unwrap()
}

pub fn within(scope: Scope) -> EngineOptions {
    EngineOptions { scope, ..EngineOptions::default() }
}

pub fn targeting(names: &[&str]) -> EngineOptions {
    within(Scope { targets: patterns(names), ..Scope::default() })
}

pub fn deployed(things: &[Thing]) -> World {
    let world = World::default();
    assert_eq!(world.run(up(things)).failure, None, "{:?}", world.facts().errors);
    world
}

impl World {
    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        lock(&self.facts)
    }

    /// Whether an adapter, or the user, says what names each kind of object.
    pub fn has_table(&self) -> bool {
        self.has_table.load(Ordering::Relaxed)
    }

    pub fn with_table(self) -> Self {
        self.has_table.store(true, Ordering::Relaxed);
        self
    }

    pub fn plan_mishap(&self, call: &'static str, mishap: Mishap) {
        self.facts().mishaps.push((call, mishap));
    }

    pub fn run(&self, operation: Operation) -> Outcome {
        self.run_with(operation, EngineOptions::default())
    }

    pub fn run_with(&self, operation: Operation, options: EngineOptions) -> Outcome {
        self.attempt(operation, options).expect("the run was not to be killed")
    }

    /// `None` if the run is killed. Panics if it breaks a promise.
    pub fn attempt(&self, operation: Operation, options: EngineOptions) -> Option<Outcome> {
        let before = Before::new(&self.facts(), &operation, &options);
        let outcome = self.deploy(operation, options, true);
        let mut facts = self.facts();
        if let Some(outcome) = outcome.as_ref().filter(|outcome| outcome.failure.is_none()) {
            let broken = before.check_success(&facts, outcome);
            facts.broken.extend(broken);
        }
        facts.close_run(outcome.as_ref(), self.has_table());
        outcome
    }

    pub fn preview(&self, operation: Operation) -> Outcome {
        self.preview_with(operation, EngineOptions::default())
    }

    pub fn preview_with(&self, operation: Operation, options: EngineOptions) -> Outcome {
        let outcome = self.deploy(operation, options, false).expect("a preview is not killed");
        integrity::check(&outcome.snapshot).unwrap();
        assert_eq!(self.calls(), "");
        assert_eq!(self.facts().broken, [""; 0]);
        outcome
    }

    fn deploy(&self, operation: Operation, options: EngineOptions, for_real: bool) -> Option<Outcome> {
        let mut facts = self.facts();
        (
            facts.calls,
            facts.steps,
            facts.mutations,
            facts.errors,
            facts.hints,
            facts.warnings,
            facts.interrupts,
            facts.killed,
        ) = Default::default();
        facts.witness = Witness::new(&facts.state);
        let (world, killed) = (self.clone(), facts.killed.clone());
        let region = config::ConfigValue { text: facts.region.clone(), ..Default::default() };
        let deployment = Deployment {
            stack: stack(),
            config: [("fake:region".to_owned(), region)].into(),
            base: facts.state.clone(),
            options: EngineOptions {
                parallel: if options.parallel == 0 { 4 } else { options.parallel },
                ..options
            },
            journal: for_real.then(|| Arc::new(self.clone()) as Arc<dyn Journal>),
            host: Arc::new(self.clone()),
            events: Events::new(move |event| world.facts().hear(event)),
            interrupts: facts.interrupts.clone(),
        };
        facts.witness.program_has_ended = !matches!(operation, Operation::Update(_));
        drop(facts);
        let operation = match operation {
            Operation::Update(program) => Operation::Update(Arc::new(Watched(program, self.clone()))),
            other => other,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let run = async {
            tokio::time::timeout(WATCHDOG, killed.run_until_cancelled(deployment.run(operation))).await
        };
        runtime.block_on(run).expect("the run hangs").filter(|_| !killed.is_cancelled())
    }

    pub fn calls(&self) -> String {
        self.facts().calls.join(", ")
    }

    /// The records that have objects, as `id`, with `!` if condemned and `?` if deleted ahead of a replacement.
    pub fn recorded(&self) -> String {
        let mark = |record: &Record| match (record.condemned, record.pending_replacement) {
            (true, _) => "!",
            (_, true) => "?",
            _ => "",
        };
        let facts = self.facts();
        let ids = facts.state.records.iter().filter(|record| record.has_object());
        let ids: BTreeSet<_> =
            ids.map(|record| format!("{}{}", record.id_or_empty(), mark(record))).collect();
        Vec::from_iter(ids).join(" ")
    }

    #[track_caller]
    pub fn check(&self, calls: &str, recorded: &str) {
        let errors = self.facts().errors.clone();
        assert_eq!((self.calls().as_str(), self.recorded().as_str()), (calls, recorded), "{errors:?}");
    }

    /// Lets other work go first. It never ends if the run is killed meanwhile.
    async fn pause(&self, usual_turns: usize) {
        let turns = self.facts().moment(usual_turns);
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        if self.facts().killed.is_cancelled() {
            std::future::pending().await
        }
    }

    /// A call that changes nothing.
    pub async fn question(&self, what: &str) -> Result<()> {
        self.pause(0).await;
        let facts = &mut *self.facts();
        let fails = facts.dice.0.u8(..100) < facts.weather.mishaps / 8;
        if fails { Err(Error::new(format!("a {what} failed"))) } else { Ok(()) }
    }

    pub async fn start_call(&self, call: &str, intent: &Intent) -> Option<Mishap> {
        let mishap = self.facts().start_call(call, intent);
        self.pause(call.bytes().map(usize::from).sum::<usize>() % 5 + 1).await;
        mishap
    }

    pub async fn end_call(&self, mishap: Option<Mishap>) {
        if matches!(mishap, Some(Mishap::KilledBefore | Mishap::KilledAfter)) {
            self.facts().killed.cancel();
        }
        self.pause(0).await;
    }
}

impl Facts {
    /// Returns for how many turns of the scheduler to wait.
    fn moment(&mut self, usual_turns: usize) -> usize {
        match &mut self.weather.blow {
            Some((0, Blow::Kill)) => self.killed.cancel(),
            Some((0, Blow::Interrupt)) => self.interrupts.stop.cancel(),
            Some((0, Blow::Abandon)) => self.press_ctrl_c(2),
            Some((0, Blow::FullDisk)) => self.journal_breaks_after = Some(0),
            Some((moments, _)) => *moments -= 1,
            None => {}
        }
        match self.weather.is_shuffled {
            true if self.dice.0.u8(..10) == 0 => self.dice.0.usize(..30),
            true => self.dice.0.usize(..3),
            false => usual_turns,
        }
    }

    fn press_ctrl_c(&self, times: usize) {
        [&self.interrupts.stop, &self.interrupts.abandon].iter().take(times).for_each(|stage| stage.cancel());
    }

    fn start_call(&mut self, call: &str, intent: &Intent) -> Option<Mishap> {
        self.watch_intent(call, intent);
        self.calls.push(call.into());
        let presses = self.interrupt_at.take_if(|(at, _)| at == call).map_or(0, |(_, presses)| presses);
        self.press_ctrl_c(presses);
        let planned = self.mishaps.iter().position(|(at, _)| *at == call).map(|at| self.mishaps.remove(at).1);
        let drawn = self.dice.0.choice([Mishap::Refused, Mishap::Partial, Mishap::Lost, Mishap::Unanswered]);
        let drawn = drawn.filter(|_| self.dice.0.u8(..100) < self.weather.mishaps);
        if let Some(mishap) = drawn {
            self.calls.last_mut().unwrap().push_str(&format!(" ({mishap:?})"));
        }
        planned.or(drawn).or((presses == 2).then_some(Mishap::Refused))
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Diagnostic(said) if said.severity == Severity::Error => {
                self.broken.extend(said.message.contains("internal error").then(|| said.message.clone()));
                self.errors.push(said.message);
                self.hints.extend(said.hint);
            }
            Event::Diagnostic(said) if said.severity == Severity::Warning => {
                self.warnings.push(format!("{}\n{}", said.message, said.hint.unwrap_or_default()));
            }
            Event::StepEnded { step, succeeded: true, .. } => self.steps.push(step),
            _ => {}
        }
    }
}

struct Watched(Arc<dyn Program>, World);

#[async_trait]
impl Program for Watched {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        self.0.run(monitor).await?;
        self.1.facts().witness.program_has_ended = true;
        Ok(())
    }

    fn declares_everything(&self) -> bool {
        self.0.declares_everything()
    }
}

#[async_trait]
impl Journal for World {
    fn append(&self, entry: Entry) {
        let mut facts = self.facts();
        if !facts.killed.is_cancelled() {
            facts.watch_entry(entry);
            facts.moment(0);
        }
    }

    async fn flush(&self) -> Result<()> {
        let appended = self.facts().witness.appended();
        self.pause(1).await;
        let mut facts = self.facts();
        if facts.journal_breaks_after.is_some_and(|calls| facts.calls.len() >= calls) {
            return Err(Error::new("the disk is full"));
        }
        facts.witness.durable = facts.witness.durable.max(appended);
        Ok(())
    }
}

#[async_trait]
impl Host for World {
    fn identify(&self, record: &Record) -> identity::Facts {
        cloud::identify(record, self.has_table())
    }

    fn locate(&self, provider: &Record) -> identity::Location {
        if self.has_table() { cloud::locate(provider) } else { identity::Location::default() }
    }

    fn new_id(&self) -> String {
        format!("provider-{}", self.ticks.fetch_add(1, Ordering::Relaxed))
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.ticks.fetch_add(1, Ordering::Relaxed))
    }

    fn seed(&self) -> Result<Seed> {
        Ok(std::array::from_fn(|_| self.facts().dice.0.u8(..)))
    }

    async fn launch(&self, _: &PluginSpec) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Fake { world: self.clone(), region: OnceLock::new() }))
    }

    async fn schema(&self, _: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        Ok(None)
    }

    /// Every registration comes by here, so this shuffles the order of their arrival.
    async fn hash_assets(&self, _: &mut Properties) -> Result<()> {
        self.pause(0).await;
        Ok(())
    }
}
