//! A package's description of its types and functions, in Pulumi's schema format.
//!
//! The big clouds have schemas of tens of megabytes, so an entry is parsed only when it is asked for.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::{Error, Result, lock};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Schema {
    pub provider: Option<Arc<ResourceSpec>>,
    pub resources: Table<ResourceSpec>,
    pub functions: Table<FunctionSpec>,
    pub types: Table<TypeSpec>,
}

#[derive(Deserialize, Default, Debug)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSpec {
    pub input_properties: BTreeMap<String, TypeSpec>,
    pub required_inputs: Vec<String>,
    /// The outputs.
    pub properties: BTreeMap<String, TypeSpec>,
    pub state_inputs: Option<TypeSpec>,
    pub aliases: Vec<FormerType>,
    pub is_component: bool,
}

#[derive(Deserialize, Debug)]
#[serde(untagged)]
pub enum FormerType {
    Bare(String),
    Object { r#type: Option<String> },
}

impl FormerType {
    pub fn token(&self) -> Option<&str> {
        match self {
            FormerType::Bare(token) => Some(token),
            FormerType::Object { r#type } => r#type.as_deref(),
        }
    }
}

#[derive(Deserialize, Default, Debug)]
#[serde(default, rename_all = "camelCase")]
pub struct FunctionSpec {
    pub inputs: Option<TypeSpec>,
    #[serde(alias = "returnType")]
    pub outputs: Option<TypeSpec>,
}

/// A property, or a named object or enum type.
#[derive(Deserialize, Default, Clone, Debug)]
#[serde(default, rename_all = "camelCase")]
pub struct TypeSpec {
    pub r#type: Option<String>,
    #[serde(rename = "$ref")]
    pub reference: Option<String>,
    pub items: Option<Box<TypeSpec>>,
    pub additional_properties: Option<Box<TypeSpec>>,
    pub one_of: Vec<TypeSpec>,
    pub properties: Option<BTreeMap<String, TypeSpec>>,
    pub required: Vec<String>,
    pub r#enum: Vec<EnumCase>,
    pub r#const: Option<Json>,
    pub default: Option<Json>,
    pub secret: bool,
    pub replace_on_changes: bool,
}

#[derive(Deserialize, Clone, Debug)]
pub struct EnumCase {
    pub value: Json,
}

impl Schema {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| Error::new(format!("the schema is malformed: {error}")))
    }

    /// The type that `spec` refers to, if this schema defines it.
    pub fn referent(&self, spec: &TypeSpec) -> Option<Arc<TypeSpec>> {
        let token = spec.reference.as_deref()?.strip_prefix("#/types/")?;
        self.types.get(&token.replace("%2F", "/").replace("%2f", "/")).ok()?
    }
}

/// Entries by token.
#[derive(Deserialize)]
#[serde(transparent, bound = "")]
pub struct Table<T> {
    raw: BTreeMap<String, Box<RawValue>>,
    #[serde(skip)]
    parsed: Mutex<HashMap<String, Arc<T>>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { raw: BTreeMap::new(), parsed: Mutex::default() }
    }
}

impl<T: DeserializeOwned> Table<T> {
    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        self.raw.keys().map(String::as_str)
    }

    pub fn get(&self, token: &str) -> Result<Option<Arc<T>>> {
        let Some(raw) = self.raw.get(token) else { return Ok(None) };
        let mut parsed = lock(&self.parsed);
        if !parsed.contains_key(token) {
            let entry = serde_json::from_str(raw.get()).map_err(|error| {
                Error::new(format!("the provider's schema of `{token}` is malformed: {error}"))
            })?;
            parsed.insert(token.to_owned(), Arc::new(entry));
        }
        Ok(parsed.get(token).cloned())
    }

    /// The full token for one as people write it: `random:RandomId` is `random:index/randomId:RandomId`.
    pub fn resolve(&self, written: &str) -> Option<&str> {
        let (package, module, name) = match written.split(':').collect::<Vec<_>>()[..] {
            [package, name] => (package, "index", name),
            [package, module, name] => (package, module, name),
            _ => return None,
        };
        [format!("{package}:{module}:{name}"), format!("{package}:{module}/{name}:{name}")].iter().find_map(
            |guess| {
                let exact = self.raw.get_key_value(guess).map(|(token, _)| token.as_str());
                exact.or_else(|| self.tokens().find(|token| token.eq_ignore_ascii_case(guess)))
            },
        )
    }
}

/// The shortest spelling that [`Table::resolve`] takes back to a token.
pub fn short_token(token: &str) -> String {
    let [package, module, name] = token.split(':').collect::<Vec<_>>()[..] else { return token.to_owned() };
    match module
        .rsplit_once('/')
        .filter(|(_, file)| file.eq_ignore_ascii_case(name))
        .map_or(module, |(head, _)| head)
    {
        "index" => format!("{package}:{name}"),
        module => format!("{package}:{module}:{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_resolve_as_people_write_them() {
        let tokens =
            ["a:index:Thing", "a:index/randomId:RandomId", "a:s3/bucket:Bucket", "a:apps/v1:Deployment"];
        let entries: Vec<_> = tokens.iter().map(|token| format!(r#""{token}": {{}}"#)).collect();
        let schema = Schema::parse(&format!(r#"{{"resources": {{{}}}}}"#, entries.join(","))).unwrap();
        for token in tokens {
            assert_eq!(schema.resources.resolve(&short_token(token)), Some(token));
        }
        assert_eq!(short_token(tokens[1]), "a:RandomId");
        assert_eq!(schema.resources.resolve("a:S3:bucket"), Some(tokens[2]));
        assert_eq!(schema.resources.resolve("a:Bucket"), None);
    }
}
