//! Resource options to and from the wire, where an empty string means that there is none.

use purlin_core::program::{Alias, AliasSpec, FormerParent, Options, PluginChoice};
use purlin_core::record::{Timeouts, parse_duration};
use purlin_core::{PropertyPath, ProviderRef, Result, Urn};
use purlin_proto::rpc::alias::spec::Parent;
use purlin_proto::rpc::register_resource_request::CustomTimeouts;
use purlin_proto::rpc::{self, alias};
use purlin_proto::wire::{self, Accepts};

pub fn from_wire(given: rpc::TransformResourceOptions) -> Result<Options> {
    // Programs that Pulumi runs may have paths such as `a.[0]`.
    let paths = |texts: &[String]| texts.iter().map(|text| PropertyPath::parse_leniently(text)).collect();
    let timeouts = given.custom_timeouts.unwrap_or_default();
    Ok(Options {
        depends_on: urns(&given.depends_on)?,
        provider: optional_provider(&given.provider)?,
        providers: given
            .providers
            .iter()
            .map(|(package, text)| Ok((package.clone(), ProviderRef::parse(text)?)))
            .collect::<Result<_>>()?,
        plugin: plugin_choice(given.version, given.plugin_download_url),
        env_var_mappings: Default::default(),
        aliases: given
            .aliases
            .into_iter()
            .filter_map(|alias| alias.alias)
            .map(alias_from_wire)
            .collect::<Result<_>>()?,
        import_id: filled(given.import),
        protect: given.protect,
        retain_on_delete: given.retain_on_delete,
        deleted_with: optional_urn(&given.deleted_with)?,
        delete_before_replace: given.delete_before_replace,
        ignore_changes: paths(&given.ignore_changes),
        replace_on_changes: paths(&given.replace_on_changes),
        replace_with: urns(&given.replace_with)?,
        replacement_trigger: given.replacement_trigger.map(wire::decode_value).transpose()?,
        hide_diffs: paths(&given.hide_diff),
        additional_secret_outputs: given.additional_secret_outputs,
        timeouts: Timeouts {
            create: parse_duration(&timeouts.create)?,
            update: parse_duration(&timeouts.update)?,
            delete: parse_duration(&timeouts.delete)?,
            read: parse_duration(&timeouts.read)?,
        },
    })
}

pub fn to_wire(options: &Options, accepts: Accepts) -> rpc::TransformResourceOptions {
    let duration = |seconds: f64| if seconds > 0.0 { format!("{seconds}s") } else { String::new() };
    let Timeouts { create, update, delete, read } = options.timeouts;
    let timeouts = CustomTimeouts {
        create: duration(create),
        update: duration(update),
        delete: duration(delete),
        read: duration(read),
    };
    rpc::TransformResourceOptions {
        depends_on: texts(&options.depends_on),
        protect: options.protect,
        ignore_changes: texts(&options.ignore_changes),
        replace_on_changes: texts(&options.replace_on_changes),
        version: text(&options.plugin.version),
        aliases: options
            .aliases
            .iter()
            .map(|alias| rpc::Alias { alias: Some(alias_to_wire(alias)) })
            .collect(),
        provider: text(&options.provider),
        custom_timeouts: (options.timeouts != Timeouts::default()).then_some(timeouts),
        plugin_download_url: text(&options.plugin.download_url),
        retain_on_delete: options.retain_on_delete,
        deleted_with: text(&options.deleted_with),
        delete_before_replace: options.delete_before_replace,
        additional_secret_outputs: options.additional_secret_outputs.clone(),
        providers: options
            .providers
            .iter()
            .map(|(package, provider)| (package.clone(), provider.to_string()))
            .collect(),
        import: text(&options.import_id),
        hide_diff: texts(&options.hide_diffs),
        replace_with: texts(&options.replace_with),
        replacement_trigger: options
            .replacement_trigger
            .as_ref()
            .map(|trigger| wire::encode_value(trigger, accepts)),
    }
}

fn alias_from_wire(given: alias::Alias) -> Result<Alias> {
    let spec = match given {
        alias::Alias::Urn(urn) => return Ok(Alias::Urn(Urn::parse(&urn)?)),
        alias::Alias::Spec(spec) => spec,
    };
    let parent = match spec.parent {
        Some(Parent::NoParent(true)) => FormerParent::None,
        Some(Parent::ParentUrn(urn)) => optional_urn(&urn)?.map_or(FormerParent::Same, FormerParent::Urn),
        _ => FormerParent::Same,
    };
    Ok(Alias::Spec(AliasSpec {
        name: filled(spec.name),
        type_name: filled(spec.r#type),
        stack: filled(spec.stack),
        project: filled(spec.project),
        parent,
    }))
}

fn alias_to_wire(given: &Alias) -> alias::Alias {
    match given {
        Alias::Urn(urn) => alias::Alias::Urn(urn.to_string()),
        Alias::Spec(spec) => alias::Alias::Spec(alias::Spec {
            name: text(&spec.name),
            r#type: text(&spec.type_name),
            stack: text(&spec.stack),
            project: text(&spec.project),
            parent: match &spec.parent {
                FormerParent::Same => None,
                FormerParent::None => Some(Parent::NoParent(true)),
                FormerParent::Urn(urn) => Some(Parent::ParentUrn(urn.to_string())),
            },
        }),
    }
}

pub fn plugin_choice(version: String, download_url: String) -> PluginChoice {
    PluginChoice { version: filled(version), download_url: filled(download_url) }
}

pub fn filled(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn optional_urn(text: &str) -> Result<Option<Urn>> {
    (!text.is_empty()).then(|| Urn::parse(text)).transpose()
}

pub fn optional_provider(text: &str) -> Result<Option<ProviderRef>> {
    (!text.is_empty()).then(|| ProviderRef::parse(text)).transpose()
}

pub fn urns(texts: &[String]) -> Result<Vec<Urn>> {
    texts.iter().filter(|text| !text.is_empty()).map(|text| Urn::parse(text)).collect()
}

pub fn text(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn texts(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}
