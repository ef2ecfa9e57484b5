//! The code that declares imported resources as they are. Secrets become references to configuration.

use std::collections::{BTreeSet, HashMap};

use purlin_config::Data;
use purlin_core::schema::{Schema, TypeSpec, short_token};
use purlin_core::{Kind, Properties, Record, Snapshot, Value, json};
use purlin_engine::Import;

use super::specs::{ImportFile, Schemas, Spec};

const PYTHON_KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from global \
    if import in is lambda nonlocal not or pass raise return try while with yield";

struct Imported<'a> {
    spec: &'a Spec,
    record: &'a Record,
    schema: Option<&'a Schema>,
}

/// `None` for a language that has no generator.
pub fn generate(
    runtime: &str,
    file: &ImportFile,
    imports: &[Import],
    snapshot: &Snapshot,
    schemas: &Schemas,
) -> Option<String> {
    let specs: HashMap<_, _> = imports.iter().map(|import| &import.urn).zip(&file.resources).collect();
    let imported = snapshot.records.iter().filter(|record| !record.condemned).filter_map(|record| {
        let spec = *specs.get(&record.urn)?;
        Some(Imported { spec, record, schema: schemas.get(spec.package()).map(AsRef::as_ref) })
    });
    let resources = Vec::from_iter(imported);
    match runtime {
        "yaml" => Some(yaml(&resources)),
        "python" => Some(python(&resources)),
        _ => None,
    }
}

impl Imported<'_> {
    /// The inputs that a program may give, and was asked to.
    fn inputs(&self) -> Properties {
        let spec =
            self.schema.and_then(|schema| schema.resources.get(self.record.type_token.as_str()).ok()?);
        let mut inputs = self.record.inputs.clone();
        inputs.retain(|key, value| {
            let is_wanted = self.spec.properties.is_empty() || self.spec.properties.contains(key);
            is_wanted
                && !key.starts_with("__")
                && !value.is_null()
                && spec.as_ref().is_none_or(|spec| spec.input_properties.contains_key(key))
        });
        inputs
    }

    fn secret_name(&self, key: &str) -> String {
        identifier(&format!("{}_{key}", self.spec.name))
    }
}

fn visible(fields: &Properties) -> impl Iterator<Item = (&String, &Value)> {
    fields.iter().filter(|(key, _)| *key != "__defaults")
}

fn yaml(resources: &[Imported<'_>]) -> String {
    let mut secrets: Vec<String> = Vec::new();
    let mut declarations = Vec::new();
    for resource in resources {
        let (spec, record) = (resource.spec, resource.record);
        let mut property = |(key, value): (String, Value)| {
            let secret = value.contains_secret().then(|| resource.secret_name(&key));
            secrets.extend(secret.clone());
            (key, secret.map_or_else(|| yaml_value(&value), |name| Data::Text(format!("${{{name}}}"))))
        };
        let properties = Data::Map(resource.inputs().into_iter().map(&mut property).collect());
        let reference = |name: &Option<String>| name.as_ref().map(|name| Data::Text(format!("${{{name}}}")));
        let options = [
            ("parent", reference(&spec.parent)),
            ("provider", reference(&spec.provider)),
            ("version", spec.version.clone().map(Data::Text)),
            ("protect", record.protect.then_some(Data::Bool(true))),
        ];
        let options: Vec<_> = options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let mut fields = vec![("type", Data::Text(short_token(record.type_token.as_str())))];
        fields.extend(spec.logical_name.clone().map(|name| ("name", Data::Text(name))));
        fields.push(("properties", properties));
        if !options.is_empty() {
            fields.push(("options", Data::map(options)));
        }
        declarations.push((spec.name.as_str(), Data::map(fields)));
    }
    let mut sections = Vec::new();
    if !secrets.is_empty() {
        let secret = Data::map([("type", Data::Text("string".into())), ("secret", Data::Bool(true))]);
        sections.push(("config", Data::map(secrets.into_iter().map(|name| (name, secret.clone())))));
    }
    sections.push(("resources", Data::map(declarations)));
    Data::map(sections).to_yaml(0)
}

fn yaml_value(value: &Value) -> Data {
    match &value.kind {
        Kind::Bool(flag) => Data::Bool(*flag),
        Kind::Number(number) if number.is_finite() => Data::Number(json::encode_number(*number).to_string()),
        Kind::String(text) => Data::Text(text.replace('$', "$$")),
        Kind::Array(items) => Data::List(items.iter().map(yaml_value).collect()),
        Kind::Object(fields) => {
            Data::Map(visible(fields).map(|(key, item)| (key.replace('$', "$$"), yaml_value(item))).collect())
        }
        _ => Data::Null,
    }
}

fn python(resources: &[Imported<'_>]) -> String {
    let mut modules = BTreeSet::from(["import pulumi".to_owned()]);
    let statements: Vec<_> =
        resources.iter().map(|resource| python_statement(resource, &mut modules)).collect();
    format!("{}\n\n{}\n", Vec::from_iter(modules).join("\n"), statements.join("\n"))
}

fn python_statement(resource: &Imported<'_>, modules: &mut BTreeSet<String>) -> String {
    let (spec, record) = (resource.spec, resource.record);
    let (token, name) = (record.type_token.as_str(), quote(record.urn.name()));
    // The built-in package has no SDK, so its resources are declared by their tokens.
    let schema = resource.schema.filter(|_| spec.package() != "purlin");
    let types = schema.and_then(|schema| schema.resources.get(token).ok()?);
    let inputs = resource.inputs();
    let type_of = |key: &String| types.as_ref().and_then(|types| types.input_properties.get(key));
    let values = inputs.iter().map(|(key, value)| match value.contains_secret() {
        true => (key, format!("pulumi.Config().require_secret({})", quote(&resource.secret_name(key)))),
        false => (key, python_value(value, schema, type_of(key))),
    });
    let (callee, mut arguments) = if !record.custom {
        ("pulumi.ComponentResource".to_owned(), vec![quote(token), name])
    } else if schema.is_some() {
        let package = identifier(spec.package());
        modules.insert(format!("import pulumi_{package} as {package}"));
        let path = short_token(token).split([':', '/']).skip(1).map(identifier).collect::<Vec<_>>().join(".");
        let keywords = values.map(|(key, value)| format!("{}={value}", snake_case(key)));
        (format!("{package}.{path}"), [name].into_iter().chain(keywords).collect())
    } else {
        let fields: Vec<_> = values.map(|(key, value)| format!("{}: {value}", quote(key))).collect();
        ("pulumi.CustomResource".to_owned(), vec![quote(token), name, format!("{{{}}}", fields.join(", "))])
    };
    let reference =
        |option: &str, name: &Option<String>| Some(format!("{option}={}", identifier(name.as_ref()?)));
    let mut options = Vec::from_iter(reference("parent", &spec.parent));
    options.extend(reference("provider", &spec.provider));
    options.extend(record.protect.then(|| "protect=True".to_owned()));
    if !options.is_empty() {
        arguments.push(format!("opts=pulumi.ResourceOptions({})", options.join(", ")));
    }
    let lines: String = arguments.iter().map(|argument| format!("    {argument},\n")).collect();
    format!("{} = {callee}(\n{lines})", identifier(&spec.name))
}

/// The SDKs want the fields of object types in snake case, and the keys of maps as they are.
fn python_value(value: &Value, schema: Option<&Schema>, expected: Option<&TypeSpec>) -> String {
    let referent = schema.zip(expected).and_then(|(schema, expected)| schema.referent(expected));
    let expected = referent.as_deref().or(expected);
    match &value.kind {
        Kind::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Kind::Number(number) if number.is_finite() => json::encode_number(*number).to_string(),
        Kind::String(text) => quote(text),
        Kind::Array(items) => {
            let item_type = expected.and_then(|list| list.items.as_deref());
            let items = items.iter().map(|item| python_value(item, schema, item_type));
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        Kind::Object(fields) => {
            let field = |(key, item): (&String, &Value)| {
                let (name, item_type) = match expected.and_then(|object| object.properties.as_ref()?.get(key))
                {
                    Some(typed) => (snake_case(key), Some(typed)),
                    None => (key.clone(), expected.and_then(|map| map.additional_properties.as_deref())),
                };
                format!("{}: {}", quote(&name), python_value(item, schema, item_type))
            };
            format!("{{{}}}", visible(fields).map(field).collect::<Vec<_>>().join(", "))
        }
        _ => "None".into(),
    }
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn identifier(name: &str) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if PYTHON_KEYWORDS.split_whitespace().any(|keyword| keyword == name) { name + "_" } else { name }
}

/// `sha256Hash` is `sha256_hash`, and `podIPs` is `pod_ips`.
fn snake_case(name: &str) -> String {
    let chars: Vec<_> = name.chars().collect();
    let mut snake = String::new();
    for (index, c) in chars.iter().enumerate() {
        let after_word = index > 0 && (chars[index - 1].is_lowercase() || chars[index - 1].is_ascii_digit());
        let starts_word = index > 0
            && chars[index + 1..].first().is_some_and(|next| next.is_lowercase())
            && chars[index + 1..] != ['s'];
        if c.is_uppercase() && (after_word || starts_word) {
            snake.push('_');
        }
        snake.extend(c.to_lowercase());
    }
    identifier(&snake)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_spelt_as_the_python_sdks_spell_them() {
        let names = ["bucket", "sha256Hash", "podIPs", "kmsARNValue", "lambda"].map(snake_case);
        assert_eq!(names, ["bucket", "sha256_hash", "pod_ips", "kms_arn_value", "lambda_"]);
    }
}
