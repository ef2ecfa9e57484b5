//! A pack of rules in CEL as it is written. The comments are what editors show.

use std::collections::BTreeMap;

use purlin_config::form::{self, OneOrMany, Text};
use purlin_core::policy::Level;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value as Json;

use super::{RUNTIME, SEVERITIES};

/// A policy pack of rules in CEL.
#[derive(JsonSchema)]
#[schemars(title = "PulumiPolicy.yaml with rules in CEL", deny_unknown_fields, rename_all = "camelCase")]
pub struct Pack {
    #[schemars(extend("const" = RUNTIME))]
    pub runtime: String,
    pub name: Text,
    /// Under which it is published.
    pub version: Option<Text>,
    pub description: Option<Text>,
    pub author: Option<Text>,
    pub website: Option<Text>,
    pub license: Option<Text>,
    /// For the rules that have none of their own. Default: mandatory.
    #[schemars(schema_with = "level", default)]
    pub enforcement_level: (),
    #[schemars(length(min = 1))]
    pub rules: Vec<Rule>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    /// By which configurations and exemptions name it.
    pub name: Text,
    /// Shown for a violation if there is no `message`.
    pub description: Option<Text>,
    /// The types that it is about, in short or in full. `*` stands for any text. Without one, it is about the stack.
    pub r#type: Option<OneOrMany<String>>,
    /// CEL that says whether the rule applies.
    pub when: Option<Text>,
    /// CEL that must hold.
    pub condition: Option<Text>,
    /// In place of `type` and `condition`. The first whose type fits is taken.
    pub cases: Option<Vec<Case>>,
    /// Shown for a violation. ${EXPRESSION} stands for its value.
    pub message: Option<Text>,
    /// A mandatory rule stops the update, and an advisory one warns.
    #[schemars(schema_with = "level", default)]
    pub enforcement_level: (),
    #[schemars(schema_with = "severity", default)]
    pub severity: (),
    /// The settings that the rule reads as `config`.
    pub config_schema: Option<ConfigSchema>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Case {
    /// The types that it is about.
    pub r#type: OneOrMany<String>,
    /// CEL that must hold.
    pub condition: Text,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ConfigSchema {
    /// The JSON Schema of each setting, with its `default`.
    pub properties: Option<BTreeMap<String, Json>>,
    /// The settings that must be given.
    pub required: Option<OneOrMany<String>>,
}

fn level(_: &mut SchemaGenerator) -> Schema {
    form::choice(Level::ALL.map(Level::name))
}

fn severity(_: &mut SchemaGenerator) -> Schema {
    form::choice(SEVERITIES)
}
