//! Each rule's level and settings: its own defaults, then the pack's, then the user's.

use std::collections::BTreeMap;
use std::path::Path;

use purlin_config::gather_all;
use purlin_config::yaml::{Document, Node};
use purlin_core::policy::Level;
use purlin_core::{Context, Diagnostic, Error, Result, err, suggest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::literal;

/// In place of a rule's name.
const ALL: &str = "all";
pub(crate) const LEVEL: &str = "enforcementLevel";

/// By rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Configuration(pub BTreeMap<String, RuleConfig>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleConfig {
    #[serde(rename = "enforcementLevel", default, skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    #[serde(flatten)]
    pub settings: Map<String, Json>,
}

/// What a pack says of one of its rules.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleInfo {
    pub name: String,
    pub description: String,
    pub enforcement_level: Level,
    /// The JSON Schema of each setting.
    pub properties: Map<String, Json>,
    pub required: Vec<String>,
}

#[derive(Clone)]
pub struct Configured {
    pub level: Level,
    pub settings: Map<String, Json>,
}

pub(crate) fn read_level(document: &Document, node: &Node) -> Result<Level> {
    let text = document.text(node, "an enforcement level")?;
    Level::ALL.into_iter().find(|level| level.name() == text).ok_or_else(|| {
        let near = suggest::near_or_all(text, Level::ALL.map(Level::name));
        document.error(&node.range, format!("`{text}` is not an enforcement level")).maybe_hint(near)
    })
}

impl Configuration {
    /// JSON, as Pulumi has it, or YAML.
    pub fn load(path: &Path) -> Result<Self> {
        let document = Document::load(path)?;
        Self::read(&document, &document.root)
    }

    pub fn read(document: &Document, node: &Node) -> Result<Self> {
        let mut options = BTreeMap::new();
        for entry in document.entries(node, "a policy pack's configuration")? {
            let config = if entry.value.text().is_some() {
                RuleConfig { level: Some(read_level(document, &entry.value)?), settings: Map::new() }
            } else {
                let entries = document.entries(&entry.value, "a rule's configuration")?;
                let settings = entries.iter().filter(|entry| entry.key != LEVEL);
                let settings = settings.map(|entry| (entry.key.clone(), literal::json(&entry.value)));
                let level = entry.value.get(LEVEL).map(|node| read_level(document, node)).transpose()?;
                RuleConfig { level, settings: settings.collect() }
            };
            options.insert(entry.key.clone(), config);
        }
        Ok(Self(options))
    }

    /// A misspelt name would leave a rule weaker than it was meant to be.
    pub fn strays(&self, pack: &str, rules: &[RuleInfo]) -> Vec<Diagnostic> {
        let names = || rules.iter().map(|rule| rule.name.as_str());
        let strays = self.0.keys().filter(|key| *key != ALL && !names().any(|name| name == *key));
        let warn = |key: &String| {
            let message =
                format!("the configuration names `{key}`, but the policy pack {pack} has no such rule");
            Diagnostic { hint: suggest::did_you_mean(key, names()), ..Diagnostic::warning(message) }
        };
        strays.map(warn).collect()
    }
}

impl RuleInfo {
    /// Each layer wins over those before it.
    pub fn configure(&self, layers: &[&Configuration]) -> Result<Configured> {
        let schemas = self.properties.iter();
        let defaults =
            schemas.filter_map(|(key, schema)| Some((key.clone(), schema.get("default")?.clone())));
        let mut rule = Configured { level: self.enforcement_level, settings: defaults.collect() };
        for Configuration(options) in layers {
            let (general, particular) = (options.get(ALL), options.get(&self.name));
            let level = [particular, general].into_iter().flatten().find_map(|config| config.level);
            rule.level = level.unwrap_or(rule.level);
            rule.settings.extend(particular.into_iter().flat_map(|config| config.settings.clone()));
        }
        if rule.level != Level::Disabled && !(self.properties.is_empty() && self.required.is_empty()) {
            self.validate(&rule.settings)
                .with_context(|| format!("the configuration of the rule `{}`", self.name))?;
        }
        Ok(rule)
    }

    fn validate(&self, settings: &Map<String, Json>) -> Result<()> {
        const LOCATION: &str = "urn:rule";
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        // The default loader would follow `$ref` into this machine's files.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        compiler.set_default_draft(boon::Draft::V7);
        let unusable = |error: boon::CompileError| err!("its schema is not valid: {error:#}");
        let schema = json!({"type": "object", "properties": self.properties, "required": self.required});
        compiler.add_resource(LOCATION, schema).map_err(unusable)?;
        let (index, instance) =
            (compiler.compile(LOCATION, &mut schemas).map_err(unusable)?, Json::Object(settings.clone()));
        let Err(error) = schemas.validate(&instance, index) else { return Ok(()) };
        let messages = error.causes.iter().map(ToString::to_string);
        Error::gather(messages.map(|message| Error::new(message.trim_start_matches("at '': "))))
    }
}

/// In the order of the rules. Every mistake is reported.
pub fn configure_all(rules: &[RuleInfo], layers: &[&Configuration]) -> Result<Vec<Configured>> {
    gather_all(rules.iter().map(|rule| rule.configure(layers)))
}
