//! What the records of an unknown type suggest. A sign is a reason to look or to stop, and never one to act.

use std::collections::BTreeMap;

use purlin_core::identity::Nature;
use purlin_core::path::Segment;
use purlin_core::{Kind, Properties, PropertyPath, Record, Value};

use super::{Described, is_private};

/// An id with so long a run of letters and digits is no constant.
const SHORTEST_SERIAL: usize = 8;

/// The values that contain no others, by path. Nulls and private keys are left out.
pub type Leaves<'a> = BTreeMap<PropertyPath, &'a Value>;

/// Whether another stack's record, whose id cannot be read, looks like this one after a move to another project.
pub fn may_hide_move(ours: &Record, theirs: &Record) -> bool {
    theirs.has_sealed_id()
        && ours.type_token == theirs.type_token
        && ours.urn.project() != theirs.urn.project()
        && (ours.urn.name() == theirs.urn.name() && ours.urn.stack() == theirs.urn.stack()
            || theirs.import_id.is_some() && ours.has_secret_id())
}

pub fn leaves(properties: &Properties) -> Leaves<'_> {
    let mut leaves = Leaves::new();
    gather_fields(properties, &PropertyPath::default(), &mut leaves);
    leaves
}

fn gather_fields<'a>(fields: &'a Properties, path: &PropertyPath, leaves: &mut Leaves<'a>) {
    for (key, value) in fields.iter().filter(|(key, _)| !is_private(key)) {
        gather(value, path.join(Segment::Key(key.clone())), leaves);
    }
}

fn gather<'a>(value: &'a Value, path: PropertyPath, leaves: &mut Leaves<'a>) {
    match &value.kind {
        Kind::Null => {}
        Kind::Object(fields) => gather_fields(fields, &path, leaves),
        Kind::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                gather(item, path.join(Segment::Index(index)), leaves);
            }
        }
        _ => _ = leaves.insert(path, value),
    }
}

/// Whether `all` has every one of `some`.
pub fn includes(all: &Leaves<'_>, some: &Leaves<'_>) -> bool {
    some.iter().all(|(path, value)| has(all, path, value))
}

pub fn has(leaves: &Leaves<'_>, path: &PropertyPath, value: &Value) -> bool {
    leaves.get(path).is_some_and(|found| found.same_as(value))
}

pub fn agree(a: &Properties, b: &Properties) -> bool {
    let (a, b) = (leaves(a), leaves(b));
    a.len() == b.len() && includes(&a, &b)
}

/// The inputs that the id is put together from, as `bucket/key` is. None if the rest of it has a serial number.
pub fn spelled_in_id(record: &Record) -> Leaves<'_> {
    let id = record.id_or_empty();
    let mut is_spelled = vec![false; id.len()];
    let mut parts = leaves(&record.inputs);
    parts.retain(|_, value| {
        let Some(text) = value.scalar_text().filter(|text| !text.is_empty()) else { return false };
        let mut is_found = false;
        for (start, _) in id.match_indices(&text) {
            let end = start + text.len();
            let neighbours = [id[..start].chars().next_back(), id[end..].chars().next()];
            if !neighbours.into_iter().flatten().any(char::is_alphanumeric) {
                is_spelled[start..end].fill(true);
                is_found = true;
            }
        }
        is_found
    });
    let rest = id.bytes().zip(is_spelled).map(|(byte, is_spelled)| if is_spelled { b' ' } else { byte });
    // Short words such as `s3` and `v1` are constants.
    let is_serial = |word: &[u8]| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        digits > 0 && (digits == word.len() || word.len() > 3)
    };
    let has_serial = Vec::from_iter(rest).split(|byte| !byte.is_ascii_alphanumeric()).any(is_serial);
    let has_text = parts.values().any(|value| value.as_str().is_some());
    if has_text && !has_serial { parts } else { Leaves::new() }
}

/// Whether a create with the inputs of `new` would get the id that `old` has.
pub fn would_get_id_of(old: &Record, new: &Record) -> bool {
    let parts = spelled_in_id(old);
    !parts.is_empty() && includes(&leaves(&new.inputs), &parts)
}

/// Nobody writes a UUID or a hash as a constant, so two records that share one are no accident.
pub fn looks_generated(id: &str) -> bool {
    id.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| word.len() >= SHORTEST_SERIAL && word.contains(|c: char| c.is_ascii_digit()))
}

/// Whether the create of `new` may reach the object of `old`. A change to the inputs at `fixed` replaces `old`.
pub fn may_collide(old: &Described, new: &Described, fixed: &[PropertyPath]) -> bool {
    if old.facts.family != new.facts.family {
        return false;
    }
    match (&old.facts.nature, &new.facts.nature) {
        (Nature::Named(Some(a)), Nature::Named(Some(b))) => {
            a == b || old.facts.members.iter().any(|member| new.facts.members.contains(member))
        }
        (Nature::Scripted(a), Nature::Scripted(b)) => a.iter().any(|text| b.contains(text)),
        (Nature::Unknown | Nature::Named(_), Nature::Unknown | Nature::Named(_)) => {
            let mut naming = spelled_in_id(&old.record);
            if naming.is_empty() {
                naming = leaves(&old.record.inputs);
                naming.retain(|path, _| fixed.is_empty() || fixed.iter().any(|outer| outer.covers(path)));
            }
            includes(&leaves(&new.record.inputs), &naming)
        }
        _ => false,
    }
}

/// For an unknown type: whether two resources have any text among their inputs in common, which may be their name.
pub fn share_text(old: &Described, new: &Described) -> bool {
    let is_comparable = old.facts.nature == Nature::Unknown
        && old.facts.family == new.facts.family
        && old.record.urn != new.record.urn;
    if !is_comparable {
        return false;
    }
    let theirs = leaves(&new.record.inputs);
    leaves(&old.record.inputs)
        .iter()
        .any(|(path, value)| value.as_str().is_some() && has(&theirs, path, value))
}
