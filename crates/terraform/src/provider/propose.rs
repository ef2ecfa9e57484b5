//! The state that a configuration asks for, which the caller has to work out for the provider.

use crate::cty::Cty;
use crate::shape::{Field, Form, Type};

/// The configuration, with the prior value wherever the provider computes what it leaves out.
pub fn propose(r#type: &Type, prior: &Cty, config: &Cty) -> Cty {
    match (r#type, config) {
        (Type::Object(fields), Cty::Map(_)) => Cty::object(fields, |field| {
            propose_field(field, prior.get(&field.attribute), config.get(&field.attribute))
        }),
        (Type::List(item), Cty::List(items)) => {
            let priors = prior.items().iter().chain(std::iter::repeat(&Cty::Null));
            Cty::List(items.iter().zip(priors).map(|(config, prior)| propose(item, prior, config)).collect())
        }
        (Type::Map(item), Cty::Map(entries)) => {
            let entry = |(key, config): (&String, &Cty)| (key.clone(), propose(item, prior.get(key), config));
            Cty::Map(entries.iter().map(entry).collect())
        }
        (Type::Set(item), Cty::Set(items)) => {
            // An item of a set has no identity, so it continues the prior one that it would leave as it is.
            let mut unclaimed: Vec<_> = prior.items().iter().collect();
            let continued = |config: &Cty| {
                let position = unclaimed.iter().position(|prior| propose(item, prior, config) == **prior);
                position.map_or_else(|| propose(item, &Cty::Null, config), |at| unclaimed.remove(at).clone())
            };
            Cty::set(items.iter().map(continued).collect())
        }
        _ => config.clone(),
    }
}

fn propose_field(field: &Field, prior: &Cty, config: &Cty) -> Cty {
    if field.write_only {
        Cty::Null
    } else if field.computed && config.is_null() {
        if field.form == Form::Nested && field.optional && was_configured(&field.r#type, prior) {
            Cty::Null
        } else {
            prior.clone()
        }
    } else if field.form == Form::Attribute {
        config.clone()
    } else {
        propose(&field.r#type, prior, config)
    }
}

/// Whether a value holds something that the provider cannot have computed.
fn was_configured(r#type: &Type, value: &Cty) -> bool {
    match r#type {
        Type::Object(fields) => fields.iter().any(|field| {
            let member = value.get(&field.attribute);
            !member.is_null()
                && (!field.computed || (field.form == Form::Nested && was_configured(&field.r#type, member)))
        }),
        _ => value.children().any(|item| was_configured(r#type.innermost(), item)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::contract::tests::{rules, value};

    #[test]
    fn computed_values_follow_their_items() {
        let prior =
            value(r#"{"id": "i", "rule": [{"port": 1, "arn": "a"}, {"port": 2, "arn": "b"}], "note": "n"}"#);
        let config = value(r#"{"rule": [{"port": 3}, {"port": 2}]}"#);
        let expected = value(r#"{"id": "i", "rule": [{"port": 2, "arn": "b"}, {"port": 3}]}"#);
        assert_eq!(propose(&rules(), &prior, &config), expected);
    }
}
