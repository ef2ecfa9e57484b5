//! Terraform's values carry no marks, so secrecy is worked out again on each side.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::{Kind, Properties, PropertyPath, Value};

use super::visit_inputs;
use crate::names;
use crate::shape::Type;

/// Anything shorter turns up in unrelated outputs by chance.
const SHORTEST_INSIDE: usize = 6;
const SHORTEST_WHOLE: usize = 4;

/// Makes the inputs for sensitive attributes secret.
pub fn mark_sensitive(r#type: &Type, inputs: &mut Properties) {
    visit_inputs(r#type.fields(), inputs, &PropertyPath::default(), &mut |field, _, value| {
        // A provider's config comes as JSON text, in which no single part can be marked.
        let is_opaque =
            matches!(value.kind, Kind::String(_)) && field.r#type.has_field(&|inner| inner.sensitive);
        value.secret |= (field.sensitive || is_opaque) && !value.is_null();
    });
}

/// Makes outputs secret where they repeat a secret input: in its own property, or in any other's text or base64.
pub fn mark_derived(r#type: &Type, inputs: &Properties, outputs: &mut Properties) {
    for (key, input) in inputs {
        let namesake = names::find(r#type.fields(), key).map(|field| field.name.as_str());
        // The provider merges `tags` into `tagsAll`.
        trace(input, outputs, |name| {
            namesake.is_some_and(|attribute| name == attribute || name.strip_suffix("All") == Some(attribute))
        });
    }
}

/// Does the same for the provider's config, whose default tags go into every resource.
pub fn mark_from_config(config: &Properties, outputs: &mut Properties) {
    for (key, value) in config {
        trace(value, outputs, |name| (key.as_str(), name) == ("defaultTags", "tagsAll"));
    }
}

/// What was secret stays so for as long as the object has it, even if the inputs no longer do.
pub fn mark_unchanged(old: &Properties, outputs: &mut Properties) {
    for (name, output) in outputs {
        let Some(old) = old.get(name).filter(|old| old.contains_secret() && !output.is_null()) else {
            continue;
        };
        output.secret |= old.secret && old.same_as(output);
        let mut texts = Vec::new();
        secret_texts(old, false, &mut texts);
        output.walk_mut(&mut |value| {
            value.secret |= value.scalar_text().is_some_and(|text| texts.contains(&text))
        });
    }
}

fn trace(source: &Value, outputs: &mut Properties, is_its_own: impl Fn(&str) -> bool) {
    if !source.contains_secret() {
        return;
    }
    let mut texts = Vec::new();
    secret_texts(source, false, &mut texts);
    for (name, output) in outputs {
        let is_own = is_its_own(name);
        output.secret |= is_own && source.secret && !output.is_null();
        output.walk_mut(&mut |value| {
            let Some(text) = value.scalar_text() else { return };
            let decoded = BASE64_STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let repeats = |text: &String, secret: &String| match secret.len() {
                SHORTEST_INSIDE.. => text.contains(secret),
                SHORTEST_WHOLE.. if secret.parse::<bool>().is_err() => text == secret,
                _ => is_own && text == secret,
            };
            value.secret |=
                decoded.iter().chain([&text]).any(|text| texts.iter().any(|secret| repeats(text, secret)));
        });
    }
}

fn secret_texts(value: &Value, within_secret: bool, texts: &mut Vec<String>) {
    let secret = within_secret || value.secret;
    if secret {
        texts.extend(value.scalar_text());
    }
    for child in value.children() {
        secret_texts(child, secret, texts);
    }
}
