//! The options of resources and invokes: their names, their types, and what their values mean.

use std::sync::Arc;

use purlin_core::program::{Alias, AliasSpec, FormerParent, Options};
use purlin_core::record::{Timeouts, parse_duration};
use purlin_core::urn::package_of;
use purlin_core::value::Reference;
use purlin_core::{Error, Kind, Properties, PropertyPath, ProviderRef, Result, Urn, Value, err};

use crate::types::{ObjectType, Type};

pub const RESOURCE_OPTIONS: [&str; 20] = [
    "additionalSecretOutputs",
    "aliases",
    "customTimeouts",
    "deleteBeforeReplace",
    "deletedWith",
    "dependsOn",
    "envVarMappings",
    "hideDiffs",
    "ignoreChanges",
    "import",
    "parent",
    "pluginDownloadURL",
    "protect",
    "provider",
    "providers",
    "replaceOnChanges",
    "replaceWith",
    "replacementTrigger",
    "retainOnDelete",
    "version",
];

/// The options that list a resource's properties.
pub const NAMING_PROPERTIES: [&str; 4] =
    ["additionalSecretOutputs", "hideDiffs", "ignoreChanges", "replaceOnChanges"];

pub const INVOKE_OPTIONS: [&str; 5] = ["dependsOn", "parent", "pluginDownloadURL", "provider", "version"];

pub fn type_of(option: &str) -> Type {
    let text = || Type::String;
    match option {
        "additionalSecretOutputs" | "hideDiffs" | "ignoreChanges" | "replaceOnChanges" => Type::list(text()),
        "deleteBeforeReplace" | "protect" | "retainOnDelete" => Type::Bool,
        "deletedWith" | "parent" | "provider" => Type::any_resource(),
        "dependsOn" | "replaceWith" => Type::list(Type::any_resource()),
        "providers" => {
            Type::Union([Type::list(Type::any_resource()), Type::Map(Type::any_resource().into())].into())
        }
        "envVarMappings" => Type::Map(Arc::new(text())),
        "import" => text(),
        "customTimeouts" => {
            let operations = ["create", "update", "delete", "read"];
            ObjectType::of("`customTimeouts`", operations.map(|key| (key, text())))
        }
        "aliases" => {
            let parts = ["urn", "name", "type", "stack", "project", "parent", "noParent"];
            let fields = parts.map(|key| (key, if key == "noParent" { Type::Bool } else { text() }));
            Type::list(Type::Union([text(), ObjectType::of("an alias", fields)].into()))
        }
        _ => Type::Any,
    }
}

/// Checks a string that is written out inside an option, ahead of the run.
pub fn check_text(option: &str, text: &str) -> Result<()> {
    match option {
        "hideDiffs" | "ignoreChanges" | "replaceOnChanges" => PropertyPath::parse(text).map(drop),
        "customTimeouts" => parse_duration(text).map(drop),
        "aliases" => alias_urn(text).map(drop),
        _ => Ok(()),
    }
}

/// Sets one option from its value. A null leaves it unset.
pub fn apply(option: &str, value: Value, options: &mut Options, parent: &mut Option<Urn>) -> Result<()> {
    let urns = || map_items(&value, |item| Ok(resource(item)?.urn.clone()));
    let paths =
        || map_items(&value, |item| text(item).and_then(|path| PropertyPath::parse(&path).map(|_| path)));
    let flag = || value.as_bool().ok_or_else(|| type_error(&value, "true or false")).map(Some);
    match option {
        _ if value.is_null() => {}
        "additionalSecretOutputs" => options.additional_secret_outputs = map_items(&value, text)?,
        "aliases" => options.aliases = map_items(&value, alias)?,
        "customTimeouts" => {
            let seconds =
                |key| optional_text(fields(&value)?, key)?.map_or(Ok(0.0), |text| parse_duration(&text));
            options.timeouts = Timeouts {
                create: seconds("create")?,
                update: seconds("update")?,
                delete: seconds("delete")?,
                read: seconds("read")?,
            };
        }
        "deleteBeforeReplace" => options.delete_before_replace = flag()?,
        "deletedWith" => options.deleted_with = Some(resource(&value)?.urn.clone()),
        "dependsOn" => options.depends_on = urns()?,
        "envVarMappings" => {
            let mappings = fields(&value)?.iter().map(|(from, to)| Ok((from.clone(), text(to)?)));
            options.env_var_mappings = mappings.collect::<Result<_>>()?;
        }
        "hideDiffs" => options.hide_diffs = paths()?,
        "ignoreChanges" => options.ignore_changes = paths()?,
        "import" if value.secret => {
            return Err(Error::new("an id to import cannot be a secret value"));
        }
        "import" => options.import_id = Some(text(&value)?).filter(|id| !id.is_empty()),
        "parent" => *parent = Some(resource(&value)?.urn.clone()),
        "protect" => options.protect = flag()?,
        "provider" => options.provider = Some(provider(&value)?),
        "providers" => {
            let by_package = |item| {
                provider(item).map(|provider| (package_of(provider.urn.type_name()).to_owned(), provider))
            };
            options.providers = value.children().map(by_package).collect::<Result<_>>()?;
        }
        "replaceOnChanges" => options.replace_on_changes = paths()?,
        "replaceWith" => options.replace_with = urns()?,
        "replacementTrigger" => options.replacement_trigger = Some(value),
        "retainOnDelete" => options.retain_on_delete = flag()?,
        _ => return Err(Error::new("this option is not known")),
    }
    Ok(())
}

fn alias(value: &Value) -> Result<Alias> {
    let Some(parts) = value.as_object() else { return alias_urn(&text(value)?) };
    if let Some(urn) = optional_text(parts, "urn")? {
        return alias_urn(&urn);
    }
    let parent = match parts.get("parent").filter(|parent| !parent.is_null()) {
        _ if parts.get("noParent").and_then(Value::as_bool) == Some(true) => FormerParent::None,
        Some(Value { kind: Kind::Reference(parent), .. }) => FormerParent::Urn(parent.urn.clone()),
        Some(parent) => FormerParent::Urn(Urn::parse(&text(parent)?)?),
        None => FormerParent::Same,
    };
    Ok(Alias::Spec(AliasSpec {
        name: optional_text(parts, "name")?,
        type_name: optional_text(parts, "type")?,
        stack: optional_text(parts, "stack")?,
        project: optional_text(parts, "project")?,
        parent,
    }))
}

fn alias_urn(text: &str) -> Result<Alias> {
    Urn::parse(text).map(Alias::Urn).map_err(|_| {
        err!("the alias `{text}` is not a URN").hint(format!("for an old name, write `name: {text}`"))
    })
}

fn provider(value: &Value) -> Result<ProviderRef> {
    let Reference { urn, id, .. } = resource(value)?;
    if !urn.type_name().starts_with("pulumi:providers:") {
        let error = err!("`{}` is not a provider", urn.name());
        return Err(error.hint("a provider's type is pulumi:providers:PACKAGE"));
    }
    Ok(ProviderRef { urn: urn.clone(), id: id.clone().unwrap_or_default() })
}

pub fn resource(value: &Value) -> Result<&Reference> {
    let Kind::Reference(reference) = &value.kind else { return Err(type_error(value, "a resource")) };
    Ok(reference)
}

pub fn items(value: &Value) -> Result<&[Value]> {
    value.as_array().ok_or_else(|| type_error(value, "a list"))
}

pub fn map_items<T>(list: &Value, convert: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    items(list)?.iter().map(convert).collect()
}

pub fn fields(value: &Value) -> Result<&Properties> {
    value.as_object().ok_or_else(|| type_error(value, "an object"))
}

pub fn text(value: &Value) -> Result<String> {
    value.scalar_text().ok_or_else(|| type_error(value, "a string"))
}

fn optional_text(fields: &Properties, key: &str) -> Result<Option<String>> {
    fields.get(key).filter(|value| !value.is_null()).map(text).transpose()
}

pub fn type_error(value: &Value, wanted: &str) -> Error {
    let hint = value.is_unknown().then(|| "this must be known before any resource is changed".into());
    err!("expected {wanted}, but found {}", value.kind.describe()).maybe_hint(hint)
}
