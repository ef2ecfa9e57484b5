//! A package's description of its types and functions, in Pulumi's schema format.
//!
//! The big clouds have schemas of tens of megabytes, so an entry is parsed only when it is asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::program::{Parameters, PluginChoice};
use crate::urn::package_of;
use crate::{Error, Result, err, lock, suggest};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Schema {
    /// How errors name the plugin, where its version decides what exists.
    #[serde(skip)]
    pub origin: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
    pub description: String,
    #[serde(rename = "pluginDownloadURL")]
    pub plugin_download_url: Option<String>,
    pub parameterization: Option<Parameterization>,
    pub provider: Option<Arc<ResourceSpec>>,
    pub resources: Table<ResourceSpec>,
    pub functions: Table<FunctionSpec>,
    pub types: Table<TypeSpec>,
}

/// How to have a plugin serve this package again.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameterization {
    pub base_provider: BaseProvider,
    /// In base64.
    pub parameter: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct BaseProvider {
    pub name: String,
    pub version: Option<String>,
}

#[derive(Deserialize, Clone, Default, Debug)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSpec {
    pub input_properties: BTreeMap<String, TypeSpec>,
    pub required_inputs: Vec<String>,
    /// The outputs.
    pub properties: BTreeMap<String, TypeSpec>,
    /// The outputs that are always there.
    pub required: Vec<String>,
    pub state_inputs: Option<TypeSpec>,
    pub aliases: Vec<FormerType>,
    pub is_component: bool,
    pub description: String,
    pub deprecation_message: String,
    /// An SDK has it as code of its own, and the provider does not know it.
    pub is_overlay: bool,
}

#[derive(Deserialize, Clone, Debug)]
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
    pub description: String,
    pub deprecation_message: String,
    /// An SDK has it as code of its own, and the provider does not know it.
    pub is_overlay: bool,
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
    pub description: String,
    pub deprecation_message: String,
    /// True for an input that takes no output. Old schemas have a list of names here.
    pub plain: Json,
    /// For an output of a Terraform provider, whose objects list none as required.
    #[serde(skip)]
    pub is_always_there: bool,
    /// Another spelling of an input, which is no output.
    #[serde(skip)]
    pub is_synonym: bool,
}

#[derive(Deserialize, Clone, Debug)]
pub struct EnumCase {
    pub value: Json,
    pub name: Option<String>,
    #[serde(default)]
    pub description: String,
}

impl Schema {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| err!("the schema is malformed: {error}"))
    }

    pub fn resource(&self, written: &str) -> Result<(String, Arc<ResourceSpec>)> {
        self.look_up(&self.resources, written, "resource type")
    }

    pub fn function(&self, written: &str) -> Result<(String, Arc<FunctionSpec>)> {
        self.look_up(&self.functions, written, "function")
    }

    /// Also returns the full token.
    fn look_up<T: Default>(&self, table: &Table<T>, written: &str, what: &str) -> Result<(String, Arc<T>)> {
        let Some(token) = table.resolve(written) else {
            let owner =
                self.origin.clone().unwrap_or_else(|| format!("the package `{}`", package_of(written)));
            return Err(err!("{owner} has no {what} {written}").maybe_hint(table.suggest(written)));
        };
        let entry = table.get(&token)?.unwrap_or_default();
        Ok((token, entry))
    }

    /// The choice that stands for this package from now on, given the one that led to this schema.
    pub fn plugin_choice(&self, choice: &PluginChoice) -> Result<PluginChoice> {
        let is_settled = choice.parameters.is_some() || choice.extension.is_some();
        let Some(Parameterization { base_provider, parameter }) =
            self.parameterization.as_ref().filter(|_| !is_settled)
        else {
            return Ok(choice.clone());
        };
        let not_base64 = |_| Error::new("the schema's `parameter` is not base64");
        let value = BASE64_STANDARD.decode(parameter).map_err(not_base64)?;
        let version = self.version.clone().unwrap_or_else(|| "0.0.0".into());
        Ok(PluginChoice {
            version: base_provider.version.clone(),
            parameters: Some(Parameters { plugin: base_provider.name.clone(), version, value }),
            ..choice.clone()
        })
    }

    /// The type that `spec` refers to, if this schema defines it.
    pub fn referent(&self, spec: &TypeSpec) -> Option<Arc<TypeSpec>> {
        let token = spec.reference.as_deref()?.strip_prefix("#/types/")?;
        self.types.get(&token.replace("%2F", "/").replace("%2f", "/")).ok()?
    }
}

type Load<T> = dyn Fn(&str) -> Result<Option<T>> + Send + Sync;

/// Entries by token.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, Box<RawValue>>", bound = "T: DeserializeOwned")]
pub struct Table<T> {
    tokens: BTreeSet<String>,
    load: Box<Load<T>>,
    loaded: Mutex<HashMap<String, Arc<T>>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new(BTreeSet::new(), |_| Ok(None))
    }
}

impl<T: DeserializeOwned> From<BTreeMap<String, Box<RawValue>>> for Table<T> {
    fn from(raw: BTreeMap<String, Box<RawValue>>) -> Self {
        Self::new(raw.keys().cloned().collect(), move |token| {
            let entry = raw.get(token).map(|raw| serde_json::from_str(raw.get())).transpose();
            entry.map_err(|error| err!("the provider's schema of `{token}` is malformed: {error}"))
        })
    }
}

impl<T> Table<T> {
    /// `load` may know more tokens than are listed.
    pub fn new(
        tokens: BTreeSet<String>,
        load: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Self {
        Self { tokens, load: Box::new(load), loaded: Mutex::default() }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(String::as_str)
    }

    /// Keeps nothing, for a walk over all entries.
    pub fn read(&self, token: &str) -> Result<Option<T>> {
        (self.load)(token)
    }

    pub fn get(&self, token: &str) -> Result<Option<Arc<T>>> {
        let mut loaded = lock(&self.loaded);
        if !loaded.contains_key(token) {
            loaded.extend((self.load)(token)?.map(|entry| (token.to_owned(), Arc::new(entry))));
        }
        Ok(loaded.get(token).cloned())
    }

    /// The full token for one as people write it: `random:RandomId` is `random:index/randomId:RandomId`.
    pub fn resolve(&self, written: &str) -> Option<String> {
        let (package, module, name) = match written.split(':').collect::<Vec<_>>()[..] {
            [package, name] => (package, "index", name),
            [package, module, name] => (package, module, name),
            _ => return None,
        };
        let guesses = [format!("{package}:{module}:{name}"), full_token(package, module, name)];
        // Only a token in the wrong case costs a search.
        let in_any_case = |guess: &String| self.tokens.iter().find(|token| token.eq_ignore_ascii_case(guess));
        let exact = guesses.iter().find_map(|guess| self.tokens.get(guess));
        let listed = exact.or_else(|| guesses.iter().find_map(in_any_case));
        let unlisted = || Some(&guesses[usize::from(!module.contains('/'))]);
        listed.or_else(|| unlisted().filter(|token| matches!(self.get(token), Ok(Some(_))))).cloned()
    }

    /// What someone who wrote a token that does not resolve may have meant.
    pub fn suggest(&self, written: &str) -> Option<String> {
        let known: Vec<_> = self.tokens().map(short_token).collect();
        let last_part = |token: &str| token.rsplit(':').next().unwrap_or_default().to_lowercase();
        // The right name in the wrong module is as common as a slip of the finger.
        let namesakes: Vec<_> =
            known.iter().filter(|known| last_part(known) == last_part(written)).take(3).cloned().collect();
        match namesakes.as_slice() {
            [] => suggest::near_or_all(&short_token(written), known.iter().map(String::as_str)),
            _ => Some(format!("did you mean `{}`?", namesakes.join("` or `"))),
        }
    }
}

/// A token in the form that generated SDKs use.
pub fn full_token(package: &str, module: &str, name: &str) -> String {
    let (first, rest) = name.split_at(name.ceil_char_boundary(1));
    format!("{package}:{module}/{}{rest}:{name}", first.to_lowercase())
}

/// The shortest spelling that [`Table::resolve`] takes back to a token.
pub fn short_token(token: &str) -> String {
    let [package, module, name] = token.split(':').collect::<Vec<_>>()[..] else { return token.to_owned() };
    let with_file = module.rsplit_once('/').filter(|(_, file)| file.eq_ignore_ascii_case(name));
    match with_file.map_or(module, |(head, _)| head) {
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
            assert_eq!(schema.resources.resolve(&short_token(token)).as_deref(), Some(token));
        }
        assert_eq!(short_token(tokens[1]), "a:RandomId");
        assert_eq!(schema.resources.resolve("a:S3:bucket").as_deref(), Some(tokens[2]));
        assert_eq!(schema.resources.resolve("a:Bucket"), None);
    }
}
