//! The `config` section of a project: the keys that it expects, their types and their defaults.

use std::fmt;

use purlin_core::{Result, Site, err};

use crate::data::is_json_number;
use crate::yaml::{Content, Document, Entry, Node};
use crate::{Data, gather_all};

const FIELDS: [&str; 7] = ["type", "items", "default", "value", "secret", "description", "name"];

#[derive(Clone, Debug)]
pub struct Declaration {
    /// As written, which is how a YAML program refers to it.
    pub name: String,
    /// With its namespace.
    pub key: String,
    pub expected: Option<ConfigType>,
    pub default: Option<Node>,
    pub secret: bool,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConfigType {
    String,
    Integer,
    Number,
    Boolean,
    Object,
    List(Option<Box<ConfigType>>),
}

impl Declaration {
    pub fn wants_numbers(&self) -> bool {
        self.expected.as_ref().is_some_and(ConfigType::is_numeric)
    }

    pub fn default_as_typed(&self) -> Option<Data> {
        let mut default = Data::from(self.default.as_ref()?);
        if !self.wants_numbers() {
            default.keep_spellings();
        }
        Some(default)
    }
}

/// Gives a bare name the project's namespace, and takes the `config` out of the old `ns:config:name`.
pub fn full_key(project: &str, written: &str) -> Result<String> {
    match written.split(':').collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() => Ok(format!("{project}:{name}")),
        [namespace, name] | [namespace, "config", name] if !namespace.is_empty() && !name.is_empty() => {
            Ok(format!("{namespace}:{name}"))
        }
        _ => Err(err!("`{written}` is not a configuration key").hint("write NAME or NAMESPACE:NAME")),
    }
}

pub fn parse_all(document: &Document, section: &Node, project: &str) -> Result<Vec<Declaration>> {
    gather_all(document.entries(section, "`config`")?.iter().map(|entry| parse(document, entry, project)))
}

fn parse(document: &Document, entry: &Entry, project: &str) -> Result<Declaration> {
    let (node, site) = (&entry.value, document.site(&entry.key_range));
    let key = full_key(project, &entry.key).map_err(|error| error.at(site.clone()))?;
    let mut declaration =
        Declaration { name: entry.key.clone(), key, expected: None, default: None, secret: false, site };
    let Content::Map(_) = &node.content else {
        declaration.default = Some(node.clone()).filter(|node| !node.is_null());
        return Ok(declaration);
    };
    document.allow_only(node, "a config declaration", &FIELDS)?;
    if let Some(name) = document.optional_text(node, "name")? {
        declaration.key = full_key(project, &name)?;
    }
    declaration.expected = parse_type(document, node)?;
    declaration.secret = node.get("secret").map_or(Ok(false), |flag| document.flag(flag, "`secret`"))?;
    declaration.default = match (node.get("default"), node.get("value")) {
        (Some(_), Some(value)) => {
            return Err(document.error(&value.range, "give either `default` or `value`, not both"));
        }
        (default, value) => default.or(value).cloned(),
    };
    if let (Some(expected), Some(default)) = (&declaration.expected, &declaration.default)
        && !expected.accepts(&Data::from(default))
    {
        let site = Site { quotable: !declaration.secret, ..document.site(&default.range) };
        return Err(err!("the default of `{}` must be {expected}", entry.key).at(site));
    }
    Ok(declaration)
}

fn parse_type(document: &Document, node: &Node) -> Result<Option<ConfigType>> {
    let Some(name) = node.get("type") else { return Ok(None) };
    let text = document.text(name, "`type`")?;
    match (ConfigType::named(&text.to_lowercase()), node.get("items")) {
        (Some(ConfigType::List(None)), Some(items)) => {
            Ok(Some(ConfigType::List(parse_type(document, items)?.map(Box::new))))
        }
        (Some(expected), _) => Ok(Some(expected)),
        (None, _) => Err(document
            .error(&name.range, format!("`{text}` is not a config type"))
            .hint("use string, integer, number, boolean, object, array or List<TYPE>")),
    }
}

impl ConfigType {
    fn named(name: &str) -> Option<Self> {
        Some(match name.trim() {
            "string" => Self::String,
            "int" | "integer" => Self::Integer,
            "number" => Self::Number,
            "bool" | "boolean" => Self::Boolean,
            "object" => Self::Object,
            "array" => Self::List(None),
            other => {
                Self::List(Some(Box::new(Self::named(other.strip_prefix("list<")?.strip_suffix('>')?)?)))
            }
        })
    }

    fn is_numeric(&self) -> bool {
        match self {
            Self::List(Some(item)) => item.is_numeric(),
            _ => matches!(self, Self::Integer | Self::Number),
        }
    }

    /// Text counts for what it spells, since that is how `config set` and secrets store everything.
    pub fn accepts(&self, data: &Data) -> bool {
        match (self, data) {
            (Self::String, _) => !data.is_structured(),
            (Self::Integer, Data::Number(text) | Data::Text(text)) => text.parse::<i128>().is_ok(),
            (Self::Number, Data::Number(text) | Data::Text(text)) => is_json_number(text),
            (Self::Boolean, Data::Text(text)) => matches!(text.as_str(), "true" | "false"),
            (Self::Boolean, Data::Bool(_)) | (Self::Object, Data::Map(_)) => true,
            (Self::List(item), Data::List(items)) => {
                item.as_ref().is_none_or(|item| items.iter().all(|data| item.accepts(data)))
            }
            (Self::Object | Self::List(_), Data::Text(text)) if text.trim_start().starts_with(['{', '[']) => {
                serde_json::from_str::<serde_json::Value>(text).is_ok()
                    && Document::parse(String::new(), text.clone())
                        .is_ok_and(|json| self.accepts(&json.data()))
            }
            _ => false,
        }
    }
}

impl fmt::Display for ConfigType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("a string"),
            Self::Integer => f.write_str("an integer"),
            Self::Number => f.write_str("a number"),
            Self::Boolean => f.write_str("true or false"),
            Self::Object => f.write_str("an object"),
            Self::List(None) => f.write_str("a list"),
            Self::List(Some(item)) => write!(f, "a list in which each item is {item}"),
        }
    }
}
