//! Random programs, changes to them, and states as another tool might have left them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use purlin_core::value::properties;
use purlin_core::{Record, TypeToken, Urn};

use crate::cloud::handle_in;
use crate::program::{Kind, Thing, of_kind, urn_in};
use crate::world::Facts;

pub struct Author {
    pub dice: Rng,
    /// Every version so far. A thing needs only those before it.
    versions: Vec<Vec<Thing>>,
    /// By key, every URN that a thing has had.
    urns: BTreeMap<String, Vec<Urn>>,
    born: u8,
    /// Only where a table says so can anyone know that a setting chooses the account.
    has_accounts: bool,
}

pub fn chance(dice: &mut Rng, percent: u8) -> bool {
    dice.u8(..100) < percent
}

impl Author {
    pub fn new(dice: Rng, has_accounts: bool) -> Self {
        Self { dice, versions: Vec::new(), urns: BTreeMap::new(), born: 0, has_accounts }
    }

    pub fn latest(&self) -> &[Thing] {
        self.versions.last().map_or(&[], Vec::as_slice)
    }

    /// After a failure, the last change is often taken back.
    pub fn revise(&mut self, has_failed: bool) -> Vec<Thing> {
        let mut things = self.latest().to_vec();
        if self.versions.is_empty() {
            (0..self.dice.u8(2..8)).for_each(|_| self.add(&mut things));
        } else if has_failed && self.versions.len() > 1 && chance(&mut self.dice, 30) {
            things = self.versions[self.versions.len() - 2].clone();
        } else if chance(&mut self.dice, 12) {
            things = self.dice.choice(&self.versions).unwrap().clone();
        } else {
            (0..self.dice.u8(..6)).for_each(|_| self.edit(&mut things));
        }
        mend(&mut things);
        self.give_aliases(&mut things);
        self.versions.push(things.clone());
        things
    }

    fn add(&mut self, things: &mut Vec<Thing>) {
        let kind =
            if chance(&mut self.dice, 25) { Kind::Serial } else { self.dice.choice(Kind::ALL).unwrap() };
        let letters = [self.born / 26, self.born % 26].map(|letter| char::from(b'a' + letter));
        things.push(of_kind(kind, &String::from_iter(&letters[usize::from(self.born < 26)..])));
        self.born += 1;
        let last = things.len() - 1;
        let can_import = matches!(kind, Kind::Serial | Kind::Named) && !self.versions.is_empty();
        things[last].imports = can_import && chance(&mut self.dice, 50);
        (0..self.dice.u8(..6)).for_each(|_| self.adjust(things, last));
    }

    fn edit(&mut self, things: &mut Vec<Thing>) {
        if things.is_empty() {
            return self.add(things);
        }
        let (place, other) = (self.dice.usize(..things.len()), self.dice.usize(..things.len()));
        match self.dice.u8(..12) {
            0 => self.add(things),
            1 => drop(things.remove(place)),
            2 => things.swap(place, other),
            3 | 4 => {
                let old = things[place].name.clone();
                let new = old.strip_suffix('_').map_or_else(|| format!("{old}_"), String::from);
                things[place].name = new.clone();
                let mentions =
                    things.iter_mut().flat_map(references).filter(|name| name.as_ref() == Some(&old));
                mentions.for_each(|name| *name = Some(new.clone()));
            }
            5 | 6 => things[place].fixed ^= 1,
            _ => self.adjust(things, place),
        }
    }

    fn adjust(&mut self, things: &mut [Thing], place: usize) {
        let (earlier, [thing, ..]) = things.split_at_mut(place) else { return };
        let mut pick = |fits: fn(Kind) -> bool| {
            let fitting = Vec::from_iter(earlier.iter().filter(|other| fits(other.kind)));
            self.dice.choice(fitting).map(|other| other.name.clone()).filter(|_| chance(&mut self.dice, 85))
        };
        let (any, object, provider) = (pick(|_| true), pick(has_handle), pick(|kind| kind == Kind::Provider));
        if thing.kind == Kind::Provider && self.has_accounts && chance(&mut self.dice, 30) {
            thing.account ^= 1;
        }
        match self.dice.u8(..21) {
            0..=2 => thing.bound = object,
            3..=5 => thing.uses = object,
            6 => thing.after = any,
            7..=9 => thing.parent = any,
            10 | 11 => thing.provider = provider,
            12 => thing.deleted_with = object,
            13 => thing.replace_with = object,
            14 | 15 => thing.delete_first ^= true,
            16 => thing.protect ^= true,
            17 => thing.retain ^= true,
            18 => thing.ignores_size ^= true,
            _ => thing.size ^= 1,
        }
    }

    /// Without an alias a thing is deleted and created anew, which the cloud refuses for a named one.
    fn give_aliases(&mut self, things: &mut [Thing]) {
        let present = Vec::from_iter(things.iter().map(|thing| urn_in(things, &thing.name)));
        for (thing, urn) in things.iter_mut().zip(present) {
            let formers = self.urns.entry(thing.key.clone()).or_default();
            formers.retain(|former| *former != urn);
            (thing.former_urns, thing.was) = match self.dice.u8(..10) {
                roll if roll < 6 || thing.kind.is_exclusive() => {
                    (formers.iter().rev().cloned().collect(), None)
                }
                6 | 7 => (Vec::new(), formers.last().map(|former| former.name().to_owned())),
                _ => (Vec::new(), None),
            };
            formers.push(urn);
        }
    }
}

fn has_handle(kind: Kind) -> bool {
    kind.is_managed() || kind == Kind::Lookup
}

fn references(thing: &mut Thing) -> [&mut Option<String>; 7] {
    let Thing { bound, uses, after, parent, provider, deleted_with, replace_with, .. } = thing;
    [bound, uses, after, parent, provider, deleted_with, replace_with]
}

/// No language can refer to a resource before it is declared.
fn mend(things: &mut [Thing]) {
    for place in 0..things.len() {
        let (earlier, [thing, ..]) = things.split_at_mut(place) else { continue };
        for reference in references(thing) {
            reference.take_if(|name| earlier.iter().all(|other| other.name != *name));
        }
    }
}

/// Changes the state, and the cloud with it, in ways that leave it valid. Returns what it did.
pub fn tamper(facts: &mut Facts, dice: &mut Rng) -> String {
    let records = &mut facts.state.records;
    if records.len() < 2 {
        return "nothing".into();
    }
    let place = dice.usize(1..records.len());
    let (urn, handle) = (records[place].urn.clone(), handle_in(&records[place]).map(String::from));
    let is_managed = Kind::of(&urn).is_some_and(Kind::is_managed) && !records[place].pending_replacement;
    let can_be_read = is_managed && Kind::of(&urn).is_some_and(Kind::can_be_read);
    let deed = match dice.u8(..5) {
        0 if is_managed => {
            Arc::make_mut(&mut records[place]).tainted = true;
            "tainted"
        }
        1 if !urn.is_root() && !records[place].external && !records[place].pending_replacement => {
            Arc::make_mut(&mut records[place]).condemned = true;
            "condemned without a successor"
        }
        2 | 3 if can_be_read => {
            facts.cloud.objects.remove(handle.as_ref().unwrap());
            facts.cloud.vanished.extend(handle);
            facts.cloud.has_drifted = true;
            "deleted behind the stack's back"
        }
        _ => {
            for _ in 0..records.len() * 4 {
                let place = dice.usize(1..records.len());
                if are_unrelated(&records[place - 1], &records[place]) {
                    records.swap(place - 1, place);
                }
            }
            return "the records shuffled".into();
        }
    };
    format!("{} {deed}", urn.name())
}

/// Makes the objects that the program imports, unless the stack has had to do with them.
pub fn plant_imports(facts: &mut Facts, things: &[Thing]) {
    for thing in things.iter().filter(|thing| thing.imports && thing.provider.is_none()) {
        let mut known =
            facts.state.records.iter().chain(facts.state.pending.iter().map(|operation| &operation.record));
        if known.any(|record| record.urn.name().trim_end_matches('_') == thing.name.trim_end_matches('_')) {
            continue;
        }
        let mut origin =
            Record::new(urn_in(things, &thing.name), TypeToken::parse(&thing.kind.token()).unwrap(), true);
        origin.inputs = properties([("size", 0.0.into()), ("fixed", f64::from(thing.fixed).into())]);
        origin.inputs.extend(thing.kind.has_key().then(|| ("key".into(), thing.key.as_str().into())));
        facts.cloud.plant(&origin, &thing.key, &facts.region);
    }
}

fn are_unrelated(a: &Record, b: &Record) -> bool {
    let mentions = |a: &Record, b: &Record| {
        a.edges()
            .map(|(_, urn)| urn)
            .chain(a.provider.as_ref().map(|provider| &provider.urn))
            .any(|urn| *urn == b.urn)
    };
    a.urn != b.urn && !mentions(a, b) && !mentions(b, a)
}
