//! An environment as it is written. The comments are what editors show.

use std::borrow::Cow;
use std::collections::BTreeMap;

use purlin_config::form::{Either, Text};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use super::builtins::BUILTINS;
use super::expression::{FUNCTION_PREFIX, OPEN};
use crate::secrets::SECRET;
use crate::sources::Source;

/// The values that leave an environment. `files` is left out, since `file` is a likely name for an ordinary one.
pub const EXPORTS: [&str; 2] = ["pulumiConfig", "environmentVariables"];

/// Settings and secrets that stacks and processes share. Any other key at this level may only hold anchors.
#[derive(JsonSchema)]
#[schemars(title = "A purlin environment")]
pub struct Environment {
    /// What it is for.
    pub description: Option<Text>,
    /// Environments as PROJECT/NAME, with @REVISION or @TAG if pinned. Each wins over those before it.
    pub imports: Option<Vec<Import>>,
    /// They win over the imports', and can refer to each other as ${a.b}.
    pub values: Option<Values>,
    /// What the values must meet: a JSON Schema, a list of paths, or another environment's name.
    pub contract: Option<Json>,
}

type Import = Either<Text, BTreeMap<String, Option<ImportOptions>>>;

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ImportOptions {
    /// If false, its values are reached only through ${imports["PROJECT/NAME"]}.
    pub merge: Option<bool>,
    /// What this environment needs of it, written like a `contract`.
    pub needs: Option<Json>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct Values {
    /// Settings for each stack that takes this environment.
    pub pulumi_config: Option<Expression>,
    /// Variables for programs, providers and `purlin env run`.
    pub environment_variables: Option<Expression>,
    /// Each is written to a temporary file, whose path is in the variable of that name.
    pub files: Option<Expression>,
    #[schemars(flatten)]
    pub others: BTreeMap<String, Expression>,
}

/// Any value, in which a key that starts with `fn::` must be a function that exists.
pub struct Expression;

impl JsonSchema for Expression {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let any = generator.subschema_for::<Self>().to_value();
        let plain = BUILTINS.iter().map(|(name, _)| *name).chain([SECRET, OPEN]);
        let mut functions = Map::from_iter(plain.map(|name| (name.to_owned(), any.clone())));
        // Any input may be computed, so only the names are offered.
        functions.extend(Source::all().map(|source| {
            let inputs =
                source.inputs().ok().and_then(|schema| schema.under("properties")).unwrap_or_default();
            let names = inputs.entries().into_iter().flat_map(BTreeMap::keys);
            let properties = Map::from_iter(names.map(|name| (name.clone(), any.clone())));
            (format!("{OPEN}::{source}"), json!({"properties": properties}))
        }));
        let names = Vec::from_iter(functions.keys());
        json_schema!({
            "propertyNames": {"if": {"pattern": format!("^{FUNCTION_PREFIX}")}, "then": {"enum": names}},
            "properties": functions,
            "additionalProperties": any,
            "items": any,
        })
    }
}
