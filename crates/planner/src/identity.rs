//! Whether two records of one type and id stand for one object. Some providers give many objects the same id.

use std::collections::{BTreeSet, HashMap};

use purlin_core::journal::RecordId;
use purlin_core::value::same_properties;
use purlin_core::{Properties, Record, TypeToken, Value};

use crate::Ledger;

/// What providers put where an object has no id.
const PLACEHOLDERS: [&str; 10] =
    ["-", "constant", "dummy", "id", "n/a", "nil", "none", "null", "placeholder", "static"];
/// A provider's setting with one of these in its name says where its objects are.
const PLACE_WORDS: [&str; 19] = [
    "account",
    "address",
    "cluster",
    "context",
    "database",
    "endpoint",
    "host",
    "kubeconfig",
    "location",
    "namespace",
    "organization",
    "owner",
    "port",
    "project",
    "region",
    "server",
    "subscription",
    "tenant",
    "url",
];
/// Outputs that no two objects share.
const ADDRESSES: [&str; 2] = ["arn", "selfLink"];
/// The code of a dynamic provider. All dynamic resources have one type unless they choose another.
pub const DYNAMIC_CODE: &str = "__provider";
const SHORTEST_SERIAL: usize = 8;

pub type Key = (TypeToken, String);

/// The type and id of a record that has an object, unless that id is no more than a filler.
pub fn key_of(record: &Record) -> Option<Key> {
    let id = record.id.as_deref().filter(|id| !id.is_empty())?;
    let is_filler = PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(id)) && !names_its_id(record);
    (record.has_object() && !record.pending_replacement && !is_filler)
        .then(|| (record.type_token.clone(), id.to_owned()))
}

/// A ledger's records by type and id.
#[derive(Default)]
pub struct Index(HashMap<Key, BTreeSet<RecordId>>);

impl Index {
    pub fn new(ledger: &Ledger) -> Self {
        let mut index = Self::default();
        ledger.ids().for_each(|id| index.note(id, ledger.record(id)));
        index
    }

    pub fn note(&mut self, id: RecordId, record: &Record) {
        if let Some(key) = key_of(record) {
            self.0.entry(key).or_default().insert(id);
        }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    /// The other records that have this one's type and id today.
    pub fn namesakes(&self, ledger: &Ledger, id: RecordId) -> Vec<RecordId> {
        let key = key_of(ledger.record(id));
        let noted = key.iter().filter_map(|key| self.0.get(key)).flatten().copied();
        noted
            .filter(|other| *other != id && !ledger.is_removed(*other))
            .filter(|other| key_of(ledger.record(*other)) == key)
            .collect()
    }
}

/// How the places that two providers of one package point at stand to each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Same,
    /// They differ in things such as credentials, which need not mean another place.
    Similar,
    Other,
}

pub fn compare_settings(a: &Properties, b: &Properties) -> Place {
    let differing: Vec<_> = (a.keys().chain(b.keys()))
        .filter(|key| !is_private(key) && !["version", "pluginDownloadURL"].contains(&key.as_str()))
        .filter(|key| !a.get(*key).zip(b.get(*key)).is_some_and(|(a, b)| a.same_as(b)))
        .collect();
    // A setting that one side lacks may come from a variable or a file there.
    let moves = |key: &&String| {
        let name = key.to_lowercase();
        a.contains_key(*key)
            && b.contains_key(*key)
            && PLACE_WORDS
                .iter()
                .any(|word| name.trim_end_matches('s').ends_with(word) || name == format!("{word}id"))
    };
    match differing.as_slice() {
        [] => Place::Same,
        keys if keys.iter().any(moves) => Place::Other,
        _ => Place::Similar,
    }
}

/// An ARN names an object whichever provider looks at it.
pub fn share_an_arn(a: &Record, b: &Record) -> bool {
    output(a, "arn").is_some_and(|arn| arn.starts_with("arn:") && Some(arn) == output(b, "arn"))
}

/// Whether the records alone show that they are one object, so that no read is needed.
pub fn are_copies(a: &Record, b: &Record) -> bool {
    !a.external
        && !b.external
        && same_properties(&visible(&a.inputs), &visible(&b.inputs))
        && !ADDRESSES.iter().chain(&["region"]).any(|key| differ_in(a, b, key))
}

/// What a provider's read goes by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    /// The id alone finds the object.
    ById,
    /// It looks at the real object, but needs more than the id, such as the name of what contains it.
    ByState,
    /// It confirms any id, or there is no read.
    Blind,
}

/// A record as a read has just found it.
#[derive(Clone)]
pub struct Sighting {
    pub record: Record,
    /// Whether the read said anything that the record did not.
    pub is_news: bool,
}

/// For two records of one type, id and place. `None` leaves it to the provider's diff.
pub fn compare(a: &Sighting, b: &Sighting, sight: Sight) -> Option<bool> {
    let was_seen = sight != Sight::Blind || a.is_news || b.is_news;
    let (a, b) = (&a.record, &b.record);
    let is_other_kind = a.inputs.get(DYNAMIC_CODE) != b.inputs.get(DYNAMIC_CODE)
        && !(a.external || b.external)
        && !visible(&a.inputs).keys().eq(visible(&b.inputs).keys());
    if is_other_kind
        || ADDRESSES.iter().any(|key| differ_in(a, b, key))
        || (was_seen && differ_in(a, b, "region"))
    {
        return Some(false);
    }
    if was_seen && same_properties(&visible(&a.outputs), &visible(&b.outputs)) {
        return Some(true);
    }
    match sight {
        Sight::ById => Some(true),
        Sight::ByState => (a.external || b.external).then_some(true),
        Sight::Blind => Some(names_its_id(a) || names_its_id(b) || looks_generated(a.id_or_empty())),
    }
}

pub fn is_word_in(id: &str, text: &str) -> bool {
    !text.is_empty()
        && id.match_indices(text).any(|(start, _)| {
            let neighbours = [id[..start].chars().next_back(), id[start + text.len()..].chars().next()];
            !neighbours.into_iter().flatten().any(char::is_alphanumeric)
        })
}

/// Whether one of the inputs is the id, or a word in it.
fn names_its_id(record: &Record) -> bool {
    let is_name = |value: &Value| value.as_str().is_some_and(|text| is_word_in(record.id_or_empty(), text));
    record.inputs.iter().any(|(key, value)| !is_private(key) && value.any(&is_name))
}

/// Whether an id is a name, or a path, URL or ARN that ends in it. Two creates of that name give one id.
pub fn ends_in_name(id: &str, name: &str) -> bool {
    !name.is_empty()
        && id.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', ':']))
}

/// Nobody writes a UUID or a hash as a constant.
fn looks_generated(id: &str) -> bool {
    id.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| word.len() >= SHORTEST_SERIAL && word.contains(|c: char| c.is_ascii_digit()))
}

fn output<'a>(record: &'a Record, key: &str) -> Option<&'a str> {
    record.outputs.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn differ_in(a: &Record, b: &Record, key: &str) -> bool {
    output(a, key).zip(output(b, key)).is_some_and(|(a, b)| a != b)
}

/// Such keys hold the bookkeeping of providers and SDKs.
pub fn is_private(key: &str) -> bool {
    key.starts_with("__")
}

pub fn visible(properties: &Properties) -> Properties {
    let shown = properties.iter().filter(|(key, value)| !is_private(key) && !value.is_null());
    shown.map(|(key, value)| (key.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{object, thing};

    fn echoing(id: &str, inputs: &str) -> Record {
        Record { id: Some(id.into()), inputs: object(inputs), outputs: object(inputs), ..thing("a", &[]) }
    }

    fn verdict(id: &str, inputs: [&str; 2], sight: Sight) -> Option<bool> {
        let [a, b] = inputs.map(|inputs| Sighting { record: echoing(id, inputs), is_news: false });
        compare(&a, &b, sight)
    }

    #[test]
    fn a_filler_is_no_id_unless_the_program_chose_it() {
        assert!(key_of(&echoing("none", r#"{"length": 8}"#)).is_none());
        assert!(key_of(&echoing("", "{}")).is_none());
        assert!(key_of(&echoing("static", r#"{"bucket": "static"}"#)).is_some());
    }

    #[test]
    fn without_a_read_an_id_counts_if_it_is_no_constant() {
        let inputs = [r#"{"key": "motd", "text": "hi"}"#, r#"{"key": "motd", "text": "bye"}"#];
        for (id, is_same) in [("motd", true), ("kv/motd", true), ("i-0a1b2c3d4e", true), ("note-1", false)] {
            assert_eq!(verdict(id, inputs, Sight::Blind), Some(is_same), "{id}");
        }
    }

    #[test]
    fn an_id_within_a_parent_is_left_to_the_diff() {
        let inputs = [r#"{"function": "f", "name": "allow"}"#, r#"{"function": "g", "name": "allow"}"#];
        assert_eq!(verdict("allow", inputs, Sight::ByState), None);
        assert_eq!(verdict("allow", inputs, Sight::ById), Some(true));
    }

    #[test]
    fn addresses_and_dynamic_kinds_tell_objects_apart() {
        let arns = [r#"{"name": "t", "arn": "arn:east"}"#, r#"{"name": "t", "arn": "arn:west"}"#];
        let kinds = [r#"{"__provider": "A", "name": "t"}"#, r#"{"__provider": "B", "name": "t", "size": 1}"#];
        assert_eq!([arns, kinds].map(|inputs| verdict("t", inputs, Sight::ById)), [Some(false); 2]);
    }

    #[test]
    fn only_some_settings_move_a_provider() {
        let place = |other| compare_settings(&object(r#"{"host": "a", "token": "x"}"#), &object(other));
        assert_eq!(place(r#"{"host": "a", "token": "x", "version": "2.0.0"}"#), Place::Same);
        assert_eq!(place(r#"{"host": "a", "token": "y"}"#), Place::Similar);
        assert_eq!(place(r#"{"token": "x"}"#), Place::Similar);
        assert_eq!(place(r#"{"host": "b", "token": "x"}"#), Place::Other);
    }

    #[test]
    fn a_serial_number_after_a_name_makes_another_id() {
        assert!(ends_in_name("https://queue/1/jobs", "jobs") && ends_in_name("jobs", "jobs"));
        assert!(!ends_in_name("jobs-2", "jobs") && !ends_in_name("old-jobs", "jobs"));
    }
}
