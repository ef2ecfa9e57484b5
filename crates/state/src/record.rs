//! A record as Pulumi's checkpoint spells it. The journal uses the same spelling.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::hook::HookPoint;
use purlin_core::json::{self, Secrets};
use purlin_core::record::{Activity, PendingOperation, Timeouts};
use purlin_core::redact::MASK;
use purlin_core::view::View;
use purlin_core::{Context, Error, ProviderRef, Record, Result, TypeToken, Urn, Value, err};
use serde::ser::{self, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};

use crate::extensions::{self, StoredExtension};
use crate::views;

/// Its paths may also be lists of keys. Those are carried along as they are.
const HIDE_DIFF: &str = "hideDiff";

type UrnsByProperty = BTreeMap<String, Option<Vec<String>>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredRecord {
    urn: String,
    #[serde(default)]
    custom: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    delete: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    id: Option<String>,
    /// `id` then has a stand-in.
    #[serde(default, skip_serializing_if = "is_default", rename = "purlinID")]
    secret_id: Option<Json>,
    r#type: String,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    inputs: Map<String, Json>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    outputs: Map<String, Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    parent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    protect: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    taint: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    external: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_shared: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_provisional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_folder: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_later_dependencies: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_later_property_dependencies: UrnsByProperty,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    dependencies: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    init_errors: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    provider: Option<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    property_dependencies: UrnsByProperty,
    #[serde(default, skip_serializing_if = "is_default")]
    pending_replacement: bool,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    additional_secret_outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    custom_timeouts: StoredTimeouts,
    #[serde(default, skip_serializing_if = "is_default", rename = "importID")]
    import_id: Option<String>,
    /// Pulumi's field cannot hold a secret.
    #[serde(default, skip_serializing_if = "is_default", rename = "purlinImportID")]
    secret_import_id: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    retain_on_delete: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    deleted_with: Option<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    replace_with: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    created: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    modified: Option<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    ignore_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    replace_on_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    replacement_trigger: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    refresh_before_update: bool,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    resource_hooks: BTreeMap<HookPoint, Option<Vec<String>>>,
    /// These two are for the journal. A checkpoint has Pulumi's forms of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    purlin_views: Vec<StoredRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    purlin_extension: Option<StoredExtension>,
    #[serde(flatten)]
    other: Map<String, Json>,
}

#[derive(Serialize, Deserialize, Default, PartialEq)]
#[serde(default)]
struct StoredTimeouts {
    #[serde(skip_serializing_if = "is_default")]
    create: f64,
    #[serde(skip_serializing_if = "is_default")]
    update: f64,
    #[serde(skip_serializing_if = "is_default")]
    delete: f64,
    #[serde(skip_serializing_if = "is_default")]
    read: f64,
}

#[derive(Serialize, Deserialize)]
pub struct StoredOperation {
    resource: StoredRecord,
    r#type: String,
}

/// Converted as soon as it is read, so that a large state is never in memory in both forms.
#[derive(Deserialize)]
#[serde(from = "StoredRecord")]
pub struct Decoded(pub Result<Arc<Record>>);

impl From<StoredRecord> for Decoded {
    fn from(stored: StoredRecord) -> Self {
        Self(stored.decode())
    }
}

/// Records that are converted one at a time as they are written, which saves memory as [`Decoded`] does.
pub struct Encoding<'a> {
    pub records: &'a [Arc<Record>],
    pub secrets: Secrets<'a>,
    /// Why a record could not be converted. The serializer's error would lose the hint.
    pub failure: Cell<Option<Error>>,
}

impl Serialize for Encoding<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(None)?;
        for record in self.records {
            let stored = StoredRecord::encode(record, self.secrets)
                .inspect_err(|error| self.failure.set(Some(error.clone())));
            let mut stored = stored.map_err(ser::Error::custom)?;
            let views = std::mem::take(&mut stored.purlin_views);
            stored.purlin_extension = None;
            if let Some(extension) = &record.extension {
                stored.other.insert(extensions::REFERENCE.into(), extensions::reference_to(extension).into());
            }
            [stored].iter().chain(&views).try_for_each(|each| list.serialize_element(each))?;
        }
        list.end()
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go writes an empty list or map as `null`.
pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// The form that `--json` output shares with the checkpoint.
pub fn to_json(record: &Record, secrets: Secrets<'_>) -> Result<Json> {
    serde_json::to_value(StoredRecord::encode(record, secrets)?)
        .map_err(|error| Error::new(error.to_string()))
}

impl StoredRecord {
    pub fn encode(record: &Record, secrets: Secrets<'_>) -> Result<Self> {
        let hidden =
            (!record.hide_diffs.is_empty()).then(|| (HIDE_DIFF.into(), record.hide_diffs.clone().into()));
        let texts = |urns: &[Urn]| urns.iter().map(Urn::to_string).collect::<Vec<_>>();
        let by_property = |map: &BTreeMap<String, Vec<Urn>>| {
            UrnsByProperty::from_iter(map.iter().map(|(key, urns)| (key.clone(), Some(texts(urns)))))
        };
        let Timeouts { create, update, delete, read } = record.timeouts;
        let secret_import_id = record.import_id.as_ref().filter(|id| id.secret);
        let optional = |value: Option<&Value>| value.map(|value| json::encode(value, secrets)).transpose();
        Ok(Self {
            urn: record.urn.to_string(),
            custom: record.custom,
            delete: record.condemned,
            id: if secrets.are_shown() { record.id.clone() } else { record.stored_id() },
            secret_id: optional(record.secret_id.as_ref().filter(|id| id.secret))?,
            r#type: record.type_token.to_string(),
            inputs: json::encode_properties(&record.inputs, secrets)?,
            outputs: json::encode_properties(&record.outputs, secrets)?,
            parent: record.parent.as_ref().map(Urn::to_string),
            protect: record.protect,
            taint: record.tainted,
            external: record.external,
            purlin_shared: record.shared,
            purlin_provisional: record.provisional,
            purlin_folder: record.folder.clone(),
            purlin_later_dependencies: texts(&record.later_dependencies),
            purlin_later_property_dependencies: by_property(&record.later_property_dependencies),
            dependencies: texts(&record.dependencies),
            init_errors: record.init_errors.clone(),
            provider: record.provider.as_ref().map(ProviderRef::to_string),
            property_dependencies: by_property(&record.property_dependencies),
            pending_replacement: record.pending_replacement,
            additional_secret_outputs: record.additional_secret_outputs.clone(),
            custom_timeouts: StoredTimeouts { create, update, delete, read },
            import_id: record.import_text().filter(|_| secret_import_id.is_none()).map(String::from),
            secret_import_id: optional(secret_import_id)?,
            retain_on_delete: record.retain_on_delete,
            deleted_with: record.deleted_with.as_ref().map(Urn::to_string),
            replace_with: texts(&record.replace_with),
            created: record.created.clone(),
            modified: record.modified.clone(),
            ignore_changes: record.ignore_changes.clone(),
            replace_on_changes: record.replace_on_changes.clone(),
            replacement_trigger: optional(record.replacement_trigger.as_ref())?,
            refresh_before_update: record.refresh_before_update,
            resource_hooks: record.hooks.iter().map(|(point, names)| (*point, Some(names.clone()))).collect(),
            purlin_views: views::unfold(record)
                .map(|view| Self::encode(&view, secrets))
                .collect::<Result<_>>()?,
            purlin_extension: record.extension.as_deref().map(StoredExtension::encode),
            other: record.other_fields.clone().into_iter().chain(hidden).collect(),
        })
    }

    /// Secrets stay sealed.
    pub fn decode(self) -> Result<Arc<Record>> {
        let urn = self.urn.clone();
        self.into_record().map(Arc::new).context(urn)
    }

    fn into_record(mut self) -> Result<Record> {
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let urn = |text: Option<String>| filled(text).map(|text| Urn::parse(&text)).transpose();
        let urns = |texts: Vec<String>| texts.iter().map(|text| Urn::parse(text)).collect::<Result<Vec<_>>>();
        let by_property = |map: UrnsByProperty| -> Result<_> {
            map.into_iter().map(|(key, texts)| Ok((key, urns(texts.unwrap_or_default())?))).collect()
        };
        let hooks = self.resource_hooks.into_iter().map(|(point, names)| (point, names.unwrap_or_default()));
        let StoredTimeouts { create, update, delete, read } = self.custom_timeouts;
        let hide_diffs = self.other.get(HIDE_DIFF).and_then(|paths| Vec::deserialize(paths).ok());
        self.other.retain(|key, _| key != HIDE_DIFF || hide_diffs.is_none());
        let views = self.purlin_views.into_iter().map(|view| Ok(View::of_record(&view.into_record()?)));
        // An id in the stand-in's place has been shown, or edited, and counts for more than the encrypted one.
        let secret_id = match (self.secret_id, filled(self.id.clone())) {
            (Some(_), Some(id)) if !id.starts_with(MASK) => Some(Value::from(id).secret_if(true)),
            (secret, _) => secret.map(json::decode).transpose()?,
        };
        Ok(Record {
            urn: Urn::parse(&self.urn)?,
            type_token: TypeToken::parse(&self.r#type)?,
            custom: self.custom,
            id: filled(self.id),
            secret_id,
            inputs: json::decode_properties(self.inputs)?,
            outputs: json::decode_properties(self.outputs)?,
            parent: urn(self.parent)?,
            provider: filled(self.provider).map(|text| ProviderRef::parse(&text)).transpose()?,
            dependencies: urns(self.dependencies)?,
            property_dependencies: by_property(self.property_dependencies)?,
            deleted_with: urn(self.deleted_with)?,
            replace_with: urns(self.replace_with)?,
            later_dependencies: urns(self.purlin_later_dependencies)?,
            later_property_dependencies: by_property(self.purlin_later_property_dependencies)?,
            condemned: self.delete,
            pending_replacement: self.pending_replacement,
            external: self.external,
            shared: self.purlin_shared,
            provisional: self.purlin_provisional,
            folder: self.purlin_folder,
            tainted: self.taint,
            init_errors: self.init_errors,
            refresh_before_update: self.refresh_before_update,
            protect: self.protect,
            retain_on_delete: self.retain_on_delete,
            hooks: hooks.filter(|(_, names)| !names.is_empty()).collect(),
            additional_secret_outputs: self.additional_secret_outputs,
            ignore_changes: self.ignore_changes,
            replace_on_changes: self.replace_on_changes,
            replacement_trigger: self.replacement_trigger.map(json::decode).transpose()?,
            timeouts: Timeouts { create, update, delete, read },
            import_id: match self.secret_import_id {
                Some(secret) => Some(json::decode(secret)?),
                None => filled(self.import_id).map(Into::into),
            },
            created: self.created,
            modified: self.modified,
            hide_diffs: hide_diffs.unwrap_or_default(),
            views: views.collect::<Result<_>>()?,
            extension: self.purlin_extension.map(StoredExtension::decode).transpose()?,
            other_fields: self.other,
        })
    }
}

impl StoredOperation {
    pub fn encode(operation: &PendingOperation, secrets: Secrets<'_>) -> Result<Self> {
        let resource = StoredRecord::encode(&operation.record, secrets)?;
        Ok(Self { resource, r#type: operation.activity.name().into() })
    }

    pub fn decode(self) -> Result<PendingOperation> {
        let activity = Activity::ALL.into_iter().find(|activity| activity.name() == self.r#type);
        let activity =
            activity.ok_or_else(|| err!("`{}` is not a kind of pending operation", self.r#type))?;
        Ok(PendingOperation { activity, record: self.resource.decode()? })
    }
}
