//! Keeps the figures behind `--timings`. Without that flag it does nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use purlin_core::provider::Host;
use purlin_core::timings::{Link, Timings, Usage};
use purlin_core::urn::package_of;
use purlin_core::{Urn, lock};

use crate::state::Progress;

pub(crate) struct Stopwatch {
    clock: Arc<dyn Host>,
    began: SystemTime,
    readings: Option<Mutex<Readings>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Timed {
    Program,
    /// The program's requests to the engine.
    Requests,
    Provider(String),
    Journal,
    Queue,
}

/// A resource's place among those that have finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(usize);

#[derive(Default)]
struct Readings {
    meters: HashMap<Timed, Meter>,
    /// In the order of their ends, each with what it was last waiting for.
    links: Vec<(Link, Option<Mark>)>,
    declared: HashMap<Urn, Mark>,
    last_refresh: Option<Mark>,
}

#[derive(Default)]
struct Meter {
    usage: Usage,
    under_way: usize,
    since: Duration,
}

/// Counts until it is dropped.
pub(crate) struct Timer<'a>(&'a Stopwatch, Timed);

impl Stopwatch {
    pub fn new(clock: Arc<dyn Host>, is_on: bool) -> Self {
        Self { began: clock.now(), clock, readings: is_on.then(Mutex::default) }
    }

    /// The time since the run began.
    pub fn now(&self) -> Duration {
        self.clock.now().duration_since(self.began).unwrap_or_default()
    }

    pub fn time(&self, timed: Timed) -> Option<Timer<'_>> {
        let mut readings = lock(self.readings.as_ref()?);
        let meter = readings.meters.entry(timed.clone()).or_default();
        if meter.under_way == 0 {
            meter.since = self.now();
        }
        meter.under_way += 1;
        meter.usage.count += 1;
        Some(Timer(self, timed))
    }

    /// `token` is that of a type, a function or a provider.
    pub fn call(&self, token: &str) -> Option<Timer<'_>> {
        self.readings.as_ref().and_then(|_| self.time(Timed::Provider(package_of(token).into())))
    }

    pub fn note_declared<'a>(
        &self,
        urn: &Urn,
        progress: &Progress,
        began: Duration,
        needs: impl Iterator<Item = &'a Urn>,
    ) {
        let Some(readings) = &self.readings else { return };
        let outcome = match progress {
            Progress::Changed => "changed",
            Progress::Replaced(_) => "replaced",
            Progress::Failed => "failed",
            Progress::UnderWay | Progress::Unchanged | Progress::Untargeted => "unchanged",
        };
        let mut readings = lock(readings);
        let after =
            needs.filter_map(|need| readings.declared.get(need).copied()).max().or(readings.last_refresh);
        let mark = self.add(&mut readings, urn, outcome, began, after);
        readings.declared.insert(urn.clone(), mark);
    }

    pub fn note_refresh(&self, urn: &Urn, began: Duration) {
        if let Some(mut readings) = self.readings.as_ref().map(lock) {
            readings.last_refresh = Some(self.add(&mut readings, urn, "read", began, None));
        }
    }

    pub fn note_delete(&self, urn: &Urn, began: Duration, after: Option<Mark>) -> Option<Mark> {
        Some(self.add(&mut lock(self.readings.as_ref()?), urn, "deleted", began, after))
    }

    pub fn latest(&self) -> Option<Mark> {
        lock(self.readings.as_ref()?).links.len().checked_sub(1).map(Mark)
    }

    fn add(
        &self,
        readings: &mut Readings,
        urn: &Urn,
        outcome: &'static str,
        began: Duration,
        after: Option<Mark>,
    ) -> Mark {
        let link = Link { urn: urn.clone(), outcome, began, took: self.now().saturating_sub(began) };
        readings.links.push((link, after));
        Mark(readings.links.len() - 1)
    }

    pub fn read(&self) -> Option<Timings> {
        let (latest, readings) = (self.latest(), lock(self.readings.as_ref()?));
        let usage = |timed| readings.meters.get(&timed).map(|meter| meter.usage).unwrap_or_default();
        let marks = std::iter::successors(latest, |mark| readings.links[mark.0].1);
        let mut chain = Vec::from_iter(marks.map(|mark| readings.links[mark.0].0.clone()));
        chain.reverse();
        let providers = readings.meters.iter().filter_map(|(timed, meter)| match timed {
            Timed::Provider(package) => Some((package.clone(), meter.usage)),
            _ => None,
        });
        Some(Timings {
            total: self.now(),
            program: usage(Timed::Program).busy,
            program_alone: usage(Timed::Program).busy.saturating_sub(usage(Timed::Requests).busy),
            providers: providers.collect(),
            journal: usage(Timed::Journal),
            queue: usage(Timed::Queue),
            chain,
        })
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let Self(stopwatch, timed) = self;
        let Some(mut readings) = stopwatch.readings.as_ref().map(lock) else { return };
        let meter = readings.meters.entry(timed.clone()).or_default();
        meter.under_way -= 1;
        if meter.under_way == 0 {
            meter.usage.busy += stopwatch.now().saturating_sub(meter.since);
        }
    }
}
