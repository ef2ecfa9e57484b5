//! An object's name, from a record's values and in one spelling.

use purlin_config::identity::{NamePart, Spelling};
use purlin_core::json::{self, Secrets};
use purlin_core::path::Segment;
use purlin_core::{Kind, Properties, PropertyPath, Record, Value};

use super::arn::Arn;

/// ASCII's unit and record separators, which no cloud allows in a name.
pub const BETWEEN_PARTS: &str = "\u{1f}";
const BETWEEN_ITEMS: &str = "\u{1e}";

#[derive(Default)]
pub struct Name {
    pub text: String,
    /// An ARN that was given in place of a name. It says where the object is.
    pub arn: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Found<'a> {
    Absent,
    /// Unknown or sealed.
    Hidden,
    Value(&'a Value),
}

/// `None` while a part is missing or hidden.
pub fn of(parts: &[NamePart], record: &Record) -> Option<Name> {
    let mut name = Name::default();
    for (index, part) in parts.iter().enumerate() {
        let text = match find_part(part, record) {
            Found::Hidden => return None,
            Found::Absent => respell(part.default.as_ref()?, part.spelling),
            Found::Value(value) => {
                if part.spelling == Spelling::Arn && value.as_str().and_then(Arn::parse).is_some() {
                    name.arn = value.scalar_text();
                }
                spell(value, part.spelling)?
            }
        };
        if index > 0 {
            name.text += BETWEEN_PARTS;
        }
        name.text += &text;
    }
    Some(name)
}

/// Each item of a name's lists, together with the parts that are no lists. A name without any is its only member.
pub fn members(parts: &[NamePart], record: &Record) -> Vec<String> {
    let list_of = |part| match find_part(part, record) {
        Found::Value(value) => value.as_array(),
        _ => None,
    };
    let lists = Vec::from_iter(parts.iter().map(list_of));
    if lists.iter().all(Option::is_none) {
        return Vec::from_iter(of(parts, record).map(|name| name.text));
    }
    let fixed_text = |(part, list): (&NamePart, &Option<_>)| match list {
        Some(_) => Some(String::new()),
        None => of(std::slice::from_ref(part), record).map(|name| name.text),
    };
    let Some(fixed) = parts.iter().zip(&lists).map(fixed_text).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut members = Vec::new();
    for (index, items) in lists.into_iter().enumerate() {
        for text in items.unwrap_or_default().iter().filter_map(|item| spell(item, parts[index].spelling)) {
            let mut member = fixed.clone();
            member[index] = text;
            members.push(member.join(BETWEEN_PARTS));
        }
    }
    members
}

/// Whether the record has all the properties that a name cannot do without.
pub fn fits(parts: &[NamePart], record: &Record) -> bool {
    parts.iter().all(|part| part.default.is_some() || !matches!(find_part(part, record), Found::Absent))
}

pub fn text<'a>(record: &'a Record, key: &str) -> Option<&'a str> {
    let sides = [&record.outputs, &record.inputs];
    sides.into_iter().find_map(|side| get(side, key)?.as_str().filter(|text| !text.is_empty()))
}

/// Whether a flag is true, or cannot be seen.
pub fn may_be_set(record: &Record, key: &str) -> bool {
    [&record.outputs, &record.inputs].into_iter().any(|side| match find(side, &PropertyPath::key(key)) {
        Found::Absent => false,
        Found::Hidden => true,
        Found::Value(flag) => flag.scalar_text().as_deref() == Some("true"),
    })
}

fn find_part<'a>(part: &NamePart, record: &'a Record) -> Found<'a> {
    // Providers fill in zero values for what a program leaves out.
    let is_set = |value: &Value| {
        part.default.is_none() || !(value.as_bool() == Some(false) || value.as_number() == Some(0.0))
    };
    let mut found = Found::Absent;
    for path in &part.paths {
        match (find(&record.outputs, path), find(&record.inputs, path)) {
            (Found::Value(value), _) | (_, Found::Value(value)) if is_set(value) => {
                return Found::Value(value);
            }
            (_, Found::Hidden) => return Found::Hidden,
            // An output that is still unknown comes to the default. A sealed one could be anything.
            (Found::Hidden, _) if part.default.is_none() || record.id.is_some() => found = Found::Hidden,
            _ => {}
        }
    }
    found
}

pub fn find<'a>(properties: &'a Properties, path: &PropertyPath) -> Found<'a> {
    let is_hidden = |value: &Value| matches!(value.kind, Kind::Unknown | Kind::Sealed(_));
    let mut next = path.first_key().and_then(|key| get(properties, key));
    for segment in path.0.iter().skip(1) {
        next = match (next.map(|value| &value.kind), segment) {
            (Some(Kind::Unknown | Kind::Sealed(_)), _) => return Found::Hidden,
            (Some(Kind::Object(inner)), Segment::Key(key)) => get(inner, key),
            (Some(Kind::Array(items)), Segment::Index(index)) => items.get(*index),
            // Terraform's blocks may be written as a list of one.
            (Some(Kind::Array(items)), Segment::Key(key)) if items.len() == 1 => match items[0].as_object() {
                Some(inner) => get(inner, key),
                None => return Found::Hidden,
            },
            _ => None,
        };
    }
    match next {
        Some(value) if value.any(&is_hidden) => Found::Hidden,
        Some(value) if !is_blank(value) => Found::Value(value),
        _ => Found::Absent,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("") || value.as_array().is_some_and(<[_]>::is_empty)
}

/// A program may also use Terraform's own spelling of a key.
pub fn get<'a>(properties: &'a Properties, key: &str) -> Option<&'a Value> {
    if let Some(value) = properties.get(key) {
        return Some(value);
    }
    let mut snake = String::new();
    for letter in key.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    properties.get(&snake)
}

/// The items of a list count in any order.
fn spell(value: &Value, spelling: Spelling) -> Option<String> {
    match &value.kind {
        Kind::Array(items) => {
            let mut texts = items.iter().map(|item| spell(item, spelling)).collect::<Option<Vec<_>>>()?;
            texts.sort();
            texts.dedup();
            Some(texts.join(BETWEEN_ITEMS))
        }
        Kind::Object(_) => Some(json::encode(value, Secrets::Shown).ok()?.to_string()),
        // Older SDKs let a whole resource stand for its id.
        Kind::Reference(reference) => {
            Some(respell(reference.id.as_ref().filter(|id| !id.is_empty())?, spelling))
        }
        _ => Some(respell(&value.scalar_text()?, spelling)),
    }
}

fn respell(text: &str, spelling: Spelling) -> String {
    match spelling {
        Spelling::Exact => text.to_owned(),
        Spelling::Lower => text.to_lowercase(),
        Spelling::Dns => text.trim_end_matches('.').replace("\\052", "*").to_lowercase(),
        Spelling::Arn => Arn::parse(text).map_or(text, |arn| arn.name()).to_owned(),
        Spelling::Zone => text.trim_start_matches("/hostedzone/").to_owned(),
        Spelling::Host => text.trim_start_matches("https://").to_owned(),
        Spelling::Key => {
            let mut key = text.strip_prefix("./").unwrap_or(text).trim_start_matches('/').to_owned();
            while key.contains("//") {
                key = key.replace("//", "/");
            }
            key
        }
        Spelling::Protocol => match text.to_lowercase().as_str() {
            "-1" => "all",
            "1" => "icmp",
            "6" => "tcp",
            "17" => "udp",
            "58" => "icmpv6",
            other => other,
        }
        .to_owned(),
    }
}
