//! Terraform's values carry no marks, so secrecy is worked out again on each side.

use purlin_core::{Kind, Properties, PropertyPath, Value};

use super::visit_inputs;
use crate::names;
use crate::shape::Type;

/// Anything shorter turns up in unrelated outputs by chance.
const SHORTEST_TRACED: usize = 6;

/// Makes the inputs for sensitive attributes secret.
pub fn mark_sensitive(r#type: &Type, inputs: &mut Properties) {
    visit_inputs(r#type.fields(), inputs, &PropertyPath::default(), &mut |field, _, value| {
        // A provider's settings come as JSON text, in which no single part can be marked.
        let is_opaque =
            matches!(value.kind, Kind::String(_)) && field.r#type.has_field(&|inner| inner.sensitive);
        value.secret |= (field.sensitive || is_opaque) && !value.is_null();
    });
}

/// Makes outputs secret where they repeat a secret input: in its own property, or inside any other's text.
pub fn mark_derived(r#type: &Type, inputs: &Properties, outputs: &mut Properties) {
    for (key, input) in inputs.iter().filter(|(_, input)| input.contains_secret()) {
        let own = names::find(r#type.fields(), key).map(|field| field.name.as_str());
        let mut texts = Vec::new();
        secret_texts(input, false, &mut texts);
        for (name, output) in outputs.iter_mut() {
            // The provider merges `tags` into `tagsAll`.
            let is_own = own.is_some_and(|own| name == own || name.strip_suffix("All") == Some(own));
            output.secret |= is_own && input.secret && !output.is_null();
            output.walk_mut(&mut |value| {
                let Some(text) = value.scalar_text() else { return };
                let repeats = |secret: &String| {
                    (is_own && *secret == text) || (secret.len() >= SHORTEST_TRACED && text.contains(secret))
                };
                value.secret |= texts.iter().any(repeats);
            });
        }
    }
}

fn secret_texts(value: &Value, within_secret: bool, texts: &mut Vec<String>) {
    let secret = within_secret || value.secret;
    texts.extend(value.scalar_text().filter(|_| secret));
    value.children().for_each(|child| secret_texts(child, secret, texts));
}
