//! The provider's own view of an object, kept as one secret among the resource's outputs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use purlin_core::provider::Object;
use purlin_core::{Error, Properties, Result, Value, err};
use purlin_proto::terraform::upgrade_request::Raw;
use purlin_proto::terraform::{DynamicValue, Identity, UpgradeIdentityReply, UpgradeRequest, ValueReply};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Adapter, Origin, contract};
use crate::cty::{Cty, json};
use crate::package::Definition;
use crate::plugin::Call;

pub const KEY: &str = "__terraform";
const FORMAT: u32 = 1;
/// For an object that has nothing else to go by. Ids need not be unique.
const NO_ID: &str = "none";

#[derive(Clone, Default)]
pub struct Instance {
    pub state: Cty,
    pub private: Bytes,
    pub identity: Cty,
    pub doubt: Option<Doubt>,
    /// A read has shown that its content was changed outside.
    pub is_overwritten: bool,
}

/// Why a state has to be read afresh before a plan can rest on it.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Doubt {
    /// It came with an error.
    Unfinished,
    /// It came with an error from a create in the older SDK, which then claims all that was planned.
    HalfCreated,
    /// Terraform reads before every plan, so a provider's new version counts on that to fill in new attributes.
    #[serde(skip)]
    OtherVersion,
    /// The same goes for its settings: only a read tells default tags that have been dropped from the object's own.
    #[serde(skip)]
    OtherSettings,
}

impl Doubt {
    pub fn explain(self) -> &'static str {
        match self {
            Doubt::Unfinished | Doubt::HalfCreated => {
                "it is read because its last change failed; mend the cause, or take it out of the program to delete it"
            }
            Doubt::OtherVersion => {
                "it is read because the provider's version has changed; mend the cause, or go back to the old version"
            }
            Doubt::OtherSettings => {
                "it is read because the provider's settings have changed; mend the cause, or undo the change"
            }
        }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stored<T> {
    format: u32,
    /// The provider's version, where that is known.
    provider: Option<String>,
    /// A digest of the provider's settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<String>,
    doubt: Option<Doubt>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    overwritten: bool,
    r#type: String,
    schema_version: i64,
    state: T,
    /// In base64.
    private: String,
    identity: T,
    identity_version: i64,
}

impl Instance {
    pub fn wire_identity(&self) -> Option<Identity> {
        (!self.identity.is_null()).then(|| Identity { data: self.identity.to_wire() })
    }

    fn id(&self) -> String {
        let text = |value: &Cty| match value {
            Cty::Number(number) => Some(number.as_str().to_owned()),
            _ => value.as_str().filter(|text| !text.is_empty()).map(str::to_owned),
        };
        let from_identity = || {
            let Cty::Map(parts) = &self.identity else { return None };
            // These two say where the provider points, and an import takes them from there.
            let parts = parts.iter().filter(|(key, _)| !["account_id", "region"].contains(&key.as_str()));
            let id = parts.filter_map(|(_, part)| text(part)).collect::<Vec<_>>().join(",");
            (!id.is_empty()).then_some(id)
        };
        let attribute = |name| text(self.state.get(name));
        let id = attribute("id").or_else(from_identity);
        id.or_else(|| attribute("arn")).or_else(|| attribute("name")).unwrap_or_else(|| NO_ID.into())
    }
}

impl Adapter {
    /// Reads a reply. An identity that is left out or unreadable stays as it was, since the state must not be lost for it.
    pub(super) fn instance(
        &self,
        definition: &Definition,
        (state, private, identity): (Option<DynamicValue>, Bytes, Option<Identity>),
        before: &Instance,
    ) -> Result<Instance> {
        let state = self.decode(state.as_ref(), &definition.r#type)?;
        let state = contract::without_write_only(&definition.r#type, state);
        let sent = identity
            .zip(definition.identity.as_ref())
            .and_then(|(sent, (r#type, _))| Cty::from_wire(sent.data.as_ref(), r#type).ok());
        let identity = sent.filter(|identity| !identity.is_null()).unwrap_or_else(|| before.identity.clone());
        Ok(Instance { state, private, identity, ..Instance::default() })
    }

    pub(super) fn object(&self, definition: &Definition, instance: &Instance, origin: Origin<'_>) -> Object {
        let stored = Stored {
            format: FORMAT,
            provider: self.version(),
            settings: self.settings.get().cloned(),
            doubt: instance.doubt.filter(|doubt| matches!(doubt, Doubt::Unfinished | Doubt::HalfCreated)),
            overwritten: instance.is_overwritten,
            r#type: definition.type_name.clone(),
            schema_version: definition.version,
            state: &instance.state,
            private: BASE64_STANDARD.encode(&instance.private),
            identity: &instance.identity,
            identity_version: definition.identity.as_ref().map_or(0, |(_, version)| *version),
        };
        let mut outputs = self.outputs(definition, &instance.state, origin);
        let text = self.assets.make_portable(serde_json::to_string(&stored).unwrap_or_default());
        outputs.insert(KEY.into(), Value::from(text).secret_if(true));
        Object { id_follows_updates: true, ..Object::new(Some(instance.id()), outputs) }
    }

    /// The provider always sees the stored state first, since it may have changed a schema and not its version.
    pub(super) async fn load(&self, definition: &Definition, outputs: &Properties) -> Result<Instance> {
        let text = self.assets.make_local(outputs.get(KEY).and_then(Value::as_str).ok_or_else(|| {
            Error::new("its record has no Terraform state, so another tool made or changed it")
                .hint("remove it with `purlin state delete`, and take it over again with `purlin import`")
        })?)?;
        let (stored, private) = parse(&text)?;
        self.refuse_other_type(definition, &stored.r#type)?;
        let (plugin, type_name) = (self.plugin().await?, &definition.type_name);
        let upgrade = |version, raw: &RawValue, current| {
            if version > current {
                let label = &self.package.label;
                return Err(err!("its state is newer than {label}: it has version {version} of {type_name}, and the provider knows {current}")
                    .hint("install the version of the provider that last changed it, or a later one"));
            }
            let raw = Some(Raw { json: raw.get().to_owned().into() });
            Ok(UpgradeRequest { type_name: type_name.clone(), version, raw })
        };
        let explain = |error: Error| error.context("cannot upgrade its stored state");

        let request = upgrade(stored.schema_version, stored.state, definition.version)?;
        let (reply, keep): (ValueReply, _) = self.consult(Call::UpgradeState, request).await?;
        plugin.judge(&reply.diagnostics, Some(&definition.r#type), None).map_err(explain)?;
        keep();
        let state = self.decode(reply.value.as_ref(), &definition.r#type)?;
        if state.is_null() || state.contains_unknown() {
            return Err(self.fault("lost the stored state while upgrading it"));
        }
        let identity = match &definition.identity {
            None => Cty::Null,
            Some(_) if stored.identity.get() == "null" => Cty::Null,
            Some((r#type, version)) if *version == stored.identity_version => {
                // An unreadable identity is dropped, since a provider can do without it and sends it again.
                json::decode(stored.identity.get().as_bytes(), r#type).unwrap_or_default()
            }
            Some((r#type, version)) => {
                let request = upgrade(stored.identity_version, stored.identity, *version)?;
                let reply: UpgradeIdentityReply = plugin.call(Call::UpgradeIdentity, request).await?;
                plugin.judge(&reply.diagnostics, None, None).map_err(explain)?;
                self.decode(reply.identity.and_then(|identity| identity.data).as_ref(), r#type)?
            }
        };
        let other_version = (stored.provider != self.version()).then_some(Doubt::OtherVersion);
        let settings = stored.settings.as_ref().or(self.earlier_settings.get()).zip(self.settings.get());
        let other_settings = settings.filter(|(then, now)| then != now).map(|_| Doubt::OtherSettings);
        let doubt = stored.doubt.or(other_version).or(other_settings);
        Ok(Instance { state, private, identity, doubt, is_overwritten: stored.overwritten })
    }

    fn version(&self) -> Option<String> {
        self.package.installed.version.as_ref().map(ToString::to_string)
    }

    /// An alias can give a record another type, whose upgrade would silently drop what it does not know.
    fn refuse_other_type(&self, definition: &Definition, stored: &str) -> Result<()> {
        let (package, wanted) = (&self.package, &definition.type_name);
        let is_stored =
            |alias: &String| matches!(package.resources.find(alias), Ok(Some((name, _))) if name == stored);
        if wanted == stored
            || definition.entry.aliases.iter().any(is_stored)
            || package.attributes_of(stored)? == package.attributes_of(wanted)?
        {
            return Ok(());
        }
        Err(err!("its object was made as {stored}, and cannot be taken for {wanted}")
            .hint("remove the alias; to keep the object, drop it with `purlin state delete` and import it as the new type"))
    }
}

pub fn has_terraform_state(outputs: &Properties) -> bool {
    outputs.contains_key(KEY)
}

/// The parts of the resource identity in a record's outputs that are set.
pub fn stored_identity(outputs: &Properties) -> Option<BTreeMap<String, Json>> {
    #[derive(Deserialize)]
    struct Excerpt {
        format: u32,
        identity: Option<BTreeMap<String, Json>>,
    }
    let Excerpt { format, identity } = serde_json::from_str(outputs.get(KEY)?.as_str()?).ok()?;
    let mut parts = identity?;
    parts.retain(|_, part| !part.is_null() && part.as_str() != Some(""));
    (format <= FORMAT).then_some(parts)
}

/// Also returns the private bytes. The parser's message is withheld, since it could quote a secret.
fn parse(text: &str) -> Result<(Stored<&RawValue>, Bytes)> {
    #[derive(Deserialize)]
    struct Heading {
        format: u32,
    }
    if serde_json::from_str(text).is_ok_and(|Heading { format }| format > FORMAT) {
        return Err(Error::new("a newer purlin stored its Terraform state").hint("upgrade purlin"));
    }
    let stored = serde_json::from_str::<Stored<&RawValue>>(text).ok();
    stored.and_then(|stored| BASE64_STANDARD.decode(&stored.private).ok().map(|private| (stored, private.into()))).ok_or_else(|| {
        err!("its output `{KEY}` is damaged")
            .hint("restore it from the stack's history, or remove the resource with `purlin state delete` and import it")
    })
}
