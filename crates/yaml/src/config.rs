//! The names that a program can use before it has defined any: its configuration, and `pulumi`.

use std::collections::HashMap;

use purlin_config::Data;
use purlin_config::declaration::{ConfigType, Declaration};
use purlin_config::resolve;
use purlin_config::yaml::survives_as_number;
use purlin_core::config::{ConfigValue, is_plain_integer};
use purlin_core::program::ProgramContext;
use purlin_core::signed::UNKNOWN;
use purlin_core::stack::ORGANIZATION;
use purlin_core::value::properties;
use purlin_core::{Error, Events, Value, err, json};
use purlin_launch::Codebase;

pub const PULUMI: &str = "pulumi";

pub type Scope = HashMap<String, Value>;

/// `declarations` are those that the program has beside the project's.
pub fn scope(
    codebase: &Codebase,
    context: &ProgramContext,
    declarations: &[Declaration],
    events: &Events,
    problems: &mut Vec<Error>,
) -> Scope {
    let mut scope = Scope::new();
    let namespace = format!("{}:", codebase.project.name);
    for (key, given) in &context.config {
        let names = [Some(key.as_str()), key.strip_prefix(&namespace)].into_iter().flatten();
        scope.extend(names.map(|name| (name.to_owned(), value_of(given, None))));
    }
    for declared in codebase.project.config.iter().chain(declarations) {
        let default = declared.default_as_typed();
        let fallback = default.as_ref().map(|data| ConfigValue {
            text: data.to_text(),
            structured: data.is_structured(),
            secret: false,
        });
        let expected = declared.expected.clone().or_else(|| type_of(default.as_ref()?));
        let value = match context.config.get(&declared.key).or(fallback.as_ref()) {
            Some(given) => {
                if let Some(stated) = &declared.expected
                    && !given.text.contains(UNKNOWN)
                    && !stated.accepts(&Data::Text(given.text.clone()))
                {
                    problems.push(err!("{} must be {stated}", declared.key).at(declared.site.clone()));
                }
                // Only a stated type makes a number of `1.10`, and not a default that happens to be one.
                let is_guessed = declared.expected.is_none() && expected == Some(ConfigType::Number);
                let expected = if is_guessed && !survives_as_number(&given.text) { None } else { expected };
                value_of(given, expected.as_ref()).secret_if(declared.secret)
            }
            None => {
                problems.push(resolve::missing(declared));
                Value::unknown()
            }
        };
        events.learn_secrets([&value]);
        scope.extend([(declared.key.clone(), value.clone()), (declared.name.clone(), value)]);
    }
    scope.extend(builtin_scope(codebase, context));
    scope
}

/// A scope with nothing but `pulumi`.
pub fn builtin_scope(codebase: &Codebase, context: &ProgramContext) -> Scope {
    let fields = properties([
        ("cwd", codebase.folder.to_string_lossy().as_ref().into()),
        ("rootDirectory", codebase.project.root().to_string_lossy().as_ref().into()),
        ("organization", ORGANIZATION.into()),
        ("project", context.stack.project.as_str().into()),
        ("stack", context.stack.name.as_str().into()),
    ]);
    Scope::from([(PULUMI.into(), fields.into())])
}

fn type_of(default: &Data) -> Option<ConfigType> {
    Some(match default {
        Data::Null => return None,
        Data::Bool(_) => ConfigType::Boolean,
        Data::Number(_) => ConfigType::Number,
        Data::Text(_) => ConfigType::String,
        Data::List(_) => ConfigType::List(None),
        Data::Map(_) => ConfigType::Object,
    })
}

/// Without a type, as in Pulumi, `true` and `12` are typed and everything else is text.
fn value_of(given: &ConfigValue, expected: Option<&ConfigType>) -> Value {
    let text = &given.text;
    if !given.structured && text.contains(UNKNOWN) {
        return Value::unknown();
    }
    let is_typed = match expected {
        Some(ConfigType::String) => false,
        Some(_) => true,
        None => {
            given.structured
                || (!given.secret && (is_plain_integer(text) || matches!(text.as_str(), "true" | "false")))
        }
    };
    let loses_digits = text.parse::<i128>().is_ok_and(|whole| whole.unsigned_abs() > 1 << 53);
    let typed = match expected {
        _ if !is_typed || loses_digits => None,
        Some(ConfigType::Integer) => text.parse::<f64>().ok().map(Value::from),
        _ => serde_json::from_str(text).ok().and_then(|parsed| json::decode(parsed).ok()),
    };
    typed.unwrap_or_else(|| text.as_str().into()).secret_if(given.secret)
}
