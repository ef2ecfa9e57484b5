//! Pulumi's names for Terraform's attributes: a rule, and a table of where an SDK departs from it.
//!
//! `dev/names` has the same rule, and writes the tables.

mod table;
mod tokens;

use std::collections::{BTreeMap, HashSet};

use table::Departure;
pub use table::{AutoName, Entry, Table};
pub use tokens::Tokens;

use crate::shape::{Field, Type};

/// Names every field of a type, at every depth.
pub fn assign(r#type: &mut Type, entry: &Entry) {
    assign_below(r#type, "", &entry.fields);
}

fn assign_below(r#type: &mut Type, prefix: &str, departures: &BTreeMap<String, Departure>) {
    let fields = match r#type {
        Type::List(item) | Type::Set(item) | Type::Map(item) => {
            return assign_below(item, prefix, departures);
        }
        Type::Tuple(items) => {
            for item in items.iter_mut() {
                assign_below(item, prefix, departures);
            }
            return;
        }
        Type::Object(fields) => fields,
        _ => return,
    };
    let attributes: HashSet<_> = fields.iter().map(|field| field.attribute.clone()).collect();
    let mut renamed = HashSet::new();
    for field in fields.iter_mut() {
        let path = format!("{prefix}{}", field.attribute);
        // A key such as `*.statement` stands for every path with that ending.
        let endings = path.rmatch_indices('.').take(2).map(|(dot, _)| format!("*{}", &path[dot..]));
        let departure = [path.clone()].into_iter().chain(endings).find_map(|key| departures.get(&key));
        let departure = departure.cloned().unwrap_or_default();
        field.single = departure.single.unwrap_or(field.single) && field.r#type.is_sequence();
        field.sensitive |= departure.secret;
        (field.scalar, field.asset, field.document) = (departure.scalar, departure.asset, departure.document);
        let plural = plural(&field.attribute);
        let is_plural = field.r#type.is_sequence() && !field.single && !attributes.contains(&plural);
        renamed.extend(departure.name.is_some().then(|| field.attribute.clone()));
        field.name =
            departure.name.unwrap_or_else(|| camel(if is_plural { &plural } else { &field.attribute }));
        assign_below(&mut field.r#type, &format!("{path}."), departures);
    }
    // Where two come to one name, as `ipv_6` and `ipv6` would, the later keeps Terraform's spelling.
    let (by_table, by_rule): (Vec<_>, Vec<_>) =
        fields.iter_mut().partition(|field| renamed.contains(&field.attribute));
    let mut taken = HashSet::new();
    for field in by_table.into_iter().chain(by_rule) {
        if !taken.insert(field.name.clone()) {
            field.name =
                format!("{}{}", field.attribute, if taken.contains(&field.attribute) { "_" } else { "" });
        }
    }
}

/// The field that an input's key stands for. Another number or Terraform's own spelling will do.
pub fn find<'a>(fields: &'a [Field], key: &str) -> Option<&'a Field> {
    let is_synonym = |field: &&Field| synonyms(field).any(|synonym| synonym == key);
    let own_spelling = |field: &&Field| field.attribute == key || camel(key) == field.name;
    (fields.iter().find(|field| field.name == key))
        .or_else(|| fields.iter().find(is_synonym))
        .or_else(|| fields.iter().find(own_spelling))
}

/// The singular and the plural of a list, of which SDKs have used now one and now the other.
pub fn synonyms(field: &Field) -> impl Iterator<Item = String> {
    let both =
        field.r#type.is_sequence().then(|| [camel(&field.attribute), camel(&plural(&field.attribute))]);
    both.into_iter().flatten().filter(|synonym| *synonym != field.name)
}

fn camel(snake: &str) -> String {
    let (first, rest) = snake.split_once('_').unwrap_or((snake, ""));
    format!("{first}{}", pascal(rest))
}

fn pascal(snake: &str) -> String {
    let capitalise = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        format!("{}{rest}", first.to_uppercase())
    };
    snake.split('_').map(capitalise).collect()
}

fn plural(word: &str) -> String {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word.strip_suffix('y') {
        _ if ends_in(&["ss", "status", "alias", "x", "ch", "sh"]) => format!("{word}es"),
        _ if ends_in(&["data", "s"]) => word.to_owned(),
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ => format!("{word}s"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_plural_unless_that_name_is_taken() {
        let list = json!(["list", "string"]);
        let members = json!({"cors_rule": list, "policy": list, "key": list, "tag": list, "tags": "string",
            "ipv6": "string", "ipv_6": "string"});
        let mut object = Type::from_json(&json!(["object", members])).unwrap();
        assign(&mut object, &Entry::default());
        let names: Vec<_> = object.fields().iter().map(|field| field.name.as_str()).collect();
        assert_eq!(names, ["corsRules", "ipv6", "ipv_6", "keys", "policies", "tag", "tags"]);

        let found = |key| find(object.fields(), key).map(|field| field.attribute.as_str());
        assert_eq!(["corsRule", "cors_rule", "cors_rules"].map(found), [Some("cors_rule"); 3]);
        assert_eq!(["tags", "cors"].map(found), [Some("tags"), None]);
    }
}
