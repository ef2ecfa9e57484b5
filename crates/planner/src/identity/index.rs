//! Finds the records that are worth comparing with one, without a search of the stack.

use std::collections::hash_map::DefaultHasher;
use std::collections::{BTreeSet, HashMap};
use std::hash::{Hash, Hasher};

use purlin_core::identity::{Nature, ObjectKey};
use purlin_core::journal::RecordId;
use purlin_core::{PropertyPath, Value};

use super::{Described, signs};

/// Of the records of an unknown type that share an id or all inputs, only so many of the newest are compared.
const MOST_COMPARED: usize = 64;
/// An input that more records than this have in common names none of them.
const MOST_SHARING: usize = 4;

/// The hash of something that two records may have in common. A clash only costs a comparison.
type Mark = u64;

/// An entry may be out of date, so what it leads to must be looked at afresh.
#[derive(Default)]
pub struct Index(HashMap<Mark, Vec<RecordId>>);

fn mark(what: impl Hash) -> Mark {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}

fn input_mark(family: &str, (path, value): (&PropertyPath, &&Value)) -> Option<Mark> {
    Some(mark(("input", family, path, value.scalar_text()?)))
}

fn input_marks(described: &Described) -> Vec<Mark> {
    let inputs = signs::leaves(&described.record.inputs);
    inputs.iter().filter_map(|leaf| input_mark(&described.facts.family, leaf)).collect()
}

/// The marks that, by the adapter's facts, every other record of the same object has too.
fn exact_marks(Described { record, facts }: &Described) -> Vec<Mark> {
    let family = &facts.family;
    let scripts = |texts: &[String]| texts.iter().map(|text| mark(("script", family, text))).collect();
    let mut marks = match &facts.nature {
        Nature::Part => return Vec::new(),
        Nature::Virtual => return scripts(&facts.members),
        Nature::Scripted(texts) => return scripts(texts),
        Nature::Named(Some(name)) => vec![mark(("name", family, name))],
        _ => Vec::from_iter(record.id.iter().map(|id| mark(("id", family, id)))),
    };
    marks.extend(facts.members.iter().map(|member| mark(("member", family, member))));
    marks.extend(facts.address.iter().map(|address| mark(("address", family, address))));
    marks
}

fn is_unknown(described: &Described) -> bool {
    matches!(described.facts.nature, Nature::Unknown | Nature::Named(None))
}

impl Index {
    /// `with_inputs` is needed only where a record that stays may have another id than one that goes.
    pub fn note(&mut self, id: RecordId, described: &Described, with_inputs: bool) {
        let mut marks = exact_marks(described);
        marks.extend(described.facts.containers.iter().map(|container| mark(("in", container))));
        if with_inputs && is_unknown(described) {
            let inputs = input_marks(described);
            marks.push(mark((&described.facts.family, &inputs)));
            marks.extend(inputs);
        }
        for mark in marks {
            let ids = self.0.entry(mark).or_default();
            if !ids.iter().rev().take(MOST_COMPARED).any(|noted| *noted == id) {
                ids.push(id);
            }
        }
    }

    fn with(&self, mark: Mark) -> &[RecordId] {
        self.0.get(&mark).map_or(&[], Vec::as_slice)
    }

    /// The records that may hold the same object, which may include the one asked about.
    pub fn candidates(&self, described: &Described) -> BTreeSet<RecordId> {
        let is_exact = matches!(described.facts.nature, Nature::Named(Some(_)) | Nature::Minted);
        let most = if is_exact { usize::MAX } else { MOST_COMPARED };
        let mut lists = Vec::from_iter(exact_marks(described).into_iter().map(|mark| self.with(mark)));
        if is_unknown(described) {
            let (family, inputs) = (&described.facts.family, input_marks(described));
            lists.push(self.with(mark((family, &inputs))));
            let spelled = signs::spelled_in_id(&described.record);
            let spelled = spelled.iter().filter_map(|leaf| input_mark(family, leaf));
            match spelled.map(|mark| self.with(mark)).min_by_key(|ids| ids.len()) {
                Some(rarest) => lists.push(rarest),
                None => {
                    let all = inputs.into_iter().map(|mark| self.with(mark));
                    lists.extend(all.filter(|ids| ids.len() <= MOST_SHARING));
                }
            }
        }
        lists.into_iter().flat_map(|ids| ids.iter().rev().take(most)).copied().collect()
    }

    pub fn contents(&self, container: &ObjectKey) -> &[RecordId] {
        self.with(mark(("in", container)))
    }
}
