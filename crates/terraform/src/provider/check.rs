//! Completes a resource's inputs, and has the provider validate them.

use purlin_core::path::Segment;
use purlin_core::provider::Check;
use purlin_core::{Error, Kind, Properties, PropertyPath, Record, Result, Urn, Value, json, lock};
use purlin_proto::terraform::{Diagnostic, DiagnosticsReply, ValidateRequest};

use super::{Adapter, CAPABILITIES, autoname};
use crate::cty::Cty;
use crate::package::Definition;
use crate::plugin::Call;
use crate::values::{self, unset_field};

/// The input that lists those which purlin filled in, as Pulumi's own providers keep it.
pub const FILLED_IN: &str = "__defaults";

/// How the two SDKs word a clash between attributes. Their schemas do not list such pairs.
const CLASHES: [&str; 3] = ["conflicts with", "cannot be specified when", "only one of"];

impl Adapter {
    pub(super) async fn check_inputs(&self, check: Check<'_>) -> Result<Properties> {
        let definition = self.resource(check.urn)?;
        let mut given = check.inputs.clone();
        given.remove(FILLED_IN);
        values::mark_sensitive(&definition.r#type, &mut given);
        self.events.learn_secrets(given.values());

        let mut filled = defaults(&definition, &given)?;
        let mut optional_names = Vec::new();
        for rule in &definition.autonames {
            let Some(field) = unset_field(&definition.r#type, &rule.attribute, &given) else { continue };
            let name = autoname::choose(&definition, rule, field, check)?;
            optional_names.extend((name.is_some() && !field.required).then_some(field));
            filled.extend(name.map(|name| (field.name.clone(), name)));
        }

        let mut verdict = self.validate_inputs(check.urn, &definition, &merge(&given, &filled)).await?;
        let clashes = |diagnostic: &Diagnostic, attribute: &str| {
            is_clash(diagnostic)
                && [&diagnostic.summary, &diagnostic.detail].iter().any(|text| text.contains(attribute))
        };
        optional_names.retain(|field| verdict.iter().any(|diagnostic| clashes(diagnostic, &field.attribute)));
        if !optional_names.is_empty() {
            for field in optional_names.iter() {
                filled.remove(&field.name);
            }
            verdict = self.validate_inputs(check.urn, &definition, &merge(&given, &filled)).await?;
        }
        self.plugin().await?.judge(&verdict, Some(&definition.r#type), Some(check.urn)).map_err(|error| {
            error.each(|diagnostic| {
                if let Some(key) = diagnostic.property.as_ref().filter(|key| filled.contains_key(key)) {
                    diagnostic.hint =
                        Some(format!("`{key}` was filled in for this resource; set it yourself"));
                }
            })
        })?;

        let mut inputs = merge(&given, &filled);
        self.set_aside_write_only(check.urn, &definition, &mut inputs);
        Ok(inputs)
    }

    async fn validate_inputs(
        &self,
        urn: &Urn,
        definition: &Definition,
        inputs: &Properties,
    ) -> Result<Vec<Diagnostic>> {
        let config = self.config(urn.type_name(), definition, inputs)?;
        Error::gather(values::missing_required(&definition.r#type, &config, &PropertyPath::default()))?;
        self.validate(Call::ValidateResource, definition, &config).await
    }

    pub(super) async fn validate(
        &self,
        call: Call,
        definition: &Definition,
        config: &Cty,
    ) -> Result<Vec<Diagnostic>> {
        let type_name = definition.type_name.clone();
        let request = ValidateRequest { type_name, config: config.to_wire(), capabilities: CAPABILITIES };
        let (DiagnosticsReply { diagnostics }, keep) = self.consult(call, request).await?;
        keep();
        Ok(diagnostics)
    }

    pub(super) fn set_aside_write_only(&self, urn: &Urn, definition: &Definition, inputs: &mut Properties) {
        let mut taken = Vec::new();
        let fields = definition.r#type.fields();
        values::visit_inputs(fields, inputs, &PropertyPath::default(), &mut |field, path, value| {
            if field.write_only {
                taken.push((path.clone(), std::mem::take(value)));
            }
        });
        for (path, _) in &taken {
            if let Some((object, key)) = holder(inputs, &path.0) {
                object.remove(key);
            }
        }
        lock(&self.write_only).insert(urn.clone(), taken);
    }

    pub(super) fn with_write_only(&self, record: &Record) -> Properties {
        let mut inputs = record.inputs.clone();
        for (path, value) in lock(&self.write_only).get(&record.urn).into_iter().flatten() {
            if let Some((object, key)) = holder(&mut inputs, &path.0) {
                object.insert(key.clone(), value.clone());
            }
        }
        inputs
    }
}

pub fn is_clash(diagnostic: &Diagnostic) -> bool {
    CLASHES.iter().any(|words| diagnostic.summary.contains(words) || diagnostic.detail.contains(words))
}

/// What an SDK would send, so that YAML and Python make the same object.
pub fn defaults(definition: &Definition, given: &Properties) -> Result<Properties> {
    let defaults = definition.entry.defaults.iter();
    let unset =
        defaults.filter_map(|(name, value)| Some((unset_field(&definition.r#type, name, given)?, value)));
    unset.map(|(field, value)| Ok((field.name.clone(), json::decode(value.clone())?))).collect()
}

fn merge(given: &Properties, filled: &Properties) -> Properties {
    let mut inputs = given.clone();
    inputs.extend(filled.clone());
    let keys: Vec<Value> = filled.keys().map(|key| key.as_str().into()).collect();
    inputs.extend((!keys.is_empty()).then(|| (FILLED_IN.to_owned(), keys.into())));
    inputs
}

/// The object in which a path ends, and its last key.
fn holder<'a, 'p>(
    inputs: &'a mut Properties,
    path: &'p [Segment],
) -> Option<(&'a mut Properties, &'p String)> {
    let (Segment::Key(key), mut rest) = path.split_first()? else { return None };
    if rest.is_empty() {
        return Some((inputs, key));
    }
    let mut value = inputs.get_mut(key)?;
    loop {
        match (&mut value.kind, rest) {
            (Kind::Array(items), [Segment::Index(index), after @ ..]) => {
                (value, rest) = (items.get_mut(*index)?, after)
            }
            (Kind::Object(inner), _) => return holder(inner, rest),
            _ => return None,
        }
    }
}
