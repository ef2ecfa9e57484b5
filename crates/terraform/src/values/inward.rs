//! A program's inputs as a Terraform configuration. An input that fits nowhere is an error.

use std::collections::BTreeMap;

use purlin_core::path::Segment;
use purlin_core::{Error, Kind, Properties, PropertyPath, Result, Value, err, suggest};
use serde_json::{Value as Json, json};

use super::takes_document;
use crate::cty::{Cty, Number};
use crate::names;
use crate::shape::{Field, Form, Type};

pub struct Inward<'a> {
    /// For errors: the type or function, and the provider with its version.
    owner: &'a str,
    label: &'a str,
    /// The path at which the provider will find an asset or archive.
    place_asset: &'a mut dyn FnMut(&Value, bool) -> Result<String>,
    /// Whether the value being converted lies within a secret.
    in_secret: bool,
    problems: Vec<Error>,
}

impl<'a> Inward<'a> {
    /// `place_asset` is also told whether the asset is secret.
    pub fn new(
        owner: &'a str,
        label: &'a str,
        place_asset: &'a mut dyn FnMut(&Value, bool) -> Result<String>,
    ) -> Self {
        Self { owner, label, place_asset, in_secret: false, problems: Vec::new() }
    }

    pub fn convert(mut self, r#type: &Type, inputs: &Properties) -> Result<Cty> {
        let config = self.object(r#type.fields(), inputs, &PropertyPath::default());
        Error::gather(self.problems).map(|()| config)
    }

    fn refuse(&mut self, path: &PropertyPath, error: Error) -> Cty {
        self.problems.push(error.property(path.first_key().unwrap_or_default()));
        Cty::Null
    }

    fn object(&mut self, fields: &[Field], inputs: &Properties, path: &PropertyPath) -> Cty {
        let mut object: BTreeMap<_, _> =
            fields.iter().map(|field| (field.attribute.clone(), absent(field))).collect();
        let mut given = BTreeMap::new();
        for (key, value) in inputs.iter().filter(|(key, value)| *key != "__defaults" && !value.is_null()) {
            let path = path.join(Segment::Key(key.clone()));
            let problem = match names::find(fields, key) {
                None => err!("{} has no property `{path}` in {}", self.owner, self.label)
                    .maybe_hint(suggest::did_you_mean(key, fields.iter().map(|field| field.name.as_str())))
                    .hint("remove it, or install a version of the provider that has it"),
                Some(field) if !field.is_settable() => {
                    err!("`{path}` cannot be set: {} computes it", self.label).hint("remove it")
                }
                Some(field) if let Some(other) = given.insert(&field.attribute, key) => {
                    err!("`{other}` and `{key}` are the same property").hint(format!("keep `{}`", field.name))
                }
                Some(field) => {
                    object.insert(field.attribute.clone(), self.value(&field.r#type, field, value, &path));
                    continue;
                }
            };
            self.refuse(&path, problem);
        }
        Cty::Map(object)
    }

    fn value(&mut self, r#type: &Type, field: &Field, value: &Value, path: &PropertyPath) -> Cty {
        let was_in_secret = self.in_secret;
        self.in_secret |= value.secret;
        let converted = self.content(r#type, field, value, path);
        self.in_secret = was_in_secret;
        converted
    }

    fn content(&mut self, r#type: &Type, field: &Field, value: &Value, path: &PropertyPath) -> Cty {
        let at = |index| path.join(Segment::Index(index));
        match (r#type, &value.kind) {
            (_, Kind::Null) => Cty::Null,
            (_, Kind::Unknown) => Cty::Unknown,
            (Type::Dynamic, _) => match infer(value) {
                Ok((_, Cty::Unknown)) => Cty::Unknown,
                Ok((own_type, inner)) => Cty::Dynamic(own_type.to_string(), Box::new(inner)),
                Err(kind) => self.refuse(path, err!("`{path}` cannot hold {kind}")),
            },
            (Type::List(item) | Type::Set(item), kind) => {
                let items = match kind {
                    Kind::Array(items) if !(field.single && item.is_sequence()) => {
                        let items = items.iter().enumerate();
                        let items = items.filter(|(_, item)| !(field.is_block() && item.is_null()));
                        items.map(|(index, element)| self.value(item, field, element, &at(index))).collect()
                    }
                    _ => vec![self.content(item, field, value, path)],
                };
                if matches!(r#type, Type::Set(_)) { Cty::set(items) } else { Cty::List(items) }
            }
            (Type::Tuple(types), Kind::Array(items)) if types.len() == items.len() => {
                let item_at = |index: usize| self.value(&types[index], field, &items[index], &at(index));
                Cty::List((0..types.len()).map(item_at).collect())
            }
            (Type::Map(item), Kind::Object(entries)) => {
                let entries = entries.iter().filter(|(_, entry)| !entry.is_null()).map(|(key, entry)| {
                    // The keys of a secret are secret too.
                    let path =
                        if self.in_secret { path.clone() } else { path.join(Segment::Key(key.clone())) };
                    (key.clone(), self.value(item, field, entry, &path))
                });
                Cty::Map(entries.collect())
            }
            (Type::Object(fields), Kind::Object(inputs)) => self.object(fields, inputs, path),
            (Type::Object(_), Kind::Array(items)) if items.len() == 1 => {
                self.value(r#type, field, &items[0], &at(0))
            }
            (Type::String, Kind::Asset(_) | Kind::Archive(_)) if field.asset.is_some() => {
                (self.place_asset)(value, self.in_secret)
                    .map_or_else(|error| self.refuse(path, error), Cty::String)
            }
            (Type::String, Kind::Object(_) | Kind::Array(_)) if takes_document(field) => match infer(value) {
                Ok((_, document)) if document.contains_unknown() => Cty::Unknown,
                Ok((_, document)) => {
                    Cty::String(serde_json::to_string(&without_nulls(&document)).unwrap_or_default())
                }
                Err(kind) => self.refuse(path, err!("`{path}` becomes JSON, so it cannot hold {kind}")),
            },
            _ => scalar(r#type, value).unwrap_or_else(|| {
                let hint = match (r#type, &value.kind) {
                    (Type::String, Kind::Asset(_) | Kind::Archive(_)) => {
                        Some("give the file's path or its content")
                    }
                    (Type::String, Kind::Object(_) | Kind::Array(_)) => {
                        Some("if JSON is meant, turn it into text first")
                    }
                    _ => None,
                };
                let message =
                    format!("`{path}` must be {}, not {}", r#type.describe(), value.kind.describe());
                self.refuse(path, Error::new(message).maybe_hint(hint.map(Into::into)))
            }),
        }
    }
}

/// What a configuration has for a field that it does not mention.
pub fn absent(field: &Field) -> Cty {
    match (field.form, &field.r#type) {
        (Form::Block, Type::List(_)) => Cty::List(Vec::new()),
        (Form::Block, Type::Set(_)) => Cty::Set(Vec::new()),
        (Form::Block, Type::Map(_)) => Cty::Map(BTreeMap::new()),
        (Form::Group, group) => Cty::object(group.fields(), absent),
        _ => Cty::Null,
    }
}

/// Terraform checks this itself, so some providers do not.
pub fn missing_required(r#type: &Type, config: &Cty, path: &PropertyPath) -> Vec<Error> {
    let Cty::Map(_) = config else { return Vec::new() };
    let mut problems = Vec::new();
    for field in r#type.fields() {
        let (value, path) = (config.get(&field.attribute), path.join(Segment::Key(field.name.clone())));
        if field.required && field.form != Form::Group && *value == absent(field) {
            let error = err!("the required property `{path}` is missing");
            problems.push(error.property(path.first_key().unwrap_or_default()));
        } else if let Type::Object(_) = field.r#type {
            problems.extend(missing_required(&field.r#type, value, &path));
        } else if field.form != Form::Attribute {
            let path = if field.single { path } else { path.join(Segment::Wildcard) };
            let item_type = field.r#type.innermost();
            problems.extend(value.children().flat_map(|item| missing_required(item_type, item, &path)));
        }
    }
    problems
}

fn scalar(r#type: &Type, value: &Value) -> Option<Cty> {
    match (r#type, &value.kind) {
        (Type::String, Kind::Reference(resource)) => match resource.id.as_deref()? {
            "" | purlin_core::signed::UNKNOWN => Some(Cty::Unknown),
            id => Some(Cty::String(id.to_owned())),
        },
        (Type::String, _) => value.scalar_text().map(Cty::String),
        (Type::Bool, _) => value.scalar_text()?.parse().ok().map(Cty::Bool),
        (Type::Number, Kind::Number(number)) => Number::from_f64(*number).map(Cty::Number),
        (Type::Number, Kind::String(text)) => Number::parse(text).map(Cty::Number),
        _ => None,
    }
}

/// A value with the type that its own form suggests, or else the kind that Terraform lacks.
fn infer(value: &Value) -> Result<(Json, Cty), &'static str> {
    let simple = |name: &str, r#type| Ok((name.into(), scalar(&r#type, value).ok_or(value.kind.describe())?));
    match &value.kind {
        Kind::Null => Ok(("dynamic".into(), Cty::Null)),
        Kind::Unknown => Ok(("dynamic".into(), Cty::Unknown)),
        Kind::Bool(_) => simple("bool", Type::Bool),
        Kind::Number(_) => simple("number", Type::Number),
        Kind::Array(items) => {
            let (types, items): (Vec<_>, _) = items.iter().map(infer).collect::<Result<_, _>>()?;
            Ok((json!(["tuple", types]), Cty::List(items)))
        }
        Kind::Object(entries) => {
            let entry = |(key, item): (&String, &Value)| {
                infer(item).map(|(item_type, item)| ((key.clone(), item_type), (key.clone(), item)))
            };
            let (types, entries): (serde_json::Map<_, _>, _) =
                entries.iter().map(entry).collect::<Result<_, _>>()?;
            Ok((json!(["object", types]), Cty::Map(entries)))
        }
        _ => simple("string", Type::String),
    }
}

/// An SDK's typed policy object has a null for each part that was left out.
fn without_nulls(document: &Cty) -> Cty {
    let mut document = document.map_children(without_nulls);
    if let Cty::Map(entries) = &mut document {
        entries.retain(|_, entry| !entry.is_null());
    }
    document
}
