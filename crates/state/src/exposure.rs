//! Config values that a stack's history has in clear, although they are secret now.

use std::collections::BTreeMap;

use purlin_core::exposure::Exposure;
use purlin_core::path::Segment;
use purlin_core::secret_texts::SecretTexts;
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Result, Snapshot, StackRef};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

/// The config of a history entry. Its values stay JSON text, so that numbers keep their digits.
pub type StoredSettings = BTreeMap<String, Box<RawValue>>;

enum Leaf {
    Plain(String),
    Sealed(String),
}

#[derive(Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
struct Secure {
    secure: String,
}

/// Notes the next older version of the config. Returns the ciphertexts of the values that are still secret.
pub fn note_settings(exposure: &mut Exposure, settings: &StoredSettings) -> Vec<String> {
    let mut ciphertexts = Vec::new();
    _ = seal_leaves(&mut settings.clone(), &mut Vec::new(), &mut |place, leaf| {
        match leaf {
            Leaf::Plain(text) => exposure.note_plain(place, &text),
            Leaf::Sealed(ciphertext) => ciphertexts.extend(exposure.note_secret(place).then_some(ciphertext)),
        }
        Ok(None)
    });
    exposure.end_version();
    ciphertexts
}

/// What to look for in a stack's states: the exposed texts, and `more`.
pub fn secret_texts(stack: &StackRef, exposure: &Exposure, more: &[String]) -> SecretTexts {
    let public = exposure.public.iter().chain([&stack.project, &stack.name]).cloned();
    SecretTexts::new(public, exposure.texts.iter().chain(more))
}

/// Turns each plain value that should be secret into `{secure: ...}`. Returns whether there was one.
pub fn seal_settings(
    settings: &mut StoredSettings,
    exposure: &Exposure,
    texts: &SecretTexts,
    seal: impl Fn(&str) -> Result<String>,
) -> Result<bool> {
    seal_leaves(settings, &mut Vec::new(), &mut |place, leaf| match leaf {
        Leaf::Plain(text) if exposure.is_exposed(place, &text) || texts.occur_in(&text) => {
            seal(&text).map(Some)
        }
        _ => Ok(None),
    })
}

/// Marks the secrets in an earlier state. What was derived from one, such as a hash, is marked if `present` marks it.
pub fn mark_earlier(texts: &SecretTexts, earlier: &mut Snapshot, present: &Snapshot) -> bool {
    let marked = texts.mark_snapshot(earlier);
    if marked.is_empty() {
        return false;
    }
    let successors = BTreeMap::from_iter(present.records.iter().map(|record| (&record.urn, record)));
    for record in marked {
        if let Some(successor) = successors.get(&record.urn) {
            carry_secrets(&successor.outputs, &mut record.outputs);
        }
    }
    true
}

/// Returns the ciphertext to put in a leaf's place, if any.
type Seal<'a> = dyn FnMut(&[Segment], Leaf) -> Result<Option<String>> + 'a;

fn seal_leaves(fields: &mut StoredSettings, place: &mut Vec<Segment>, seal: &mut Seal<'_>) -> Result<bool> {
    seal_each(fields.iter_mut().map(|(key, json)| (Segment::Key(key.clone()), json)), place, seal)
}

fn seal_each<'a>(
    children: impl Iterator<Item = (Segment, &'a mut Box<RawValue>)>,
    place: &mut Vec<Segment>,
    seal: &mut Seal<'_>,
) -> Result<bool> {
    let mut is_changed = false;
    for (segment, json) in children {
        place.push(segment);
        if let Some(sealed) = sealed(json.get(), place, seal)? {
            (*json, is_changed) = (sealed, true);
        }
        place.pop();
    }
    Ok(is_changed)
}

fn sealed(json: &str, place: &mut Vec<Segment>, seal: &mut Seal<'_>) -> Result<Option<Box<RawValue>>> {
    let changed = if json == "null" || place.len() > purlin_core::value::MAX_DEPTH {
        None
    } else if let Ok(mut items) = serde_json::from_str::<Vec<Box<RawValue>>>(json) {
        let children = items.iter_mut().enumerate().map(|(index, item)| (Segment::Index(index), item));
        seal_each(children, place, seal)?.then(|| to_raw_value(&items))
    } else if let Ok(Secure { secure }) = serde_json::from_str(json) {
        seal(place, Leaf::Sealed(secure))?.map(|secure| to_raw_value(&Secure { secure }))
    } else if let Ok(mut fields) = serde_json::from_str(json) {
        seal_leaves(&mut fields, place, seal)?.then(|| to_raw_value(&fields))
    } else {
        let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        seal(place, Leaf::Plain(text))?.map(|secure| to_raw_value(&Secure { secure }))
    };
    changed.transpose().map_err(|error| Error::new(error.to_string()))
}
