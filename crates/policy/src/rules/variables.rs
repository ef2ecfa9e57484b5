//! What a rule sees.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use purlin_core::policy::{Subject, Whole};
use purlin_core::redact::MASK;
use purlin_core::schema::short_token;
use purlin_core::step::Op;
use purlin_core::{Kind, Properties, Urn, Value, signed};
use purlin_planner::identity::is_private;

use super::unknowns::Unknown;
use crate::PackContext;

pub const OF_RESOURCE: [&str; 5] = ["inputs", "resource", OPERATION, STACK, CONFIG];
pub const OF_STACK: [&str; 5] = ["resources", "operations", "outputs", STACK, CONFIG];
pub const OPERATION: &str = "operation";
pub const STACK: &str = "stack";
pub const CONFIG: &str = "config";
/// Beyond this, a float does not hold every whole number.
const LARGEST_WHOLE: f64 = 9e15;

pub type Boxed = Box<dyn Val>;

#[derive(Clone, Copy)]
pub enum Topic<'a> {
    Resource(&'a Subject),
    Stack(&'a Whole),
}

fn text(text: &str) -> Boxed {
    Box::new(CelString::from(text.to_owned()))
}

fn flag(flag: bool) -> Boxed {
    Box::new(CelBool::from(flag))
}

fn list(items: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(CelList::from(Vec::from_iter(items)))
}

fn map<'k>(fields: impl IntoIterator<Item = (&'k str, Boxed)>) -> Boxed {
    let fields = fields.into_iter().map(|(key, value)| (CelMapKey::from(key.to_owned()), value));
    Box::new(CelMap::from(HashMap::from_iter(fields)))
}

fn or_null(value: Option<Boxed>) -> Boxed {
    value.unwrap_or_else(|| Box::new(CelNull))
}

/// Whole numbers are integers, since CEL does not mix the two kinds.
pub fn convert(value: &Value, masks: bool) -> Boxed {
    match &value.kind {
        _ if masks && value.secret => text(MASK),
        Kind::Null => Box::new(CelNull),
        Kind::Bool(is_true) => flag(*is_true),
        Kind::Number(number) if number.fract() == 0.0 && number.abs() < LARGEST_WHOLE => {
            Box::new(CelInt::from(*number as i64))
        }
        Kind::Number(number) => Box::new(CelDouble::from(*number)),
        Kind::String(string) => text(string),
        Kind::Bytes(bytes) => text(&String::from_utf8_lossy(bytes)),
        Kind::Array(items) => list(items.iter().map(|item| convert(item, masks))),
        Kind::Object(fields) => object(fields, masks),
        Kind::Asset(asset) => object(&signed::asset_fields(asset), masks),
        Kind::Archive(archive) => object(&signed::archive_fields(archive), masks),
        Kind::Reference(reference) => match reference.id.as_deref() {
            Some("") => Box::new(Unknown),
            id => text(id.unwrap_or(reference.urn.as_str())),
        },
        Kind::Unknown | Kind::Sealed(_) => Box::new(Unknown),
    }
}

/// A null is left out, so that `has` says whether something is set.
pub fn object(fields: &Properties, masks: bool) -> Boxed {
    let set =
        fields.iter().filter(|(key, value)| !value.is_null() && !is_private(key) && *key != signed::KEY);
    map(set.map(|(key, value)| (key.as_str(), convert(value, masks))))
}

pub fn stack(PackContext { context, tags, command }: &PackContext) -> Boxed {
    let tags = map(tags.iter().map(|(key, value)| (key.as_str(), text(value))));
    map([
        ("name", text(&context.stack.name)),
        ("project", text(&context.stack.project)),
        ("tags", tags),
        ("command", text(command)),
    ])
}

fn resource(subject: &Subject, has_outputs: bool, masks: bool) -> Boxed {
    let (record, urn) = (&subject.step.record, |urn: &Urn| text(urn.as_str()));
    let options = [
        ("protect", flag(record.protect)),
        ("retainOnDelete", flag(record.retain_on_delete)),
        ("deleteBeforeReplace", flag(subject.delete_before_replace == Some(true))),
        ("ignoreChanges", list(record.ignore_changes.iter().map(|path| text(path)))),
    ];
    let provider = subject.provider.as_ref().map(|provider| {
        map([("name", text(provider.urn.name())), ("inputs", object(&provider.inputs, masks))])
    });
    let mut fields = vec![
        ("urn", urn(&record.urn)),
        ("name", text(record.urn.name())),
        ("type", text(record.type_token.as_str())),
        ("shortType", text(&short_token(record.type_token.as_str()))),
        ("custom", flag(record.custom)),
        ("external", flag(record.external)),
        ("inputs", object(&record.inputs, masks)),
        ("options", map(options)),
        ("parent", or_null(record.parent.as_ref().map(urn))),
        ("dependencies", list(record.dependencies.iter().map(urn))),
        ("provider", or_null(provider)),
    ];
    if has_outputs && subject.is_predicted {
        fields.extend(["id", "outputs"].map(|name| (name, Box::new(Unknown) as Boxed)));
    } else if has_outputs {
        fields.push(("id", or_null(record.id.as_deref().map(text))));
        fields.push(("outputs", object(&record.outputs, masks)));
    }
    map(fields)
}

fn operation(subject: &Subject, masks: bool) -> Vec<(&'static str, Boxed)> {
    let step = &subject.step;
    let kind = match step.op {
        Op::ImportReplacement | Op::DeleteReplaced => Op::Replace,
        op => op,
    };
    vec![
        ("kind", text(kind.name())),
        ("old", or_null(step.old.as_ref().map(|old| object(&old.inputs, masks)))),
        ("new", or_null((step.op != Op::Delete).then(|| object(&step.record.inputs, masks)))),
        ("changed", list(step.changes.iter().map(|change| text(&change.path.to_string())))),
        ("retained", flag(step.retained)),
    ]
}

impl<'a> Topic<'a> {
    /// `None` for those that do not depend on the topic.
    pub fn variable(self, name: &str, masks: bool) -> Option<Boxed> {
        let is_users =
            |subject: &&Subject| !subject.step.urn().is_root() && !subject.step.urn().is_default_provider();
        Some(match (self, name) {
            (Self::Resource(subject), "inputs") => object(&subject.step.record.inputs, masks),
            (Self::Resource(subject), "resource") => resource(subject, subject.step.op == Op::Same, masks),
            (Self::Resource(subject), OPERATION) => map(operation(subject, masks)),
            (Self::Stack(whole), "resources") => {
                list(whole.resources.iter().filter(is_users).map(|subject| resource(subject, true, masks)))
            }
            (Self::Stack(whole), "operations") => {
                let describe = |subject| {
                    let resource = ("resource", resource(subject, false, masks));
                    map(operation(subject, masks).into_iter().chain([resource]))
                };
                list(whole.changes.iter().filter(is_users).map(describe))
            }
            (Self::Stack(whole), "outputs") => {
                let root = whole.resources.iter().find(|resource| resource.step.urn().is_root());
                object(root.map_or(&Properties::new(), |root| &root.step.record.outputs), masks)
            }
            _ => return None,
        })
    }

    pub fn has(self, test: impl Fn(&Value) -> bool) -> bool {
        let is_in = |subject: &Subject| {
            let mut records = subject.step.old.iter().chain([&subject.step.record]).chain(&subject.provider);
            records.any(|record| record.values().any(|value| value.any(&test)))
        };
        match self {
            Self::Resource(subject) => is_in(subject),
            Self::Stack(whole) => whole.resources.iter().chain(&whole.changes).any(is_in),
        }
    }

    pub fn has_unknowns(self) -> bool {
        let is_unknown = |value: &Value| match &value.kind {
            Kind::Reference(reference) => reference.id.as_deref() == Some(""),
            kind => matches!(kind, Kind::Unknown | Kind::Sealed(_)),
        };
        matches!(self, Self::Stack(whole) if whole.resources.iter().any(|resource| resource.is_predicted))
            || self.has(is_unknown)
    }

    pub fn urn(self) -> &'a Urn {
        match self {
            Self::Resource(subject) => subject.step.urn(),
            Self::Stack(whole) => &whole.root,
        }
    }
}
