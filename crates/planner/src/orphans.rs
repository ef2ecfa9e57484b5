//! Possible orphans: creates whose outcome is unknown. What is kept about each, and how it is listed.

use std::collections::BTreeMap;

use purlin_core::json::{self, Secrets};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::value::properties;
use purlin_core::version::refuse_newer;
use purlin_core::{Diagnostic, Properties, Record, Result, Urn, Value};

use crate::identity::{self, visible};

/// Among the outputs of a pending create, where Pulumi keeps it when it rewrites a checkpoint.
const KEY: &str = "__purlin";
const VERSION: u32 = 1;
/// Where Pulumi's providers list the inputs that they filled in.
const FILLED_IN: &str = "__defaults";
const LONGEST_SHOWN: usize = 200;

/// What the intent of a create says besides the inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    /// The seed in hex, kept while a retry should reuse it. It is secret, since a password may have been made from it.
    pub seed: Option<String>,
    /// The inputs that the provider filled in, among which is any generated name.
    pub filled: Vec<String>,
    /// The id of the object that it was to replace.
    pub replaces: Option<String>,
    /// The inputs of its provider, whose own record may go before the orphan is settled.
    pub provider: Option<Properties>,
}

impl Note {
    pub fn of(record: &Record) -> Self {
        let texts = |list: Option<&Value>| {
            let items = list.and_then(Value::as_array).unwrap_or_default();
            items.iter().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
        };
        let is_known = |note: &&Properties| version_of(note) == Some(VERSION.into());
        let Some(note) = record.outputs.get(KEY).and_then(Value::as_object).filter(is_known) else {
            return Self { filled: texts(record.inputs.get(FILLED_IN)), ..Self::default() };
        };
        let text = |key: &str| Some(note.get(key)?.as_str()?.to_owned());
        Self {
            seed: text("seed"),
            filled: texts(note.get("filled")),
            replaces: text("replaces"),
            provider: note.get("provider").and_then(Value::as_object).cloned(),
        }
    }

    pub fn attach(self, record: &Record) -> PendingOperation {
        let filled: Vec<Value> = self.filled.into_iter().map(Value::from).collect();
        let mut note = properties([("version", f64::from(VERSION).into()), ("filled", filled.into())]);
        let optional = [
            ("seed", self.seed.map(|seed| Value::from(seed).secret_if(true))),
            ("replaces", self.replaces.map(Value::from)),
            ("provider", self.provider.map(Value::from)),
        ];
        note.extend(optional.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        let record = Record { outputs: properties([(KEY, note.into())]), ..record.clone() };
        PendingOperation { activity: Activity::Creating, record: record.into() }
    }

    /// Whether the create is still called for, given the record that its URN has now.
    pub fn awaits_retry(&self, present: Option<&Record>) -> bool {
        let is_as_it_was =
            |present: &Record| present.pending_replacement || present.stored_id() == self.replaces;
        self.seed.is_some() && present.is_none_or(is_as_it_was)
    }

    /// The note once the resource has been deployed some other way. A name used twice proves nothing any more.
    pub fn overtaken(mut self, orphan: &Record, deployed: &Record) -> Self {
        let is_shared = |key: &String| orphan.inputs.get(key) == deployed.inputs.get(key);
        if self.filled.iter().filter(|key| !identity::is_private(key)).all(is_shared) {
            self.filled.clear();
        }
        Self { seed: None, ..self }
    }
}

fn version_of(note: &Properties) -> Option<u64> {
    Some(note.get("version")?.as_number()? as u64)
}

/// Refuses a note from a newer purlin, which a run would otherwise ignore and overwrite.
pub fn check_note(pending: &Record) -> Result<()> {
    let Some(version) = pending.outputs.get(KEY).and_then(Value::as_object).and_then(version_of) else {
        return Ok(());
    };
    refuse_newer(format!("the note on the pending create of {}", pending.urn), version, VERSION.into())
}

/// Whether an object's id comes from a name that the orphan has too, so that it would have got the same id.
pub fn would_share_id(orphan: &Record, record: &Record) -> bool {
    fn shares_name(a: &Properties, b: &Properties, id: &str) -> bool {
        a.iter().filter_map(|(key, value)| Some((value, b.get(key)?))).any(|(a, b)| {
            match (a.as_object(), b.as_object()) {
                (Some(a), Some(b)) => shares_name(a, b, id),
                _ => a.same_as(b) && a.as_str().is_some_and(|name| ends_in_name(id, name)),
            }
        })
    }
    shares_name(&orphan.inputs, &record.inputs, record.id_or_empty())
}

/// Whether an id is a name, or a path, URL or ARN that ends in it. Two creates of that name give one id.
fn ends_in_name(id: &str, name: &str) -> bool {
    !name.is_empty()
        && id.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', ':']))
}

/// The pending creates of one resource, as they are shown. It needs no key, and holds no secret.
pub struct Listing {
    pub urn: Urn,
    /// The inputs of each attempt. Any of the attempts may have left an object.
    pub inputs: Vec<serde_json::Map<String, serde_json::Value>>,
    pub import_command: String,
    pub dismiss_command: String,
}

pub fn list(pending: &[PendingOperation]) -> Vec<Listing> {
    let mut attempts: BTreeMap<&Urn, Vec<_>> = BTreeMap::new();
    for PendingOperation { record, .. } in
        pending.iter().filter(|operation| operation.activity == Activity::Creating)
    {
        let inputs = json::encode_properties(&visible(&record.inputs), Secrets::Masked).unwrap_or_default();
        attempts.entry(&record.urn).or_default().push(inputs);
    }
    let listing = |(urn, inputs): (&Urn, _)| Listing {
        urn: urn.clone(),
        inputs,
        import_command: format!("{} --import-pending-creates {} ID", refresh_command(urn), urn.quoted()),
        dismiss_command: dismiss_command(urn),
    };
    attempts.into_iter().map(listing).collect()
}

pub fn dismiss_command(urn: &Urn) -> String {
    format!("{} --clear-pending-creates", refresh_command(urn))
}

fn refresh_command(urn: &Urn) -> String {
    format!("purlin refresh --yes --stack {} --target {}", urn.quoted_stack(), urn.quoted())
}

impl Listing {
    /// `redact` sees each value whole, since a secret that has been cut short would no longer be known.
    pub fn warning(&self, redact: impl Fn(&str) -> String) -> Diagnostic {
        let mut message = format!(
            "possible orphan: a run was cut off while creating `{}` ({}), so an object may exist that the stack lacks",
            self.urn.name(),
            self.urn.type_name()
        );
        for (number, inputs) in (1..).zip(&self.inputs) {
            if self.inputs.len() > 1 {
                message += &format!("\nattempt {number}:");
            }
            for (key, value) in inputs {
                let text = redact(&value.to_string());
                let shown = &text[..text.floor_char_boundary(LONGEST_SHOWN)];
                message += &format!("\n{key}: {shown}{}", if shown == text { "" } else { "..." });
            }
        }
        let hint = format!(
            "if it exists, import it with its id in place of ID, and otherwise dismiss it:\n    {}\n    {}",
            self.import_command, self.dismiss_command
        );
        Diagnostic::warning(message).hint(hint).about(&self.urn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{object, thing};

    #[test]
    fn a_note_survives_in_a_record_and_is_not_listed() {
        let note = Note { seed: Some("ab".into()), filled: vec!["name".into()], ..Note::default() };
        let mut record =
            Record { inputs: object(r#"{"name": "a-1f", "key": "hunter2"}"#), ..thing("it's", &[]) };
        record.inputs.get_mut("key").into_iter().for_each(|key| key.secret = true);
        let operation = note.clone().attach(&record);
        assert_eq!(Note::of(&operation.record), note);

        let warning = list(&[operation])[0].warning(str::to_owned);
        assert!(warning.message.ends_with("\nkey: \"[secret]\"\nname: \"a-1f\""), "{}", warning.message);
        assert!(warning.hint.unwrap().ends_with(r"Thing::it'\''s' --clear-pending-creates"));
    }

    #[test]
    fn a_serial_number_after_a_name_makes_another_id() {
        assert!(ends_in_name("https://queue/1/jobs", "jobs") && ends_in_name("jobs", "jobs"));
        assert!(!ends_in_name("jobs-2", "jobs") && !ends_in_name("old-jobs", "jobs"));
    }

    #[test]
    fn a_seed_is_for_the_create_that_was_cut_off_and_no_later_one() {
        let note = Note { seed: Some("ab".into()), replaces: Some("a-1".into()), ..Note::default() };
        assert!(note.awaits_retry(None) && note.awaits_retry(Some(&thing("a", &[]))));
        assert!(!note.awaits_retry(Some(&Record { id: Some("a-2".into()), ..thing("a", &[]) })));
        assert!(!note.overtaken(&thing("a", &[]), &thing("a", &[])).awaits_retry(None));
    }
}
