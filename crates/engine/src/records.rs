//! Small changes to records that several parts make.

use std::sync::Arc;

use purlin_core::journal::{Effect, RecordId};
use purlin_core::provider::Object;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Events, Record, Urn, Value, view};

use crate::state::RunState;

const SECRET_ID: &str = "an id with a secret in it is stored encrypted, so Pulumi cannot open this stack";
const WAY_BACK: &str = "to go back to Pulumi, import what `purlin stack export --show-secrets` prints";

/// Puts what a provider says of an object into its record.
pub(crate) fn store_object(events: &Events, record: &mut Record, object: Object) {
    // An id that was stored in clear stays so, since other stacks may know the object by it.
    let is_new_id = object.id.is_some() && object.id != record.id;
    record.id = object.id.or(record.id.take());
    record.outputs = object.outputs;
    view::apply(&mut record.views, &object.view_steps);
    record.refresh_before_update = object.refresh_before_update;
    mark_secrets(record);
    if is_new_id && record.ownership().is_some() {
        let id = record.id.clone().filter(|_| record.has_secret_id() || events.is_secret_id(record));
        record.secret_id = id.map(|id| Value::from(id).secret_if(true));
        if record.has_secret_id() {
            events.learn_secret_results(&record.secret_id);
            events.say(Diagnostic { hint: Some(WAY_BACK.into()), ..Diagnostic::warning(SECRET_ID) });
        }
    }
    events.mark_record(record);
    events.learn_secrets_of(record);
    // These are stored in clear, and a provider may quote an input in them.
    record.init_errors = object.init_errors.iter().map(|reason| events.redact(reason)).collect();
}

/// For a record that so far has only the id by which its object was looked up.
pub(crate) fn store_found_object(events: &Events, record: &mut Record, mut object: Object) {
    object.id = object.id.or(record.id.take());
    record.id = None;
    store_object(events, record, object);
}

/// An output is secret if the input of its name is, and `additionalSecretOutputs` covers both.
pub(crate) fn mark_secrets(record: &mut Record) {
    for name in &record.additional_secret_outputs {
        for value in record.inputs.get_mut(name).into_iter().chain(record.outputs.get_mut(name)) {
            value.secret = true;
        }
    }
    purlin_core::value::carry_secrets(&record.inputs, &mut record.outputs);
}

/// The old record takes on its successor's URN, which ties the two together after a rename.
pub(crate) fn mark_replaced(state: &RunState, id: RecordId, successor: &Record) -> Effect {
    let mut old = Record::clone(state.ledger.record(id));
    old.urn = successor.urn.clone();
    old.condemned = true;
    old.retain_on_delete |= successor.retain_on_delete;
    Effect::Revise(id, old.into())
}

/// Marks a record as one whose object has been deleted.
pub(crate) fn mark_deleted(id: RecordId, record: &Record) -> Effect {
    Effect::Revise(id, Record { pending_replacement: true, ..record.clone() }.into())
}

/// A step that has the same record before and after it.
pub(crate) fn step_on(op: Op, record: Arc<Record>) -> Step {
    Step::new(op, Some(record.clone()), record)
}

pub(crate) fn written_at(record: &Record) -> Option<jiff::Timestamp> {
    record.modified.as_ref()?.parse().ok()
}

/// The record with every input unknown that comes from a resource that is going.
pub(crate) fn probe_of(old: &Record, is_going: impl Fn(&Urn) -> bool) -> Record {
    let mut probe = old.clone();
    for (key, _) in old.input_sources().filter(|(_, source)| is_going(source)) {
        if let Some(value) = probe.inputs.get_mut(key) {
            *value = Value::unknown();
        }
    }
    probe
}

/// The record of a shared resource in a stack that only uses it. Pulumi sees a lookup, and so never deletes it.
pub(crate) fn as_shared_reference(wanted: &Record) -> Record {
    Record {
        parent: wanted.parent.clone(),
        dependencies: wanted.dependencies.clone(),
        external: true,
        shared: true,
        ..Record::new(wanted.urn.clone(), wanted.type_token.clone(), true)
    }
}
