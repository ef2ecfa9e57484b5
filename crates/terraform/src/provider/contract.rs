//! What a provider promises: its plan keeps to the configuration, and its result keeps to its plan.
//!
//! The older SDK cannot promise either, and says so in each reply.

use crate::cty::Cty;
use crate::plugin::Step;
use crate::shape::{Form, Type};

/// Where a promise was broken.
pub type Breach = Vec<Step>;

fn under(step: Step, breach: Option<Breach>) -> Option<Breach> {
    breach.map(|rest| [step].into_iter().chain(rest).collect())
}

fn here(is_kept: bool) -> Option<Breach> {
    (!is_kept).then(Vec::new)
}

/// A plan may depart from the configuration only to compute what that leaves out, or to keep the prior value.
pub fn against_config(r#type: &Type, prior: &Cty, config: &Cty, planned: &Cty) -> Option<Breach> {
    match (r#type, config, planned) {
        (Type::Object(fields), Cty::Map(_), Cty::Map(_)) => fields.iter().find_map(|field| {
            let [prior, config, planned] = [prior, config, planned].map(|side| side.get(&field.attribute));
            let is_prior = planned == prior && !prior.is_null() && !config.is_null();
            let breach = match field.form {
                _ if field.write_only || planned == config || (field.computed && config.is_null()) => None,
                Form::Attribute | Form::Nested if is_prior => None,
                Form::Attribute => here(false),
                _ => against_config(&field.r#type, prior, config, planned),
            };
            under(Step::Key(field.attribute.clone()), breach)
        }),
        (Type::List(item), Cty::List(configs), Cty::List(plans)) if configs.len() == plans.len() => {
            (0..plans.len()).find_map(|index| {
                let prior = prior.items().get(index).unwrap_or(&Cty::Null);
                under(Step::Index(index), against_config(item, prior, &configs[index], &plans[index]))
            })
        }
        (Type::Map(item), Cty::Map(configs), Cty::Map(plans)) if configs.keys().eq(plans.keys()) => {
            configs.iter().find_map(|(key, config)| {
                under(Step::Key(key.clone()), against_config(item, prior.get(key), config, planned.get(key)))
            })
        }
        // The items of a set cannot be paired up.
        (_, Cty::Set(_), Cty::Set(_)) => None,
        _ => here(planned == config),
    }
}

/// A result may differ from the plan only where that was unknown.
pub fn against_plan(planned: &Cty, result: &Cty) -> Option<Breach> {
    match (planned, result) {
        (Cty::Unknown, _) => None,
        (Cty::Dynamic(_, planned), Cty::Dynamic(_, result)) => against_plan(planned, result),
        (Cty::Map(plans), Cty::Map(results)) if plans.keys().eq(results.keys()) => plans
            .iter()
            .find_map(|(key, planned)| under(Step::Key(key.clone()), against_plan(planned, result.get(key)))),
        (Cty::List(plans), Cty::List(results)) if plans.len() == results.len() => (0..plans.len())
            .find_map(|index| under(Step::Index(index), against_plan(&plans[index], &results[index]))),
        (Cty::Set(plans), Cty::Set(results)) if planned.contains_unknown() => {
            let fits = |planned, result| against_plan(planned, result).is_none();
            here(
                results.len() <= plans.len()
                    && plans.iter().all(|planned| results.iter().any(|result| fits(planned, result)))
                    && results.iter().all(|result| plans.iter().any(|planned| fits(planned, result))),
            )
        }
        _ => here(planned == result),
    }
}

/// Providers must not return these. One that does still gets none of them stored.
pub fn without_write_only(r#type: &Type, value: Cty) -> Cty {
    match (r#type, value) {
        (_, value) if !r#type.has_field(&|field| field.write_only) => value,
        (Type::Object(fields), mut object) => {
            for field in fields {
                let Some(slot) = object.get_mut(&field.attribute) else { continue };
                let taken = std::mem::take(slot);
                if !field.write_only {
                    *slot = without_write_only(&field.r#type, taken);
                }
            }
            object
        }
        (Type::List(item) | Type::Set(item) | Type::Map(item), value) => {
            value.map_children(|child| without_write_only(item, child.clone()))
        }
        (_, value) => value,
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::cty::json;
    use crate::names::{self, Entry};
    use crate::shape::Field;

    /// A computed `id`, an optional `note`, and a set of `rule` blocks with a `port` and a computed `arn`.
    pub fn rules() -> Type {
        let field = |name: &str, r#type, computed: bool| Field {
            attribute: name.into(),
            r#type,
            computed,
            optional: !computed,
            ..Field::default()
        };
        let rule = Type::Object(vec![field("port", Type::Number, false), field("arn", Type::String, true)]);
        let rule = Field { form: Form::Block, ..field("rule", Type::Set(Box::new(rule)), false) };
        let mut r#type =
            Type::Object(vec![field("id", Type::String, true), field("note", Type::String, false), rule]);
        names::assign(&mut r#type, &Entry::default());
        r#type
    }

    /// `"?"` is unknown.
    pub fn value(text: &str) -> Cty {
        fn unknowns(value: &Cty) -> Cty {
            if value.as_str() == Some("?") { Cty::Unknown } else { value.map_children(unknowns) }
        }
        unknowns(&json::decode(text.as_bytes(), &rules()).unwrap())
    }

    #[test]
    fn a_plan_may_compute_or_keep_but_not_invent() {
        let breach = |config, planned| {
            against_config(&rules(), &value(r#"{"note": "A"}"#), &value(config), &value(planned))
        };
        let note = Some(vec![Step::Key("note".into())]);
        assert_eq!(breach(r#"{"note": "a"}"#, r#"{"id": "?", "note": "a"}"#), None);
        assert_eq!(breach(r#"{"note": "a"}"#, r#"{"note": "A"}"#), None);
        assert_eq!(breach(r#"{"note": "a"}"#, r#"{"note": "b"}"#), note);
        assert_eq!(breach("{}", r#"{"note": "A"}"#), note);
    }

    #[test]
    fn a_result_may_only_fill_in_unknowns() {
        let planned = value(r#"{"id": "?", "rule": [{"port": 1, "arn": "?"}, {"port": 2, "arn": "?"}]}"#);
        let breach = |result| against_plan(&planned, &value(result));
        assert_eq!(
            breach(r#"{"id": "i", "rule": [{"port": 2, "arn": "a"}, {"port": 1, "arn": "b"}]}"#),
            None
        );
        assert_eq!(
            breach(r#"{"id": "i", "rule": [{"port": 1, "arn": "a"}]}"#),
            Some(vec![Step::Key("rule".into())])
        );
    }
}
