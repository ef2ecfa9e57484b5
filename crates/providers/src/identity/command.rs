//! Pulumi's `command` package, whose objects are whatever the user's commands make.

use purlin_core::identity::{Facts, Nature};
use purlin_core::json::{self, Secrets};
use purlin_core::{PropertyPath, Record};
use sha2::{Digest, Sha256};

use super::name::{self, Found};

pub const PACKAGE: &str = "command";
/// What decides where a command takes effect. A connection's password and keys do not.
const SURROUNDINGS: [&str; 5] =
    ["dir", "environment", "connection.host", "connection.port", "connection.user"];

pub fn identify(short_token: &str, record: &Record) -> Option<Facts> {
    let has_delete = !matches!(name::find(&record.inputs, &PropertyPath::key("delete")), Found::Absent);
    let nature = match short_token {
        "command:local:Command" | "command:remote:Command" if has_delete => {
            Nature::Scripted(["delete", "create"].into_iter().filter_map(|key| digest(record, key)).collect())
        }
        // A copy stays on the host when its resource is deleted.
        "command:local:Command"
        | "command:remote:Command"
        | "command:remote:CopyFile"
        | "command:remote:CopyToRemote" => Nature::Virtual,
        _ => return None,
    };
    Some(Facts { nature, ..Facts::unknown(record) })
}

/// A command with its surroundings, any of which may hold a secret.
fn digest(record: &Record, key: &str) -> Option<String> {
    let Found::Value(command) = name::find(&record.inputs, &PropertyPath::key(key)) else { return None };
    let mut hasher = Sha256::new_with_prefix(key).chain_update(command.as_str()?.trim());
    for path in SURROUNDINGS {
        hasher.update(name::BETWEEN_PARTS);
        match name::find(&record.inputs, &PropertyPath::parse_leniently(path)) {
            Found::Absent => {}
            Found::Hidden => return None,
            Found::Value(value) => hasher.update(json::encode(value, Secrets::Shown).ok()?.to_string()),
        }
    }
    Some(hex::encode(hasher.finalize()))
}
