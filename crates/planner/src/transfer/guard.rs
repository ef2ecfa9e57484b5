//! Keeps the source's records from being deleted while the destination may have them too.
//!
//! `protect` makes an update refuse, so the only record of an object is not lost. `retainOnDelete` spares
//! the object where protection does not count: a replacement, a condemned record, `state unprotect`.

use purlin_core::version::refuse_newer;
use purlin_core::{Record, Result, StackRef, err};
use serde::Deserialize;
use serde_json::json;

/// The field of a stored record that says where it is going, and what its own options are.
const FIELD: &str = "purlinMove";
const VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    version: u64,
    to: String,
    protect: bool,
    retain_on_delete: bool,
}

pub fn put_on(record: &mut Record, to: &StackRef) {
    record.other_fields.entry(FIELD).or_insert(json!({
        "version": VERSION,
        "to": to.to_string(),
        "protect": record.protect,
        "retainOnDelete": record.retain_on_delete,
    }));
    record.protect |= record.has_object();
    record.retain_on_delete |= record.has_object();
}

pub fn is_moving(record: &Record) -> bool {
    record.other_fields.contains_key(FIELD)
}

/// Refuses a note from a newer purlin, since an update would drop the note along with the guard.
pub fn check_note(record: &Record) -> Result<()> {
    let Some(version) = record.other_fields.get(FIELD).and_then(|note| note["version"].as_u64()) else {
        return Ok(());
    };
    refuse_newer(format!("the note on the unfinished move of {}", record.urn), version, VERSION)
}

/// Gives the record its own options back. True if it had a guard on.
pub fn take_off(record: &mut Record, to: &StackRef) -> Result<bool> {
    let Some(stored) = record.other_fields.remove(FIELD) else { return Ok(false) };
    let note = Note::deserialize(stored).ok().filter(|note| note.version == VERSION).ok_or_else(|| {
        err!("{} has a `{FIELD}` field that this purlin cannot read", record.urn)
            .hint("finish the move with the purlin that began it")
    })?;
    if note.to != to.to_string() {
        return Err(err!("{} is part of an unfinished move to {}", record.urn, note.to).hint(
            "finish that move first; if that stack never got it, `purlin up` in this one calls it off",
        ));
    }
    (record.protect, record.retain_on_delete) = (note.protect, note.retain_on_delete);
    Ok(true)
}
