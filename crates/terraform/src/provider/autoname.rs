//! Names for objects that the program does not name.

use purlin_core::provider::{Check, Naming};
use purlin_core::{Error, Properties, Result, Value, err};

use crate::names::AutoName;
use crate::package::Definition;
use crate::shape::Field;
use crate::values::key_of;

const FIFO: &str = ".fifo";

/// The name for a field that the inputs leave out. `None` leaves it to the provider.
pub fn choose(
    definition: &Definition,
    rule: &AutoName,
    field: &Field,
    check: Check<'_>,
) -> Result<Option<Value>> {
    let input = |inputs: &Properties, attribute: &str| {
        let key = key_of(definition.r#type.fields(), definition.r#type.field(attribute)?, inputs)?;
        Some(inputs[key].clone())
    };
    if !field.required && input(check.inputs, &format!("{}_prefix", rule.attribute)).is_some() {
        return Ok(None);
    }
    // An object that exists keeps its name, whoever chose it.
    match check.old_inputs.map(|old| input(old, &rule.attribute)) {
        Some(old) if old.is_some() || !field.required => return Ok(old),
        _ => {}
    }
    let fifo = rule.fifo.as_ref().and_then(|attribute| input(check.inputs, attribute)).unwrap_or_default();
    if fifo.is_unknown() {
        return Ok(Some(Value::unknown()));
    }
    let name = generate(rule, check, fifo.scalar_text().is_some_and(|flag| flag == "true"));
    name.map(|name| Some(name.into()))
        .map_err(|error| error.hint(format!("set `{}`, or change pulumi:autonaming", field.name)))
}

fn generate(rule: &AutoName, check: Check<'_>, is_fifo: bool) -> Result<String> {
    let ending = if is_fifo { FIFO } else { "" };
    let (stem, tail) = match check.naming {
        Naming::Enforce(name) => return Ok(name.clone()),
        Naming::Disabled => return Err(Error::new("it has no name, and automatic naming is disabled")),
        Naming::Propose(name) => (name.as_str(), String::new()),
        Naming::Default if rule.random == 0 => (check.urn.name(), String::new()),
        Naming::Default => {
            let random: String = hex::encode(check.seed).chars().take(rule.random).collect();
            (check.urn.name(), format!("{}{random}", rule.separator))
        }
    };
    let stem = stem.strip_prefix(&rule.prefix).unwrap_or(stem);
    let stem = stem.strip_suffix(ending).unwrap_or(stem);
    let room = rule.max.saturating_sub(rule.prefix.len() + tail.len() + ending.len());
    // Cutting a name that has no random part could make it another's.
    let stem = match stem.len() > room {
        true if tail.is_empty() => {
            return Err(err!("the name `{stem}` is too long: this type allows {} characters", rule.max));
        }
        true => stem[..stem.floor_char_boundary(room)].trim_end_matches(['-', '_', '.']),
        false => stem,
    };
    let name = format!("{}{stem}{tail}{ending}", rule.prefix);
    Ok(if rule.lower { name.to_lowercase() } else { name })
}

#[cfg(test)]
mod tests {
    use purlin_core::Urn;

    use super::*;

    fn name(rule: AutoName, logical: &str, naming: Naming, is_fifo: bool) -> Result<String> {
        let (urn, inputs) = (Urn::from_parts("dev", "demo", "a:b:C", logical), Properties::new());
        generate(
            &rule,
            Check { urn: &urn, old_inputs: None, inputs: &inputs, seed: &[0xab; 32], naming: &naming },
            is_fifo,
        )
    }

    #[test]
    fn names_keep_to_the_types_rules() {
        let short = || AutoName { max: 18, lower: true, ..AutoName::default() };
        assert_eq!(name(short(), "webBucket", Naming::Default, false).unwrap(), "webbucket-abababa");
        assert_eq!(name(short(), "very-long-name", Naming::Default, false).unwrap(), "very-long-abababa");
        assert_eq!(name(short(), "jobs.fifo", Naming::Default, true).unwrap(), "jobs-abababa.fifo");
        let alias = AutoName { prefix: "alias/".into(), ..AutoName::default() };
        assert_eq!(name(alias, "alias/key", Naming::Default, false).unwrap(), "alias/key-abababa");
    }

    #[test]
    fn the_stacks_setting_is_followed_or_refused() {
        let short = || AutoName { max: 5, lower: true, ..AutoName::default() };
        assert_eq!(name(short(), "x", Naming::Propose("Web".into()), false).unwrap(), "web");
        assert_eq!(name(short(), "x", Naming::Enforce("WebSite".into()), false).unwrap(), "WebSite");
        assert!(name(short(), "x", Naming::Propose("WebSite".into()), false).is_err());
        assert!(name(short(), "x", Naming::Disabled, false).is_err());
    }
}
