//! What differs between two states of one stack.

mod options;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use purlin_core::step::PropertyChange;
use purlin_core::{Properties, Record, Snapshot, Urn, Value};

use crate::{differences, edits};

#[derive(Debug, Default)]
pub struct Comparison {
    /// In the order of the second state, and then what only the first has.
    pub resources: Vec<ResourceChange>,
    pub unchanged: usize,
    pub outputs: Vec<PropertyChange>,
    /// What is under way, by URN.
    pub pending: Vec<PropertyChange>,
}

#[derive(Debug)]
pub struct ResourceChange {
    pub verdict: Verdict,
    /// The later record, or the only one.
    pub record: Arc<Record>,
    /// The earlier record, where there are two.
    pub old: Option<Arc<Record>>,
    pub inputs: Vec<PropertyChange>,
    pub outputs: Vec<PropertyChange>,
    pub options: Vec<PropertyChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Added,
    Changed,
    /// The same object under another URN, perhaps with other changes too.
    Renamed,
    /// Another object under the same URN.
    Replaced,
    Removed,
    /// The same but for secrets that are sealed.
    Undecided,
}

/// Whether it takes the secrets key to tell if this is a change, since a secret is encrypted anew at each write.
pub fn is_undecided(change: &PropertyChange) -> bool {
    matches!((&change.old, &change.new), (Some(old), Some(new)) if old.contains_sealed() || new.contains_sealed())
}

pub fn compare(old: &Snapshot, new: &Snapshot) -> Comparison {
    let pairs = Pairs::of(old, new);
    let renamed: HashMap<_, _> = (pairs.found.iter())
        .map(|(new_at, old_at)| (&old.records[*old_at].urn, &new.records[*new_at].urn))
        .filter(|(old, new)| old != new)
        .collect();
    let nothing = Properties::new();
    let [old_outputs, new_outputs] = [old, new].map(|snapshot| snapshot.outputs().unwrap_or(&nothing));
    let mut comparison = Comparison {
        outputs: differences::between(old_outputs, new_outputs),
        pending: differences::between(&under_way(old), &under_way(new)),
        ..Comparison::default()
    };
    for (position, record) in resources(new) {
        let change = match pairs.found.get(&position) {
            Some(old_at) => compare_records(&old.records[*old_at], record, &renamed),
            None => Some(lone(Verdict::Added, record)),
        };
        comparison.unchanged += usize::from(change.is_none());
        comparison.resources.extend(change);
    }
    comparison.resources.extend(pairs.old.iter().map(|(_, record)| lone(Verdict::Removed, record)));
    comparison
}

fn lone(verdict: Verdict, record: &Arc<Record>) -> ResourceChange {
    let (inputs, outputs, options) = Default::default();
    ResourceChange { verdict, record: record.clone(), old: None, inputs, outputs, options }
}

fn compare_records(
    old: &Arc<Record>,
    new: &Arc<Record>,
    renamed: &HashMap<&Urn, &Urn>,
) -> Option<ResourceChange> {
    // What merely follows another resource's rename has not changed.
    let current = |urn: &Urn| Urn::clone(renamed.get(urn).unwrap_or(&urn));
    let mut was = Record::clone(old);
    edits::rename_within(&mut was, current);
    let mut outputs = differences::between(&was.outputs, &new.outputs);
    outputs.retain(|change| !change.path.first_key().is_some_and(|key| key.starts_with("__")));
    let inputs = differences::between(&was.inputs, &new.inputs);
    let options = differences::between(&options::of(&was), &options::of(new));

    let changes = || inputs.iter().chain(&outputs).chain(&options);
    let verdict = match () {
        () if old.urn != new.urn => Verdict::Renamed,
        () if is_another_object(old, new) => Verdict::Replaced,
        () if changes().next().is_none() => return None,
        () if changes().all(is_undecided) => Verdict::Undecided,
        () => Verdict::Changed,
    };
    Some(ResourceChange { verdict, record: new.clone(), old: Some(old.clone()), inputs, outputs, options })
}

/// A replacement may get the id that the old object had. An import, too, resets the time of creation.
fn is_another_object(old: &Record, new: &Record) -> bool {
    let was_made_here = new.has_object() && !new.external && new.import_id.is_none();
    let times = old.created.as_ref().zip(new.created.as_ref());
    old.id != new.id || (was_made_here && times.is_some_and(|(old, new)| old != new))
}

fn under_way(snapshot: &Snapshot) -> Properties {
    let operations = snapshot.pending.iter();
    operations.map(|it| (it.record.urn.to_string(), Value::from(it.activity.name()))).collect()
}

/// The stack's own record is left out, since only its outputs are compared.
fn resources(snapshot: &Snapshot) -> impl Iterator<Item = (usize, &Arc<Record>)> {
    snapshot.records.iter().enumerate().filter(|(_, record)| !record.urn.is_root())
}

/// Which record of the second state continues which of the first.
struct Pairs<'a> {
    /// From new positions to old ones.
    found: HashMap<usize, usize>,
    /// Those without a partner so far.
    old: Vec<(usize, &'a Arc<Record>)>,
    new: Vec<(usize, &'a Arc<Record>)>,
}

impl<'a> Pairs<'a> {
    fn of(old: &'a Snapshot, new: &'a Snapshot) -> Self {
        let mut pairs =
            Self { found: HashMap::new(), old: resources(old).collect(), new: resources(new).collect() };
        let any = |_: &Record, _: &Record| true;
        pairs.join(|record| Some((&record.urn, &record.id, &record.created, record.condemned)), any);
        // A rename keeps the time of creation, which tells apart objects whose ids are not unique.
        pairs.join(
            |record| Some((&record.id, record.created.as_ref()?, record.condemned)),
            |old, new| {
                old.id.is_some() || old.type_token == new.type_token || old.urn.name() == new.urn.name()
            },
        );
        pairs.join(|record| Some((&record.urn, &record.id, record.condemned)), any);
        pairs
            .join(|record| Some((&record.type_token, record.id.as_ref()?, record.condemned)), is_same_object);
        pairs.join(|record| (!record.condemned).then_some(&record.urn), any);
        pairs.join(|record| Some((&record.urn, &record.id)), any);
        pairs
    }

    /// Pairs the records that share a key, unless it leaves a choice between URNs.
    fn join<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&'a Record) -> Option<K>,
        fits: impl Fn(&Record, &Record) -> bool,
    ) {
        let mut groups: HashMap<K, [Vec<_>; 2]> = HashMap::new();
        for (side, records) in [&self.old, &self.new].into_iter().enumerate() {
            for (position, record) in records {
                if let Some(key) = key(record) {
                    groups.entry(key).or_default()[side].push((*position, *record));
                }
            }
        }
        let mut joined = HashMap::new();
        for [old, new] in groups.values() {
            let urns: HashSet<_> = old.iter().chain(new).map(|(_, record)| &record.urn).collect();
            let is_clear = urns.len() == 1 || (old.len(), new.len()) == (1, 1);
            for ((old_at, _), (new_at, _)) in
                old.iter().zip(new).filter(|(old, new)| is_clear && fits(old.1, new.1))
            {
                joined.insert(*old_at, *new_at);
                self.found.insert(*new_at, *old_at);
            }
        }
        self.old.retain(|(position, _)| !joined.contains_key(position));
        self.new.retain(|(position, _)| !self.found.contains_key(position));
    }
}

/// For two records with one type and id, of which one was imported or has no time of creation.
fn is_same_object(old: &Record, new: &Record) -> bool {
    let [old_provider, new_provider] = [old, new].map(|record| record.provider.as_ref().map(|it| &it.id));
    let is_adopted = new.import_id.is_some() || old.import_id.is_some();
    old_provider == new_provider
        && (is_adopted || differences::between(&old.outputs, &new.outputs).is_empty())
}
