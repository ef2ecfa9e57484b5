//! The provider's own config.

use purlin_core::provider::{ChangedPath, Diff};
use purlin_core::{Diagnostic, Error, Properties, PropertyPath, Record, Result, Urn, Value, err, json};
use purlin_planner::credentials::{anonymous, is_credential};
use purlin_proto::terraform::{
    ConfigureRequest, DiagnosticsReply, ValidateProviderReply, ValidateProviderRequest,
};
use sha2::{Digest, Sha256};

use super::{Adapter, CAPABILITIES, check};
use crate::cty::Cty;
use crate::memo::Question;
use crate::names;
use crate::package::Package;
use crate::plugin::Call;
use crate::shape::Type;
use crate::values::{self, Inward, key_of, unset_field};

/// Pulumi keeps these in a provider's config.
const PLUGIN_CHOICE: [&str; 2] = ["version", "pluginDownloadURL"];
/// Providers refuse features to a Terraform that is too old. This one brought write-only attributes.
const TERRAFORM_VERSION: &str = "1.11.0";

/// Of the settings that may bear on a plan. Credentials are left out, since they may be new in every run.
pub(super) fn digest(config: &Properties) -> String {
    let mut settings = config.clone();
    settings.retain(|key, _| !PLUGIN_CHOICE.contains(&key.as_str()) && !is_credential(key));
    for value in settings.values_mut() {
        value.secret = false;
    }
    let encoded = json::encode_properties(&anonymous(&settings), json::Secrets::Shown).unwrap_or_default();
    hex::encode(&Sha256::digest(serde_json::Value::from(encoded).to_string())[..8])
}

impl Adapter {
    /// A region from a variable is stored, so that a later run elsewhere still finds the objects.
    pub(super) fn complete_config(&self, given: &Properties) -> Result<Properties> {
        let (r#type, mut config) = (&self.package.config.r#type, given.clone());
        for (attribute, variables) in &self.package.table.habits.config_variables {
            let unset = unset_field(r#type, attribute, given);
            let value = variables.iter().find_map(|name| self.starter.variable(name));
            config.extend(unset.zip(value).map(|(field, value)| (field.name.clone(), value.into())));
        }
        values::mark_sensitive(r#type, &mut config);
        self.events.learn_secrets(config.values());
        self.provider_config(&self.decode_config(&config)?)?;
        Ok(config)
    }

    /// A config value that is absent on one side may have come from a file, so it proves no move.
    pub(super) fn compare_config(&self, old: &Properties, new: &Properties) -> Diff {
        let r#type = &self.package.config.r#type;
        let replacing = self.package.table.habits.replacing_config.keys().filter_map(|attribute| {
            let field = r#type.field(attribute)?;
            let [old, new] =
                [old, new].map(|side| key_of(r#type.fields(), field, side).map(|key| &side[key]));
            let moves = !old?.same_as(new?) && !new?.is_unknown();
            moves.then(|| ChangedPath { path: PropertyPath::key(&field.name), forces_replacement: true })
        });
        Diff { paths: replacing.collect(), ..Diff::default() }
    }

    /// If the provider's types have a `region` attribute, a type without one is global, and a resource that sets it stays put.
    pub(super) fn follows_config(&self, wanted: &Record) -> Result<bool> {
        let r#type = &self.resource(&wanted.urn)?.r#type;
        for (attribute, witness) in &self.package.table.habits.replacing_config {
            let follows = match r#type.field(attribute).filter(|field| field.is_settable()) {
                Some(field) => key_of(r#type.fields(), field, &wanted.inputs).is_none(),
                None => !self.package.attributes_of(witness)?.contains(attribute),
            };
            if follows {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) async fn send_config(&self, urn: &Urn, config: &Properties) -> Result<()> {
        let decoded = self.decode_config(config)?;
        _ = self.settings.set(digest(config));
        let (config, about) = (self.provider_config(&decoded)?.to_wire(), Some(&self.package.config.r#type));
        _ = self.configured_with.set(decoded);
        let executable = self.package.installed.executable.as_os_str().as_encoded_bytes();
        let sent = config.as_ref().map(prost::Message::encode_to_vec).unwrap_or_default();
        _ = self.scope.set(Question::scope(&[executable, urn.as_str().as_bytes(), &sent]));
        let plugin = self.plugin().await?;
        let request = ValidateProviderRequest { config: config.clone() };
        let reply: ValidateProviderReply = plugin.call(Call::ValidateProvider, request).await?;
        let explain = |error: Error| error.context(format!("cannot configure {}", self.package.label));
        plugin.judge(&reply.diagnostics, about, Some(urn)).map_err(explain)?;
        let terraform_version = TERRAFORM_VERSION.into();
        let request = ConfigureRequest { terraform_version, config, capabilities: CAPABILITIES };
        let reply: DiagnosticsReply = plugin.call(Call::Configure, request).await?;
        plugin.judge(&reply.diagnostics, about, Some(urn)).map_err(explain)
    }

    fn decode_config(&self, config: &Properties) -> Result<Properties> {
        let (definition, mut config) = (&self.package.config, config.clone());
        config.retain(|key, _| !PLUGIN_CHOICE.contains(&key.as_str()));
        config.extend(check::defaults(definition, &config)?);
        // Stack config and the SDKs' providers give every list and object as JSON text.
        for (key, value) in &mut config {
            let is_structured = |r#type: &Type| !matches!(r#type, Type::Bool | Type::Number | Type::String);
            if let Some(text) = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']))
                && names::find(definition.r#type.fields(), key)
                    .is_some_and(|field| is_structured(&field.r#type))
            {
                let parsed = serde_json::from_str(text)
                    .map_err(|_| err!("the setting `{key}` is not valid JSON").property(key))?;
                *value = json::decode(parsed)?.secret_if(value.secret);
            }
        }
        values::mark_sensitive(&definition.r#type, &mut config);
        self.events.learn_secrets(config.values());
        Ok(config)
    }

    fn provider_config(&self, config: &Properties) -> Result<Cty> {
        let mut no_assets = |_: &Value, _| Err(Error::new("a provider's setting cannot be an asset"));
        Inward::new("the provider's configuration", &self.package.label, &mut no_assets)
            .convert(&self.package.config.r#type, config)
    }

    /// For a package with a table, a program names the version of its SDK, and otherwise that of the provider.
    pub fn warn_of_other_version(&self, version: &str) {
        let Package { name, table, installed, label, .. } = &*self.package;
        let version = version.trim_start_matches('v');
        let is_installed = installed.version.as_ref().is_some_and(|found| found.to_string() == version);
        let (message, hint) = if table.exists() && version.split('.').next() != table.sdk.split('.').next() {
            let hint = "some outputs may have another name or shape; use that major version";
            (format!("purlin has the names of {}", table.sdk), hint)
        } else if !table.exists() && !is_installed {
            let hint = "Purlin.yaml can pin the provider's version";
            (format!("it runs on {label}, under names made by rule"), hint)
        } else {
            return;
        };
        let message = format!("the program asks for version {version} of `{name}`, and {message}");
        self.events.say(Diagnostic::warning(message).hint(hint));
    }
}
