//! What a plugin's replies and errors mean.

use prost::Message;
use purlin_core::provider::{ChangedPath, Diff, Object};
use purlin_core::{Error, Properties, PropertyPath, Result, err, signed};
use purlin_proto::rpc::diff_response::DiffChanges;
use purlin_proto::rpc::property_diff::Kind;
use purlin_proto::{rpc, wire};
use tonic::{Code, Status};

pub fn error_of(status: &Status) -> Error {
    if let Some(missing) = detail::<rpc::ConfigureErrorMissingKeys>(status, "ConfigureErrorMissingKeys") {
        let errors = missing.missing_keys.iter().map(|key| {
            let name = key.name.replace(":config:", ":");
            err!("the provider needs the setting {name}: {}", key.description.trim())
                .hint(format!("run `purlin config set {name} VALUE`"))
        });
        if let Err(error) = Error::gather(errors) {
            return error;
        }
    }
    if let Some(invalid) = detail::<rpc::InputPropertiesError>(status, "InputPropertiesError") {
        let failure = |error: rpc::input_properties_error::PropertyError| rpc::CheckFailure {
            property: error.property_path,
            reason: error.reason,
        };
        if let Err(error) = check_failures(invalid.errors.into_iter().map(failure).collect()) {
            return if status.message().is_empty() { error } else { error.context(status.message()) };
        }
    }
    match (status.code(), status.message().trim().trim_start_matches("error: ")) {
        (Code::Unimplemented, message) => err!("the provider does not implement this operation: {message}"),
        (code, "") => err!("the provider failed without a message ({code:?})"),
        (_, message) => Error::new(message),
    }
}

/// The object that a failed call says exists all the same.
pub fn partial_object(status: &Status) -> Option<Object> {
    let failure = detail::<rpc::ErrorResourceInitFailed>(status, "ErrorResourceInitFailed")?;
    Some(Object {
        view_steps: Vec::new(),
        id: known_id(failure.id),
        inputs: failure.inputs.and_then(|inputs| wire::decode(Some(inputs)).ok()),
        outputs: wire::decode_what_can_be(failure.properties).0,
        init_errors: failure.reasons,
        refresh_before_update: failure.refresh_before_update,
        id_follows_updates: false,
    })
}

fn detail<T: Message + Default>(status: &Status, name: &str) -> Option<T> {
    let details = rpc::Status::decode(status.details()).ok()?.details;
    T::decode(details.into_iter().find(|detail| detail.type_url.ends_with(name))?.value).ok()
}

pub fn known_id(id: String) -> Option<String> {
    Some(id).filter(|id| !id.is_empty() && id != signed::UNKNOWN)
}

pub fn check_failures(failures: Vec<rpc::CheckFailure>) -> Result<()> {
    Error::gather(failures.into_iter().map(|failure| {
        let path = PropertyPath::parse_leniently(&failure.property);
        match failure.property.as_str() {
            "" => Error::new(failure.reason),
            property => {
                err!("`{property}`: {}", failure.reason).property(path.first_key().unwrap_or(property))
            }
        }
    }))
}

/// `sides` are the old and new inputs, by which a key that only looks like a path is recognised.
pub fn diff_of(reply: rpc::DiffResponse, sides: [&Properties; 2]) -> Diff {
    let path_of = |text: &str| {
        if sides.iter().any(|side| side.contains_key(text)) {
            PropertyPath::key(text)
        } else {
            PropertyPath::parse_leniently(text)
        }
    };
    let mut paths = Vec::new();
    if reply.has_detailed_diff {
        for (text, change) in &reply.detailed_diff {
            let forces_replacement =
                matches!(change.kind(), Kind::AddReplace | Kind::DeleteReplace | Kind::UpdateReplace);
            paths.push(ChangedPath { path: path_of(text), forces_replacement });
        }
    }
    // The plain lists add only what the detailed one does not already say.
    for (texts, forces_replacement) in [(&reply.replaces, true), (&reply.diffs, false)] {
        for path in texts.iter().map(|text| path_of(text)) {
            let mut overlapping = paths.iter().filter(|known| known.path.overlaps(&path));
            if !overlapping.any(|known| known.forces_replacement >= forces_replacement) {
                paths.push(ChangedPath { path, forces_replacement });
            }
        }
    }
    let changed = match reply.changes() {
        DiffChanges::DiffUnknown => None,
        verdict => Some(verdict == DiffChanges::DiffSome),
    };
    Diff { changed, paths, delete_first: reply.delete_before_replace, ..Diff::default() }
}
