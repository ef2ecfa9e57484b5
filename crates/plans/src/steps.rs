//! A plan's steps, to and from their stored form.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::json::{self, Cipher, Secrets};
use purlin_core::redact::MASK;
use purlin_core::step::{Op, PropertyChange, ReplaceOrder, ReplaceReason, Replacement, Step};
use purlin_core::{
    Context, Error, Properties, PropertyPath, ProviderRef, Record, Result, Snapshot, TypeToken, Urn, Value,
    err,
};
use purlin_planner::credentials::anonymous;
use purlin_planner::plan_constraint::{Basis, Planned};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredStep {
    pub(crate) op: String,
    #[serde(flatten)]
    pub(crate) resource: Resource,
    #[serde(default)]
    pub(crate) reasons: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) old: Option<Resource>,
    #[serde(default)]
    pub(crate) inputs: Map<String, Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) program_inputs: Option<Map<String, Json>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) changes: Vec<StoredChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) defaults: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replacement: Option<Order>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) retained: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) unchecked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seed: Option<String>,
    #[serde(skip)]
    pub(crate) is_pulumis: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Resource {
    pub urn: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub component: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub external: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub protect: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub retain_on_delete: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub replaced: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_with: Option<Urn>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Order {
    CreateFirst,
    DeleteFirst,
    AlreadyDeleted,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredChange {
    pub(crate) path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) old: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) new: Option<Json>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) forces_replacement: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl StoredStep {
    /// A provider's credentials are left out, since they may be rotated.
    pub fn encode(
        Planned { step, basis, seed }: &Planned,
        is_destroy: bool,
        cipher: &dyn Cipher,
    ) -> Result<Self> {
        let is_provider = step.record.type_token.is_provider();
        let encode = |inputs: &Properties| {
            let inputs = if is_provider { anonymous(inputs) } else { inputs.clone() };
            json::encode_properties(&inputs, Secrets::Encrypted(cipher))
        };
        let is_deletion = matches!(step.op, Op::Delete | Op::DeleteReplaced);
        let (given, is_checked) = match basis {
            Basis::Given { inputs, is_checked } => (Some(inputs), *is_checked),
            Basis::Difference => (None, true),
        };
        let order = |replacement: &Replacement| match (replacement.order, &replacement.because) {
            (_, ReplaceReason::AlreadyDeleted) => Order::AlreadyDeleted,
            (ReplaceOrder::DeleteFirst, _) => Order::DeleteFirst,
            (ReplaceOrder::CreateFirst, _) => Order::CreateFirst,
        };
        let given = given.filter(|given| !is_deletion && **given != step.record.inputs);
        let changes = step.changes.iter().map(|change| StoredChange::encode(change, cipher));
        Ok(Self {
            op: step.op.name().into(),
            resource: Resource::of(&step.record),
            reasons: reasons(step, is_destroy),
            old: step.old.as_deref().map(Resource::of),
            inputs: encode(&step.record.inputs)?,
            program_inputs: given.map(encode).transpose()?,
            changes: changes.collect::<Result<_>>()?,
            defaults: step.type_defaults.iter().map(PropertyPath::to_string).collect(),
            replacement: step.replacement.as_ref().map(order),
            retained: step.retained,
            unchecked: !is_checked,
            seed: seed.map(hex::encode),
            is_pulumis: false,
        })
    }

    /// Without a cipher, secrets stay sealed. `state` has the ids that were masked for holding a secret.
    pub fn decode(&self, cipher: Option<&dyn Cipher>, state: &Snapshot) -> Result<Planned> {
        self.read(cipher, state).with_context(|| format!("the plan's step for {}", self.resource.urn))
    }

    fn read(&self, cipher: Option<&dyn Cipher>, state: &Snapshot) -> Result<Planned> {
        let decode = |fields: &Map<String, Json>| -> Result<Properties> {
            fields.iter().map(|(key, json)| Ok((key.clone(), decode_value(json, cipher)?))).collect()
        };
        let op = Op::named(&self.op).ok_or_else(|| err!("`{}` is not an operation", self.op))?;
        let record = Record { inputs: decode(&self.inputs)?, ..self.resource.to_record(state)? };
        let basis = match &self.program_inputs {
            _ if self.is_pulumis => Basis::Difference,
            given => Basis::Given {
                inputs: decode(given.as_ref().unwrap_or(&self.inputs))?,
                is_checked: !self.unchecked,
            },
        };
        let old = self.old.as_ref().map(|old| old.to_record(state).map(Arc::new)).transpose()?;
        let stated = || ReplaceReason::Stated(self.reasons.join("; "));
        let replacement = self.replacement.map(|order| match order {
            Order::CreateFirst => (ReplaceOrder::CreateFirst, stated()),
            Order::DeleteFirst => (ReplaceOrder::DeleteFirst, stated()),
            Order::AlreadyDeleted => (ReplaceOrder::CreateFirst, ReplaceReason::AlreadyDeleted),
        });
        let step = Step {
            changes: self.changes.iter().map(|change| change.decode(cipher)).collect::<Result<_>>()?,
            replacement: replacement.map(|(order, because)| Replacement { order, because }),
            retained: self.retained,
            type_defaults: self.defaults.iter().map(|path| PropertyPath::parse_leniently(path)).collect(),
            ..Step::new(op, old, Arc::new(record))
        };
        let seed = |text| hex::decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        let malformed = || Error::new("its `seed` is not 32 bytes in hex");
        let seed = self.seed.as_ref().map(|text| seed(text).ok_or_else(malformed));
        Ok(Planned { step, basis, seed: seed.transpose()? })
    }

    pub(crate) fn counted_as(&self) -> Option<Op> {
        let is_hidden = Urn::parse(&self.resource.urn).is_ok_and(|urn| urn.is_default_provider());
        Op::named(&self.op)?.counted_as(self.replacement.is_some()).filter(|op| op.is_change() && !is_hidden)
    }

    pub fn is_unchecked(&self) -> bool {
        self.unchecked
    }
}

fn reasons(step: &Step, is_destroy: bool) -> Vec<String> {
    let reason = match (step.op, &step.replacement) {
        (_, Some(replacement)) => return vec![replacement.because.to_string()],
        (Op::Update, _) if !step.changes.is_empty() => {
            return step.changes.iter().map(|change| format!("{} changes", change.path)).collect();
        }
        (Op::Update, _) => "its provider asks for it",
        (Op::Create, _) => "the state has no such resource",
        (Op::Import | Op::ImportReplacement, _) => "its object exists already",
        (Op::Delete, _) if is_destroy => "the stack is destroyed",
        (Op::Delete, _) => "the program no longer has it",
        (Op::DeleteReplaced, _) => "it has been replaced",
        (Op::Read, _) => "the stack no longer manages it",
        _ => "its object stays as it is",
    };
    vec![reason.into()]
}

impl Resource {
    fn of(record: &Record) -> Self {
        Self {
            urn: record.urn.to_string(),
            id: if record.type_token.is_provider() { None } else { record.id.clone() },
            parent: record.parent.as_ref().map(Urn::to_string),
            provider: record.provider.as_ref().map(|provider| provider.urn.to_string()),
            component: !record.custom,
            external: record.external,
            protect: record.protect,
            retain_on_delete: record.retain_on_delete,
            replaced: record.condemned,
            ignore_changes: record.ignore_changes.clone(),
            deleted_with: record.deleted_with.clone(),
            property_dependencies: record.property_dependencies.clone(),
        }
    }

    fn to_record(&self, state: &Snapshot) -> Result<Record> {
        let urn = Urn::parse(&self.urn)?;
        let stored =
            || state.records.iter().find(|record| record.urn == urn && record.condemned == self.replaced);
        let id = match &self.id {
            Some(id) if id.contains(MASK) => stored().and_then(|record| record.id.clone()),
            id => id.clone(),
        };
        let provider = self.provider.as_deref().map(Urn::parse).transpose()?;
        Ok(Record {
            id,
            parent: self.parent.as_deref().map(Urn::parse).transpose()?,
            provider: provider.map(|urn| ProviderRef { urn, id: String::new() }),
            external: self.external,
            protect: self.protect,
            retain_on_delete: self.retain_on_delete,
            condemned: self.replaced,
            ignore_changes: self.ignore_changes.clone(),
            deleted_with: self.deleted_with.clone(),
            property_dependencies: self.property_dependencies.clone(),
            ..Record::new(urn.clone(), TypeToken::parse(urn.type_name())?, !self.component)
        })
    }
}

impl StoredChange {
    pub fn encode(change: &PropertyChange, cipher: &dyn Cipher) -> Result<Self> {
        let encode = |side: &Option<Value>| {
            side.as_ref().map(|value| json::encode(value, Secrets::Encrypted(cipher))).transpose()
        };
        let (old, new) = (encode(&change.old)?, encode(&change.new)?);
        Ok(Self { path: change.path.to_string(), old, new, forces_replacement: change.forces_replacement })
    }

    pub fn decode(&self, cipher: Option<&dyn Cipher>) -> Result<PropertyChange> {
        let decode = |side: &Option<Json>| side.as_ref().map(|json| decode_value(json, cipher)).transpose();
        let (path, old, new) =
            (PropertyPath::parse_leniently(&self.path), decode(&self.old)?, decode(&self.new)?);
        Ok(PropertyChange { path, old, new, forces_replacement: self.forces_replacement })
    }
}

fn decode_value(json: &Json, cipher: Option<&dyn Cipher>) -> Result<Value> {
    let mut value = json::decode(json.clone())?;
    cipher.map(|cipher| json::unseal(&mut value, cipher)).transpose()?;
    Ok(value)
}
