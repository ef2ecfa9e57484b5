//! Finds the credentials in a provider's config, which say who is calling and not what is done.

use purlin_core::redact::MASK;
use purlin_core::{Kind, Properties, Value, json};

const NAMES: [&str; 14] = [
    "accesskey",
    "apikey",
    "clientcert",
    "clientcertificate",
    "clientkey",
    "credential",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "sessionname",
    "token",
    "user",
    "username",
];
/// What may follow such a name.
const ENDINGS: [&str; 5] = ["s", "id", "file", "path", "data"];
/// Maps whose keys are the user's or a service's, and mean nothing here.
const FOREIGN: [&str; 4] = ["endpoints", "headers", "labels", "tags"];

pub fn is_credential(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    let stem = ENDINGS.iter().fold(key.as_str(), |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
    NAMES.iter().any(|name| stem.ends_with(name))
}

/// Replaces every credential and secret with the same secret, so two results are equal if only those differ.
/// A stack's config gives objects as JSON text, which is unpacked.
pub fn anonymous(settings: &Properties) -> Properties {
    settings.iter().map(|(key, value)| (key.clone(), anonymous_at(key, value))).collect()
}

pub fn anonymous_at(key: &str, value: &Value) -> Value {
    let is_foreign = FOREIGN.iter().any(|name| key.to_lowercase().ends_with(name));
    match &value.kind {
        Kind::Unknown | Kind::Null => value.clone(),
        _ if value.secret || is_credential(key) => Value::from(MASK).secret_if(true),
        Kind::String(text)
            if text.starts_with(['{', '['])
                && let Some(unpacked) = json::parse(text) =>
        {
            anonymous_at(key, &unpacked)
        }
        Kind::Array(items) => Vec::from_iter(items.iter().map(|item| anonymous_at(key, item))).into(),
        Kind::Object(fields) if is_foreign => {
            Properties::from_iter(fields.iter().map(|(name, item)| (name.clone(), anonymous_at(key, item))))
                .into()
        }
        Kind::Object(fields) => anonymous(fields).into(),
        _ => value.clone(),
    }
}

/// Gives `stored` the credentials that `today` has, and nothing that says where the provider points.
pub fn renew(stored: &mut Properties, today: &Properties) {
    let plain = |key: &str, value: &Value| anonymous_at(key, &Value::from(value.kind.clone()));
    let mut renewed = today.clone();
    renewed.retain(|key, new| match stored.get(key) {
        Some(old) => old.scalar_text() != new.scalar_text() && plain(key, old) == plain(key, new),
        None => is_credential(key),
    });
    // A session token that came with the old key would spoil the new one.
    if renewed.keys().any(|key| is_credential(key)) {
        stored.retain(|key, value| today.contains_key(key) || !(value.secret && is_credential(key)));
    }
    stored.extend(renewed);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    #[test]
    fn a_rotation_renews_who_is_calling_and_leaves_where() {
        let mut stored = object(
            r#"{"region": "1", "host": "1", "accessKey": "1", "auth": "{\"token\": 1}", "token": "1"}"#,
        );
        for key in ["host", "token"] {
            stored.get_mut(key).unwrap().secret = true;
        }
        let today =
            object(r#"{"region": "2", "host": "2", "accessKey": "2", "auth": "{\"token\": 2}", "url": "2"}"#);
        renew(&mut stored, &today);
        let texts =
            Vec::from_iter(stored.iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap())));
        assert_eq!(texts, ["accessKey=2", "auth={\"token\": 2}", "host=1", "region=1"]);
    }

    #[test]
    fn only_who_is_calling_is_hidden() {
        let are_alike = |settings: &str| {
            anonymous(&object(&settings.replace('?', "1"))) == anonymous(&object(&settings.replace('?', "2")))
        };
        let rotated = [
            r#"{"accessKeyId": "?"}"#,
            r#"{"auth": {"client_secret": "?"}}"#,
            r#"{"assumeRoles": "[{\"sessionName\": \"?\"}]"}"#,
        ];
        let changed = [
            r#"{"region": "?"}"#,
            r#"{"endpoints": [{"secretsmanager": "?"}]}"#,
            r#"{"defaultTags": {"tags": {"User": "?"}}}"#,
        ];
        assert_eq!([rotated.map(are_alike), changed.map(are_alike)], [[true; 3], [false; 3]]);
    }
}
