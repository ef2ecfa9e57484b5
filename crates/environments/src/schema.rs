//! JSON Schema, applied to values of which some may be unknown or secret.

use std::collections::HashMap;

use boon::{CompileError, Compiler, ErrorKind, InstanceToken, SchemaIndex, SchemeUrlLoader, ValidationError};
use purlin_config::Data;
use purlin_core::path::Segment;
use purlin_core::{Diagnostic, Error, PropertyPath, Result, suggest};
use serde_json::Value as Json;

use crate::{Kind, Value};

const LOCATION: &str = "purlin:///schema";
const KEYWORDS: &str = "additionalItems additionalProperties allOf anyOf const contains contentEncoding \
    contentMediaType contentSchema default definitions dependencies dependentRequired dependentSchemas deprecated \
    description else enum examples exclusiveMaximum exclusiveMinimum format if items maxContains maxItems \
    maxLength maxProperties maximum minContains minItems minLength minProperties minimum multipleOf not oneOf \
    pattern patternProperties prefixItems properties propertyNames readOnly required then title type \
    unevaluatedItems unevaluatedProperties uniqueItems writeOnly";

/// Compiles each schema once.
#[derive(Default)]
pub struct Schemas(HashMap<String, Result<(boon::Schemas, SchemaIndex)>>);

impl Schemas {
    /// Reports only what is wrong whatever the unknowns turn out to be.
    pub fn check(&mut self, schema: &Value, value: &Value) -> Result<()> {
        if schema.contains_unknown() {
            return Ok(());
        }
        if schema.contains_secret() {
            return Err(Error::new("a schema cannot hold a secret, since errors quote it"));
        }
        let compiled = self.0.entry(schema.to_data(true).to_json()).or_insert_with(|| compile(schema));
        let (schemas, index) = compiled.as_ref().map_err(Error::clone)?;
        let (json, mut problems) = (to_json(value)?, Vec::new());
        if let Err(failure) = schemas.validate(&json, *index) {
            explain(&failure, value, &mut problems);
        }
        Error::gather(problems)
    }
}

fn to_json(value: &Value) -> Result<Json> {
    let data = value.to_data_with(&mut |part| part.is_unknown().then(|| Data::Text(String::new())));
    serde_json::from_str(&data.to_json()).map_err(|_| Error::new("a number is too large to be checked"))
}

fn compile(schema: &Value) -> Result<(boon::Schemas, SchemaIndex)> {
    let (mut compiler, mut schemas) = (Compiler::new(), boon::Schemas::new());
    // The default loader would follow `$ref` into this machine's files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    let added = compiler.add_resource(LOCATION, to_json(schema)?);
    let compiled = if let Err(error) = added { Err(error) } else { compiler.compile(LOCATION, &mut schemas) };
    let error = match compiled {
        Ok(index) => return Ok((schemas, index)),
        Err(CompileError::ValidationError { src, .. }) => {
            let mut problems = Vec::new();
            explain(&src, schema, &mut problems);
            Error::gather(problems).err().unwrap_or_else(|| Error::new(src.to_string()))
        }
        Err(CompileError::UnsupportedUrlScheme { .. } | CompileError::LoadUrlError { .. }) => {
            Error::new("a `$ref` or `$schema` points outside it")
                .hint("to share a contract, write `contract: PROJECT/NAME`")
        }
        Err(other) => Error::new(format!("{other:#}").replace(LOCATION, "")),
    };
    Err(error.context("the schema is not valid"))
}

fn explain(failure: &ValidationError<'_, '_>, whole: &Value, problems: &mut Vec<Error>) {
    if let ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf =
        failure.kind
    {
        for cause in failure.causes.iter() {
            explain(cause, whole, problems);
        }
        return;
    }
    let segments = failure.instance_location.tokens.iter().map(|token| match token {
        InstanceToken::Prop(key) => Segment::Key(key.to_string()),
        InstanceToken::Item(index) => Segment::Index(*index),
    });
    let path = PropertyPath(segments.collect());
    let value = whole.lookup(&path.0).unwrap_or_default();
    if !is_certain(failure, &value, whole) {
        return;
    }
    let inner = |key: &str| path.join(Segment::Key(key.to_owned()));
    let subject = if path.0.is_empty() { "the value".to_owned() } else { format!("`{path}`") };
    let messages = match &failure.kind {
        ErrorKind::Required { want } => {
            want.iter().map(|key| format!("`{}` is missing", inner(key))).collect()
        }
        ErrorKind::AdditionalProperties { got } if !value.secret => {
            got.iter().map(|key| format!("`{}` is not allowed", inner(key))).collect()
        }
        ErrorKind::FalseSchema => vec![format!("{subject} is not allowed")],
        ErrorKind::Type { want, .. } => {
            let types = Vec::from_iter(want.iter().map(|each| each.to_string())).join(" or ");
            vec![format!("{subject} must be of type {types}, and is {}", value.describe())]
        }
        kind if value.contains_secret() || !failure.causes.is_empty() => {
            let keyword = kind.keyword_path().map_or("not", |path| path.keyword);
            vec![format!("{subject} does not satisfy `{keyword}`")]
        }
        kind => vec![format!("{subject}: {kind}")],
    };
    problems.extend(messages.into_iter().map(Error::new));
}

fn is_certain(failure: &ValidationError<'_, '_>, value: &Value, whole: &Value) -> bool {
    let is_conditional = failure.schema_url.split('/').any(|part| matches!(part, "then" | "else"));
    match failure.kind {
        _ if is_conditional => !whole.contains_unknown(),
        ErrorKind::Type { .. } => !matches!(value.kind, Kind::Unknown { is_text: false }),
        ErrorKind::Required { .. }
        | ErrorKind::MinProperties { .. }
        | ErrorKind::DependentRequired { .. } => !value.may_have_more(),
        ErrorKind::AdditionalProperties { .. }
        | ErrorKind::FalseSchema
        | ErrorKind::MaxProperties { .. }
        | ErrorKind::MinItems { .. }
        | ErrorKind::MaxItems { .. } => true,
        _ => !value.contains_unknown(),
    }
}

/// JSON Schema ignores what it does not know, so a misspelt `required` would demand nothing.
pub fn strange_keywords(schema: &Value) -> Box<dyn Iterator<Item = Diagnostic> + '_> {
    let is_strange = |key: &&String| {
        !key.starts_with('$') && !key.starts_with("x-") && !KEYWORDS.split(' ').any(|known| known == *key)
    };
    let keys = schema.entries().into_iter().flat_map(|entries| entries.keys());
    let warnings = keys.filter(is_strange).map(|key| {
        let near = suggest::did_you_mean(key, KEYWORDS.split(' '));
        Diagnostic::warning(format!("`{key}` is no keyword of JSON Schema, and so demands nothing"))
            .hint(near.unwrap_or("values are described under `properties`".into()))
    });
    let inner = schema.get("properties").into_iter().flat_map(Value::children).chain(schema.get("items"));
    Box::new(warnings.chain(inner.flat_map(strange_keywords)))
}
