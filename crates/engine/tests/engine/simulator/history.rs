//! One history: some runs in which anything may go wrong, and then clean ones that must converge.

use std::sync::Arc;

use fastrand::Rng;
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::step::Op;
use purlin_core::{Record, Urn};
use purlin_engine::{EngineOptions, Operation, Outcome};
use purlin_planner::targets::Scope;

use super::draw::{Author, chance, plant_imports, tamper};
use super::plans;
use super::policy::Rule;
use super::user::User;
use crate::cloud::{Real, handle_in};
use crate::program::{Kind, Thing, crashing, program, up};
use crate::world::{Blow, Weather, World, patterns};

const MOST_TRIES: usize = 8;

pub struct History {
    world: World,
    author: Author,
    user: Option<User>,
    has_policy: bool,
    has_failed: bool,
    story: Vec<String>,
    /// Without a table, and with one.
    pub tallies: [Tally; 2],
}

#[derive(Debug, Default)]
pub struct Tally {
    pub runs: usize,
    pub unsure: usize,
}

impl History {
    pub fn new(seed: u64) -> Self {
        let (world, mut dice) = (World::default(), Rng::with_seed(seed));
        world.facts().dice.0 = dice.fork();
        world.facts().region = "0".into();
        let (has_table, has_policy) = (dice.bool(), chance(&mut dice, 20));
        let user = chance(&mut dice, 15).then(User::default);
        let story = vec![format!("table: {has_table}, policy: {has_policy}, shared: {}", user.is_some())];
        let world = if has_table { world.with_table() } else { world };
        let author = Author::new(dice, has_table);
        Self { world, author, user, has_policy, has_failed: false, story, tallies: Default::default() }
    }

    pub fn play(&mut self) {
        let things = self.revise();
        if chance(&mut self.author.dice, 70) {
            let sharing = self.user.as_ref().map(User::shared_record_of).unwrap_or_default();
            self.must_succeed("up", up(&things), EngineOptions { sharing, ..EngineOptions::default() });
        }
        for _ in 0..self.author.dice.u8(1..5) {
            self.update_user();
            if chance(&mut self.author.dice, 30) { self.planned_run() } else { self.stormy_run() }
        }
        self.converge();
    }

    fn update_user(&mut self) {
        let (Some(user), true) = (&self.user, chance(&mut self.author.dice, 70)) else { return };
        let blow = (self.author.dice.usize(..60), Blow::Kill);
        self.story.push(format!("the user's stack is updated {blow:?}"));
        user.run(&self.world, up(self.author.latest()), Weather { blow: Some(blow), ..Weather::default() });
    }

    pub fn story(&self) -> String {
        format!("{}\n{}", self.story.join("\n"), self.aftermath())
    }

    fn aftermath(&self) -> String {
        let facts = self.world.facts();
        let line = |record: &Record| {
            let marks = [(record.condemned, "!"), (record.pending_replacement, "?")];
            let marks =
                String::from_iter(marks.into_iter().filter(|(is_on, _)| *is_on).map(|(_, mark)| mark));
            let needs = String::from_iter(record.dependencies.iter().map(|urn| format!("<{}", urn.name())));
            let later = record.later_dependencies.iter().map(|urn| format!(">{}", urn.name()));
            let needs = needs + &String::from_iter(later);
            format!("{}[{}]{marks}{needs}", record.urn.name(), handle_in(record).unwrap_or_default())
        };
        let pending = facts
            .state
            .pending
            .iter()
            .map(|fact| format!("({} {})", fact.activity.name(), line(&fact.record)));
        let state =
            Vec::from_iter(facts.state.records.iter().skip(1).map(|record| line(record)).chain(pending));
        let errors = String::from_iter(facts.errors.iter().map(|error| format!("\n    error: {error}")));
        format!("    calls: {}{errors}\n    state: {}", facts.calls.join(", "), state.join(" "))
    }

    fn revise(&mut self) -> Vec<Thing> {
        let before = self.author.latest().to_vec();
        let things = self.author.revise(self.has_failed);
        self.story
            .push(format!("program {}", Vec::from_iter(things.iter().map(|thing| &*thing.name)).join(" ")));
        let changed = things.iter().filter(|thing| !before.contains(thing));
        self.story.extend(changed.map(|thing| format!("    {}", thing.summary())));
        if chance(&mut self.author.dice, 8) {
            self.world.facts().region = self.author.dice.u8(..2).to_string();
            self.story.push(format!("    default region: {}", self.world.facts().region));
        }
        plant_imports(&mut self.world.facts(), &things);
        self.world.facts().retained =
            things.iter().filter(|thing| thing.retain).map(|thing| thing.key.clone()).collect();
        things
    }

    fn stormy_run(&mut self) {
        let things = self.revise();
        let dice = &mut self.author.dice;
        while self.user.is_none() && chance(dice, 25) {
            self.story.push(format!("tampered: {}", tamper(&mut self.world.facts(), dice)));
        }
        let (command, operation) = match dice.u8(..20) {
            0 => ("destroy", Operation::Destroy(None)),
            1 | 2 => ("destroy --run-program", Operation::Destroy(Some(program(&things)))),
            3 => ("refresh", Operation::Refresh(None)),
            4 | 5 => ("refresh --run-program", Operation::Refresh(Some(program(&things)))),
            6 => ("up, which crashes halfway", crashing(&things[..things.len() / 2])),
            _ => ("up", up(&things)),
        };
        let (flags, options) = self.options(&things, command.starts_with("up"));
        let dice = &mut self.author.dice;
        self.world.facts().weather =
            Weather { mishaps: dice.choice([0, 0, 15, 40]).unwrap(), is_shuffled: true, blow: None };
        if chance(dice, 15) {
            self.story.push(format!("preview of {command}{flags}"));
            self.world.preview_with(operation.clone(), options.clone());
        }
        let blow =
            dice.choice([Blow::Kill, Blow::Kill, Blow::Kill, Blow::Interrupt, Blow::Abandon, Blow::FullDisk]);
        let blow = blow.map(|blow| (dice.usize(..12 * things.len() + 6), blow)).filter(|_| chance(dice, 55));
        self.world.facts().weather.blow = blow;
        self.attempt(&format!("{command}{flags} {blow:?}"), operation, options);
        let mut facts = self.world.facts();
        (facts.weather, facts.journal_breaks_after) =
            (Weather { is_shuffled: true, ..Weather::default() }, None);
    }

    /// Half of them run the program that was previewed, in fair weather, and the others any program in any.
    fn planned_run(&mut self) {
        let (things, is_update) = (self.revise(), chance(&mut self.author.dice, 85));
        let operation = if is_update { up(&things) } else { Operation::Destroy(None) };
        let (flags, options) = self.options(&things, is_update);
        self.world.facts().weather.is_shuffled = true;
        let Some(plan) = plans::make(&self.world, &operation, &options) else { return };
        let steps = plan.iter().map(|own| format!("{} {}", own.step.op.name(), own.step.urn().name()));
        self.story.push(format!("plan{flags}: {}", Vec::from_iter(steps).join(", ")));
        let options = plans::held_to(&plan, options);
        if self.author.dice.bool() {
            plans::check_not_refused(
                &self.world,
                &self.world.preview_with(operation.clone(), options.clone()),
            );
            let outcome = self.attempt("the plan is applied", operation, options).unwrap();
            if plans::is_complete(&plan) {
                plans::check_not_refused(&self.world, &outcome);
            }
        } else {
            let things = self.revise();
            self.world.facts().weather.mishaps = self.author.dice.choice([0, 15]).unwrap();
            self.attempt("the plan is applied to this program", up(&things), options);
            self.world.facts().weather.mishaps = 0;
        }
        plans::check_mutations(&self.world, &plan);
    }

    fn options(&mut self, things: &[Thing], is_update: bool) -> (String, EngineOptions) {
        let (dice, mut flags) = (&mut self.author.dice, String::new());
        let stored = Vec::from_iter(
            self.world.facts().state.records.iter().map(|record| record.urn.name().to_owned()),
        );
        let known =
            Vec::from_iter(stored.iter().chain(things.iter().map(|thing| &thing.name).filter(|_| is_update)));
        let mut some_of = |flag: &str, percent, names: &[&String]| {
            let count = if chance(dice, percent) { dice.usize(1..4) } else { 0 };
            let names =
                Vec::from_iter((0..count).filter_map(|_| dice.choice(names)).map(|name| name.as_str()));
            flags.extend(names.iter().map(|name| format!(" --{flag} {name}")));
            patterns(&names)
        };
        let (targets, excludes) = (some_of("target", 25, &known), some_of("exclude", 12, &known));
        let replace = some_of("replace", 10 * u8::from(is_update), &Vec::from_iter(stored.iter().skip(1)));
        let mut switch = |flag: &str, percent| {
            let is_on = chance(dice, percent);
            flags.extend(is_on.then(|| format!(" --{flag}")));
            is_on
        };
        let options = EngineOptions {
            scope: Scope {
                target_dependents: !targets.is_empty() && switch("target-dependents", 50),
                exclude_dependents: !excludes.is_empty() && switch("exclude-dependents", 50),
                exclude_protected: !is_update && switch("exclude-protected", 30),
                targets,
                excludes,
                replace,
                ..Scope::default()
            },
            refresh_first: switch("refresh", 15),
            refresh_as_declared: is_update && switch("refresh --run-program", 8),
            continue_on_error: switch("continue-on-error", 35),
            sharing: self.user.as_ref().map(User::shared_record_of).unwrap_or_default(),
            parallel: if switch("parallel 1", 20) { 1 } else { 8 },
            ..EngineOptions::default()
        };
        (flags, options)
    }

    fn attempt(
        &mut self,
        command: &str,
        operation: Operation,
        mut options: EngineOptions,
    ) -> Option<Outcome> {
        self.story.push(command.into());
        let rule = (self.has_policy && !command.starts_with("clean")).then(Arc::<Rule>::default);
        options.policies.extend(rule.clone().map(|rule| rule as _));
        let outcome = self.world.attempt(operation, options);
        rule.inspect(|rule| rule.check_mutations(&self.world));
        self.user.as_ref().inspect(|user| user.check_is_unharmed(&self.world));
        self.has_failed = outcome.as_ref().is_none_or(|outcome| outcome.failure.is_some());
        let tally = &mut self.tallies[usize::from(self.world.has_table())];
        tally.runs += 1;
        tally.unsure += usize::from(outcome.as_ref().is_some_and(|outcome| outcome.is_unsure));
        self.story.push(self.aftermath());
        outcome
    }

    fn must_succeed(&mut self, command: &str, operation: Operation, options: EngineOptions) {
        let failure = self.attempt(&format!("clean {command}"), operation, options).unwrap().failure;
        assert!(failure.is_none(), "a clean {command} fails: {}", self.world.facts().errors.join("; "));
    }

    /// The user does only what purlin asks for: unprotects, refreshes after drift, and settles what stays listed.
    fn converge(&mut self) {
        if let Some(user) = self.user.take() {
            user.run(&self.world, Operation::Destroy(None), Weather::default());
        }
        let mut things = if self.author.dice.bool() { self.revise() } else { self.author.latest().to_vec() };
        // With the `import` option, a replacement is refused. An object that was never imported stays its owner's.
        things.iter_mut().for_each(|thing| thing.imports = false);
        if !self.clean_up(&things) || !self.world.facts().state.pending.is_empty() {
            self.settle_what_is_listed();
            assert!(self.clean_up(&things));
        }
        let counts = self.world.preview(up(&things)).counts;
        assert!(counts.keys().all(|op| *op == Op::Same), "a second update would do {counts:?}");
        self.check_cloud_is_as_declared(&things);
        self.unprotect();
        self.must_succeed("destroy", Operation::Destroy(None), EngineOptions::default());
        let facts = self.world.facts();
        assert!(
            facts.state == Default::default() && facts.cloud.objects.is_empty(),
            "destroy leaves something"
        );
    }

    /// Returns whether it succeeds. Where it stops with a way out, the user takes that and tries again.
    fn clean_up(&mut self, things: &[Thing]) -> bool {
        let mut moved: Vec<String> = Vec::new();
        for _ in 0..MOST_TRIES {
            self.unprotect();
            moved.retain(|name| {
                self.world.facts().state.records.iter().any(|record| record.urn.name() == name)
            });
            let has_pending = !self.world.facts().state.pending.is_empty();
            let options = EngineOptions {
                refresh_first: self.world.facts().cloud.has_drifted,
                scope: Scope {
                    replace: patterns(&Vec::from_iter(moved.iter().map(String::as_str))),
                    ..Scope::default()
                },
                ..EngineOptions::default()
            };
            let command = if options.refresh_first { "clean up --refresh" } else { "clean up" };
            let outcome = self.attempt(command, up(things), options).unwrap();
            let errors = self.world.facts().errors.join("; ");
            let hints = self.world.facts().hints.join("; ");
            if outcome.is_unsure || errors.contains("took its object too") {
                assert!(!self.world.has_table(), "in spite of a table: {errors}");
                self.story.push("the user says what names each type".into());
                self.world = self.world.clone().with_table();
            } else if let Some((_, urn)) = hints.split_once("--replace '") {
                moved.push(urn.split('\'').next().unwrap().rsplit("::").next().unwrap().to_owned());
            } else if hints.contains("first finish an update") {
                self.unprotect();
                self.attempt("clean up, of an empty program", up(&[]), EngineOptions::default());
            } else if !self.world.facts().warnings.concat().contains("update once more") {
                return self.is_excusable(outcome.failure.is_none(), has_pending);
            }
        }
        panic!("the ways out lead nowhere");
    }

    /// Only an operation of unknown outcome may stand in the way of a clean update. Returns `succeeds`.
    fn is_excusable(&self, succeeds: bool, has_pending: bool) -> bool {
        // An orphan holds a wanted name or was to be protected, or an object that cannot be read is gone.
        let is_for_the_user =
            |error: &String| ["exists", "protected", "gone"].iter().any(|end| error.ends_with(end));
        let errors = &self.world.facts().errors;
        let is_blocked = has_pending && errors.iter().all(is_for_the_user);
        assert!(succeeds || is_blocked, "a clean up fails: {}", errors.join("; "));
        succeeds
    }

    fn unprotect(&self) {
        let mut facts = self.world.facts();
        facts
            .state
            .records
            .iter_mut()
            .filter(|record| record.protect)
            .for_each(|record| Arc::make_mut(record).protect = false);
    }

    fn settle_what_is_listed(&mut self) {
        while let Some((urn, id)) = self.next_orphan() {
            let command = format!("refresh --import-pending-creates {} {id}", urn.name());
            let options =
                EngineOptions { import_pending_creates: vec![(urn, id)], ..EngineOptions::default() };
            self.must_succeed(&command, Operation::Refresh(None), options);
        }
        let mut facts = self.world.facts();
        // A create of what cannot be read may have overwritten the object that has its key.
        let concerns = |PendingOperation { activity, record: called }: &PendingOperation, record: &Record| {
            match activity {
                Activity::Deleting => handle_in(called) == handle_in(record),
                Activity::Creating => {
                    Kind::of(&called.urn) == Some(Kind::Blind)
                        && called.inputs.get("key") == record.inputs.get("key")
                }
                _ => false,
            }
        };
        let pending = facts.state.pending.clone();
        let is_doubted =
            |record: &&mut Arc<Record>| pending.iter().any(|operation| concerns(operation, record));
        facts
            .state
            .records
            .iter_mut()
            .filter(is_doubted)
            .for_each(|record| Arc::make_mut(record).tainted = true);
        drop(facts);
        let options = EngineOptions { clear_pending_creates: true, ..EngineOptions::default() };
        self.must_succeed("refresh --clear-pending-creates", Operation::Refresh(None), options);
    }

    /// An object that has no record. One that cannot be read cannot be imported, and is deleted by hand.
    fn next_orphan(&self) -> Option<(Urn, String)> {
        let facts = &mut *self.world.facts();
        let is_held = |handle: &String| {
            facts
                .state
                .records
                .iter()
                .any(|record| handle_in(record) == Some(handle) && !record.pending_replacement)
        };
        let can_be_read = |real: &Real| Kind::of(&real.origin.urn).is_some_and(Kind::can_be_read);
        facts.cloud.objects.retain(|handle, real| is_held(handle) || can_be_read(real));
        let (handle, real) = facts.cloud.objects.iter().find(|(handle, _)| !is_held(handle))?;
        let needs_handle =
            matches!(Kind::of(&real.origin.urn), Some(Kind::Keyed | Kind::Scoped | Kind::Part));
        Some((real.origin.urn.clone(), if needs_handle { handle } else { &real.id }.clone()))
    }

    fn check_cloud_is_as_declared(&self, things: &[Thing]) {
        let facts = self.world.facts();
        let managed = Vec::from_iter(
            facts.state.records.iter().filter(|record| record.has_object() && !record.external),
        );
        let wanted = things.iter().filter(|thing| thing.kind.is_managed()).count();
        assert!([managed.len(), facts.cloud.objects.len()] == [wanted; 2], "objects are spare or missing");
        for record in managed {
            let real = facts.cloud.objects.get(handle_in(record).unwrap());
            // With neither a table nor a read, nothing shows that a retained record has overwritten an object.
            let is_unseen = self.tallies[0].runs > 0
                && Kind::of(&record.urn) == Some(Kind::Blind)
                && record.retain_on_delete
                && facts.cloud.overwritten_unseen.contains(handle_in(record).unwrap());
            assert!(
                real.is_some_and(|real| real.inputs == record.inputs || is_unseen),
                "{} is not as recorded",
                record.urn.name()
            );
        }
    }
}
