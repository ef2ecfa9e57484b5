//! Keeps the figures behind `--timings`. Without that flag it does nothing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use purlin_core::timings::{Link, Timings, Usage};
use purlin_core::urn::package_of;
use purlin_core::{Urn, lock};

use crate::books::Fate;

pub(crate) struct Stopwatch {
    began: Instant,
    sheet: Option<Mutex<Sheet>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    Program,
    /// The program's own, to the engine.
    Requests,
    Provider(String),
    Journal,
    Queue,
}

/// A resource's place among those that have finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(usize);

#[derive(Default)]
struct Sheet {
    meters: HashMap<Account, Meter>,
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
pub(crate) struct Lap<'a>(&'a Stopwatch, Account);

impl Stopwatch {
    pub fn new(is_on: bool) -> Self {
        Self { began: Instant::now(), sheet: is_on.then(Mutex::default) }
    }

    pub fn lap(&self, account: Account) -> Option<Lap<'_>> {
        let mut sheet = lock(self.sheet.as_ref()?);
        let meter = sheet.meters.entry(account.clone()).or_default();
        if meter.under_way == 0 {
            meter.since = self.began.elapsed();
        }
        meter.under_way += 1;
        meter.usage.count += 1;
        Some(Lap(self, account))
    }

    /// `token` is that of a type, a function or a provider.
    pub fn call(&self, token: &str) -> Option<Lap<'_>> {
        self.sheet.as_ref().and_then(|_| self.lap(Account::Provider(package_of(token).into())))
    }

    pub fn note_declared<'a>(
        &self,
        urn: &Urn,
        fate: &Fate,
        began: Instant,
        needs: impl Iterator<Item = &'a Urn>,
    ) {
        let Some(sheet) = &self.sheet else { return };
        let outcome = match fate {
            Fate::Changed => "changed",
            Fate::Replaced(_) => "replaced",
            Fate::Failed => "failed",
            Fate::UnderWay | Fate::Unchanged | Fate::Untargeted => "unchanged",
        };
        let mut sheet = lock(sheet);
        let after = needs.filter_map(|need| sheet.declared.get(need).copied()).max().or(sheet.last_refresh);
        let mark = self.add(&mut sheet, urn, outcome, began, after);
        sheet.declared.insert(urn.clone(), mark);
    }

    pub fn note_refresh(&self, urn: &Urn, began: Instant) {
        if let Some(mut sheet) = self.sheet.as_ref().map(lock) {
            sheet.last_refresh = Some(self.add(&mut sheet, urn, "read", began, None));
        }
    }

    pub fn note_delete(&self, urn: &Urn, began: Instant, after: Option<Mark>) -> Option<Mark> {
        Some(self.add(&mut lock(self.sheet.as_ref()?), urn, "deleted", began, after))
    }

    pub fn latest(&self) -> Option<Mark> {
        lock(self.sheet.as_ref()?).links.len().checked_sub(1).map(Mark)
    }

    fn add(
        &self,
        sheet: &mut Sheet,
        urn: &Urn,
        outcome: &'static str,
        began: Instant,
        after: Option<Mark>,
    ) -> Mark {
        let link = Link { urn: urn.clone(), outcome, began: began - self.began, took: began.elapsed() };
        sheet.links.push((link, after));
        Mark(sheet.links.len() - 1)
    }

    pub fn read(&self) -> Option<Timings> {
        let (latest, sheet) = (self.latest(), lock(self.sheet.as_ref()?));
        let usage = |account| sheet.meters.get(&account).map(|meter| meter.usage).unwrap_or_default();
        let marks = std::iter::successors(latest, |mark| sheet.links[mark.0].1);
        let mut chain = Vec::from_iter(marks.map(|mark| sheet.links[mark.0].0.clone()));
        chain.reverse();
        let providers = sheet.meters.iter().filter_map(|(account, meter)| match account {
            Account::Provider(package) => Some((package.clone(), meter.usage)),
            _ => None,
        });
        Some(Timings {
            total: self.began.elapsed(),
            program: usage(Account::Program).busy,
            program_alone: usage(Account::Program).busy.saturating_sub(usage(Account::Requests).busy),
            providers: providers.collect(),
            journal: usage(Account::Journal),
            queue: usage(Account::Queue),
            chain,
        })
    }
}

impl Drop for Lap<'_> {
    fn drop(&mut self) {
        let Self(stopwatch, account) = self;
        let Some(mut sheet) = stopwatch.sheet.as_ref().map(lock) else { return };
        let meter = sheet.meters.entry(account.clone()).or_default();
        meter.under_way -= 1;
        if meter.under_way == 0 {
            meter.usage.busy += stopwatch.began.elapsed() - meter.since;
        }
    }
}
