//! Resource options to and from the wire, where an empty string means that there is none.

use std::collections::BTreeMap;

use bytes::Bytes;
use purlin_core::hook::{HookPoint, Hooks};
use purlin_core::program::{Alias, AliasSpec, FormerParent, Options, PluginChoice};
use purlin_core::record::{Timeouts, parse_duration};
use purlin_core::{Properties, ProviderRef, Result, Urn, Value};

use crate::rpc::alias::spec::Parent;
use crate::rpc::{self, CustomTimeouts, alias};
use crate::wire::{self, Accepts};

pub fn from_wire(given: rpc::TransformResourceOptions) -> Result<Options> {
    let timeouts = given.custom_timeouts.unwrap_or_default();
    let providers = given.providers.iter();
    let providers = providers.map(|(package, text)| Ok((package.clone(), ProviderRef::parse(text)?)));
    let aliases = given.aliases.into_iter().filter_map(|alias| alias.alias);
    Ok(Options {
        depends_on: urns(&given.depends_on)?,
        provider: optional_provider(&given.provider)?,
        providers: providers.collect::<Result<_>>()?,
        plugin: plugin_choice(given.version, given.plugin_download_url, given.plugin_checksums),
        hooks: given.hooks.map(hooks_from_wire).unwrap_or_default(),
        env_var_mappings: Default::default(),
        aliases: aliases.map(alias_from_wire).collect::<Result<_>>()?,
        import_id: filled(given.import),
        protect: given.protect,
        retain_on_delete: given.retain_on_delete,
        deleted_with: optional_urn(&given.deleted_with)?,
        delete_before_replace: given.delete_before_replace,
        ignore_changes: given.ignore_changes,
        replace_on_changes: given.replace_on_changes,
        replace_with: urns(&given.replace_with)?,
        replacement_trigger: given.replacement_trigger.map(wire::decode_value).transpose()?,
        hide_diffs: given.hide_diff,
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
    let checksums = options.plugin.checksums.iter().map(|(key, sum)| (key.clone(), sum.clone().into()));
    let providers = options.providers.iter().map(|(name, provider)| (name.clone(), provider.to_string()));
    let trigger = options.replacement_trigger.as_ref();
    rpc::TransformResourceOptions {
        depends_on: texts(&options.depends_on),
        protect: options.protect,
        ignore_changes: options.ignore_changes.clone(),
        replace_on_changes: options.replace_on_changes.clone(),
        version: text(&options.plugin.version),
        aliases: options.aliases.iter().map(alias_to_wire).collect(),
        provider: text(&options.provider),
        custom_timeouts: (options.timeouts != Timeouts::default()).then_some(timeouts),
        plugin_download_url: text(&options.plugin.download_url),
        plugin_checksums: checksums.collect(),
        hooks: (!options.hooks.is_empty()).then(|| hooks_to_wire(&options.hooks)),
        retain_on_delete: options.retain_on_delete,
        deleted_with: text(&options.deleted_with),
        delete_before_replace: options.delete_before_replace,
        additional_secret_outputs: options.additional_secret_outputs.clone(),
        providers: providers.collect(),
        import: text(&options.import_id),
        hide_diff: options.hide_diffs.clone(),
        replace_with: texts(&options.replace_with),
        replacement_trigger: trigger.map(|trigger| wire::encode_value(trigger, accepts)),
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

fn alias_to_wire(given: &Alias) -> rpc::Alias {
    let alias = match given {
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
    };
    rpc::Alias { alias: Some(alias) }
}

fn hooks_from_wire(mut given: rpc::ResourceHooksBinding) -> Hooks {
    let lists = hook_lists(&mut given).into_iter().filter(|(_, names)| !names.is_empty());
    lists.map(|(point, names)| (point, std::mem::take(names))).collect()
}

fn hooks_to_wire(hooks: &Hooks) -> rpc::ResourceHooksBinding {
    let mut binding = rpc::ResourceHooksBinding::default();
    for (point, names) in hook_lists(&mut binding) {
        *names = hooks.get(&point).cloned().unwrap_or_default();
    }
    binding
}

fn hook_lists(binding: &mut rpc::ResourceHooksBinding) -> [(HookPoint, &mut Vec<String>); 7] {
    [
        (HookPoint::BeforeCreate, &mut binding.before_create),
        (HookPoint::AfterCreate, &mut binding.after_create),
        (HookPoint::BeforeUpdate, &mut binding.before_update),
        (HookPoint::AfterUpdate, &mut binding.after_update),
        (HookPoint::BeforeDelete, &mut binding.before_delete),
        (HookPoint::AfterDelete, &mut binding.after_delete),
        (HookPoint::OnError, &mut binding.on_error),
    ]
}

pub fn plugin_choice(
    version: String,
    download_url: String,
    checksums: BTreeMap<String, Bytes>,
) -> PluginChoice {
    let checksums = checksums.into_iter().map(|(platform, sum)| (platform, sum.into())).collect();
    PluginChoice {
        version: filled(version),
        download_url: filled(download_url),
        checksums,
        ..PluginChoice::default()
    }
}

pub type Dependencies = BTreeMap<String, rpc::PropertyDependencies>;

/// Puts on each value the dependencies that were sent beside it. A value that has its own keeps to those.
pub fn attach_dependencies(values: &mut Properties, listed: Dependencies) -> Result<()> {
    for (key, listed) in listed {
        let Some(value) = values.get_mut(&key) else { continue };
        let known = value.all_dependencies();
        value.dependencies.extend(urns(&listed.urns)?.into_iter().filter(|urn| !known.contains(urn)));
    }
    Ok(())
}

pub fn dependencies_of(values: &Properties) -> Dependencies {
    let listed = |value: &Value| rpc::PropertyDependencies { urns: texts(&value.all_dependencies()) };
    values.iter().map(|(key, value)| (key.clone(), listed(value))).collect()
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
