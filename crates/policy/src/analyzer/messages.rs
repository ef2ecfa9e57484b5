//! To and from the messages of Pulumi's protocol for policy packs.

use purlin_core::json::{self, Secrets};
use purlin_core::policy::{Level, Subject};
use purlin_core::{Kind, Properties, Result, Urn, Value};
use purlin_planner::identity::is_private;
use purlin_proto::rpc::analyzer_resource_options::CustomTimeouts;
use purlin_proto::rpc::{self, EnforcementLevel};
use purlin_proto::wire::{self, Accepts};
use serde_json::{Map, Value as Json};

use crate::Description;
use crate::configuration::{Configuration, Configured, RuleConfig, RuleInfo};

/// The SDKs for policies know no references to resources.
const ACCEPTS: Accepts =
    Accepts { secrets: true, references: false, outputs: false, bytes: false, hashes_only: false };
const LEVELS: [(Level, EnforcementLevel); 4] = [
    (Level::Advisory, EnforcementLevel::Advisory),
    (Level::Mandatory, EnforcementLevel::Mandatory),
    (Level::Disabled, EnforcementLevel::Disabled),
    (Level::Remediate, EnforcementLevel::Remediate),
];

/// A level that purlin does not know is taken to be mandatory.
pub fn level(number: i32) -> Level {
    LEVELS.into_iter().find(|(_, level)| *level as i32 == number).map_or(Level::Mandatory, |(level, _)| level)
}

pub fn severity(number: i32) -> Option<String> {
    match rpc::PolicySeverity::try_from(number).ok()? {
        rpc::PolicySeverity::Unspecified => None,
        severity => severity.as_str_name().rsplit('_').next().map(str::to_lowercase),
    }
}

fn to_json(fields: Option<rpc::Struct>) -> Result<Map<String, Json>> {
    json::encode_properties(&wire::decode(fields)?, Secrets::Shown)
}

pub fn description(info: rpc::AnalyzerInfo, runtime: &str) -> Result<Description> {
    let rule = |info: rpc::PolicyInfo| {
        let schema = info.config_schema.unwrap_or_default();
        Ok(RuleInfo {
            name: info.name,
            description: info.description,
            enforcement_level: level(info.enforcement_level),
            properties: to_json(schema.properties)?,
            required: schema.required,
        })
    };
    // On the wire, a level that was left out looks like `advisory`. Pulumi takes it so too.
    let rule_config = |(name, config): (String, rpc::PolicyConfig)| {
        let settings = to_json(config.properties)?;
        Ok((name, RuleConfig { level: Some(level(config.enforcement_level)), settings }))
    };
    let initial_config = info.initial_config.into_iter().map(rule_config);
    Ok(Description {
        name: info.name,
        version: info.version,
        runtime: runtime.to_owned(),
        rules: info.policies.into_iter().map(rule).collect::<Result<_>>()?,
        initial_config: Configuration(initial_config.collect::<Result<_>>()?),
    })
}

pub fn config(rule: &Configured) -> Result<rpc::PolicyConfig> {
    let found = LEVELS.into_iter().find(|(level, _)| *level == rule.level);
    let number = found.map_or(EnforcementLevel::Mandatory, |(_, number)| number);
    let properties = wire::encode(&json::decode_properties(rule.settings.clone())?, ACCEPTS);
    Ok(rpc::PolicyConfig { enforcement_level: number.into(), properties: Some(properties) })
}

/// Without the bookkeeping of providers. A secret that could not be opened is as good as unknown.
fn shown(fields: &Properties) -> Properties {
    let mut shown = fields.clone();
    shown.retain(|key, _| !is_private(key));
    for value in shown.values_mut() {
        value.walk_mut(&mut |value| {
            if matches!(value.kind, Kind::Sealed(_) | Kind::Unknown) {
                *value = Value::unknown();
            }
        });
    }
    shown
}

/// What has only been through the pack and back stays exactly as it was.
pub fn remediated(fields: Option<rpc::Struct>, before: &Properties) -> Result<Properties> {
    let (mut mended, mut sent) =
        (wire::decode(fields)?, wire::decode(Some(wire::encode(&shown(before), ACCEPTS)))?);
    sent.values_mut().for_each(forget_hashes);
    for (key, value) in &mut mended {
        forget_hashes(value);
        if let Some(original) = before.get(key)
            && sent.get(key).is_some_and(|sent| sent.same_as(value))
        {
            *value = original.clone().secret_if(value.secret);
        }
    }
    mended.extend(before.clone().into_iter().filter(|(key, _)| is_private(key)));
    Ok(mended)
}

fn forget_hashes(value: &mut Value) {
    value.walk_mut(&mut |value| match &mut value.kind {
        Kind::Asset(asset) => asset.hash = None,
        Kind::Archive(archive) => archive.hash = None,
        _ => {}
    });
}

pub fn request(subject: &Subject) -> rpc::AnalyzeRequest {
    let (step, record) = (&subject.step, &subject.step.record);
    let former = step.old.iter().map(|old| &old.urn).filter(|urn| **urn != record.urn);
    let options = rpc::AnalyzerResourceOptions {
        protect: record.protect,
        ignore_changes: record.ignore_changes.clone(),
        delete_before_replace: subject.delete_before_replace == Some(true),
        delete_before_replace_defined: subject.delete_before_replace.is_some(),
        additional_secret_outputs: record.additional_secret_outputs.clone(),
        aliases: former.map(Urn::to_string).collect(),
        custom_timeouts: Some(CustomTimeouts {
            create: record.timeouts.create,
            update: record.timeouts.update,
            delete: record.timeouts.delete,
        }),
        parent: record.parent.as_ref().map(Urn::to_string).unwrap_or_default(),
    };
    rpc::AnalyzeRequest {
        r#type: record.type_token.to_string(),
        properties: Some(wire::encode(&shown(&record.inputs), ACCEPTS)),
        urn: record.urn.to_string(),
        name: record.urn.name().into(),
        options: Some(options),
        provider: subject.provider.as_ref().map(|provider| rpc::AnalyzerProviderResource {
            r#type: provider.type_token.to_string(),
            properties: Some(wire::encode(&shown(&provider.inputs), ACCEPTS)),
            urn: provider.urn.to_string(),
            name: provider.urn.name().into(),
        }),
    }
}

/// A stack's validation sees outputs. The inputs fill in for those that a preview lacks.
pub fn resource(subject: &Subject) -> rpc::AnalyzerResource {
    let (rpc::AnalyzeRequest { r#type, urn, name, options, provider, .. }, record) =
        (request(subject), &subject.step.record);
    let mut fields =
        if subject.is_predicted && record.custom { shown(&record.inputs) } else { Properties::new() };
    fields.extend(shown(&record.outputs));
    let texts = |urns: &Vec<Urn>| Vec::from_iter(urns.iter().map(Urn::to_string));
    let sources = record.property_dependencies.iter();
    let sources =
        sources.map(|(key, urns)| (key.clone(), rpc::AnalyzerPropertyDependencies { urns: texts(urns) }));
    rpc::AnalyzerResource {
        r#type,
        properties: Some(wire::encode(&fields, ACCEPTS)),
        urn,
        name,
        options,
        provider,
        parent: record.parent.as_ref().map(Urn::to_string).unwrap_or_default(),
        dependencies: texts(&record.dependencies),
        property_dependencies: sources.collect(),
    }
}
