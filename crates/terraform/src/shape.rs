//! The type of a resource, a data source or a provider's configuration, with Pulumi's name for each part.

use prost::Message;
use purlin_core::{Context, Error, Result, err};
use purlin_proto::terraform::{self as wire, Nesting};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::plugin::Protocol;

const MAX_NESTED_TYPES: usize = 50;

#[derive(Clone, Debug, Default)]
pub enum Type {
    Bool,
    Number,
    String,
    #[default]
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Vec<Field>),
}

/// An attribute, a block, or a member of an object.
#[derive(Clone, Debug, Default)]
pub struct Field {
    /// Terraform's name.
    pub attribute: String,
    pub r#type: Type,
    pub form: Form,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub description: String,

    /// Pulumi's name.
    pub name: String,
    /// A list or set that programs see as its only item.
    pub single: bool,
    /// What programs see in place of another kind of scalar.
    pub scalar: Option<Scalar>,
    /// A path that programs give as an asset or archive.
    pub asset: Option<AssetForm>,
    /// JSON text that programs may give as an object.
    pub document: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    /// Set or computed as a whole.
    #[default]
    Attribute,
    /// An attribute whose members have flags of their own.
    Nested,
    /// Like `Nested`, but never computed as a whole, and empty rather than null.
    Block,
    /// A block that is there even when nothing in it is set.
    Group,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    Boolean,
    Number,
    String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum AssetForm {
    File,
    Zip,
}

impl Type {
    /// Reads a type such as `["list", "string"]`.
    pub fn from_json(json: &Json) -> Result<Self> {
        let inner = |json| Self::from_json(json).map(Box::new);
        let kind = json.as_str().or_else(|| json[0].as_str()).unwrap_or_default();
        Ok(match (kind, &json[1]) {
            ("bool", _) => Type::Bool,
            ("number", _) => Type::Number,
            ("string", _) => Type::String,
            ("dynamic", _) => Type::Dynamic,
            ("list", item) => Type::List(inner(item)?),
            ("set", item) => Type::Set(inner(item)?),
            ("map", item) => Type::Map(inner(item)?),
            ("tuple", Json::Array(items)) => {
                Type::Tuple(items.iter().map(Self::from_json).collect::<Result<_>>()?)
            }
            ("object", Json::Object(members)) => {
                let members =
                    members.iter().map(|(name, json)| Ok(Field::member(name, Self::from_json(json)?)));
                Type::Object(members.collect::<Result<_>>()?)
            }
            _ => return Err(err!("{json} is not a type")),
        })
    }

    /// Also returns the schema's version and description.
    pub fn from_schema(bytes: &[u8], protocol: Protocol) -> Result<(Self, i64, String)> {
        let schema: wire::Schema = decode(bytes)?;
        let mut block = schema.block.unwrap_or_default();
        let description = std::mem::take(&mut block.description);
        Ok((read_block(block, protocol)?, schema.version, description))
    }

    pub fn from_identity_schema(bytes: &[u8]) -> Result<(Self, i64)> {
        let schema: wire::IdentitySchema = decode(bytes)?;
        let parts = schema.parts.iter().map(|part| Ok(Field::member(&part.name, read_type(&part.r#type)?)));
        Ok((Type::Object(parts.collect::<Result<_>>()?), schema.version))
    }

    /// Empty for anything but an object.
    pub fn fields(&self) -> &[Field] {
        if let Type::Object(fields) = self { fields } else { &[] }
    }

    pub fn field(&self, attribute: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.attribute == attribute)
    }

    /// The type under an index. Like [`Type::entry`], it is dynamic where the type does not say.
    pub fn item(&self, index: usize) -> &Type {
        match self {
            Type::List(item) | Type::Set(item) => item,
            Type::Tuple(items) => items.get(index).unwrap_or(&Type::Dynamic),
            _ => &Type::Dynamic,
        }
    }

    pub fn entry(&self, key: &str) -> &Type {
        match self {
            Type::Map(item) => item,
            _ => self.field(key).map_or(&Type::Dynamic, |field| &field.r#type),
        }
    }

    /// What is left when lists, sets and maps are taken off.
    pub fn innermost(&self) -> &Type {
        if let Type::List(item) | Type::Set(item) | Type::Map(item) = self { item.innermost() } else { self }
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Type::List(_) | Type::Set(_))
    }

    /// Whether any field, at any depth, passes the test.
    pub fn has_field(&self, test: &impl Fn(&Field) -> bool) -> bool {
        self.innermost().fields().iter().any(|field| test(field) || field.r#type.has_field(test))
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Type::Bool => "true or false",
            Type::Number => "a number",
            Type::String => "a string",
            Type::Dynamic => "a value",
            Type::List(_) | Type::Set(_) => "a list",
            Type::Tuple(_) => "a list of the right length",
            Type::Map(_) | Type::Object(_) => "an object",
        }
    }
}

impl Field {
    fn member(attribute: &str, r#type: Type) -> Self {
        Self { attribute: attribute.to_owned(), r#type, optional: true, ..Self::default() }
    }

    pub fn is_settable(&self) -> bool {
        self.required || self.optional
    }

    pub fn is_block(&self) -> bool {
        matches!(self.form, Form::Block | Form::Group)
    }
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|error| Error::new(error.to_string()))
}

fn read_type(bytes: &[u8]) -> Result<Type> {
    Type::from_json(&serde_json::from_slice(bytes).map_err(|_| Error::new("its type is not JSON"))?)
}

fn read_block(block: wire::Block, protocol: Protocol) -> Result<Type> {
    let attributes = block.attributes.iter().map(|bytes| read_attribute(bytes, protocol, 0));
    let blocks = block.blocks.into_iter().map(|nested| {
        let nesting = nested.nesting();
        let mut block = nested.block.unwrap_or_default();
        Ok(Field {
            attribute: nested.name,
            form: if nesting == Nesting::Group { Form::Group } else { Form::Block },
            required: nested.min_items > 0,
            optional: nested.min_items <= 0,
            deprecated: block.deprecated,
            description: std::mem::take(&mut block.description),
            single: nested.max_items == 1 && matches!(nesting, Nesting::List | Nesting::Set),
            r#type: nest(read_block(block, protocol)?, nesting)?,
            ..Field::default()
        })
    });
    Ok(Type::Object(attributes.chain(blocks).collect::<Result<_>>()?))
}

fn read_attribute(bytes: &[u8], protocol: Protocol, depth: usize) -> Result<Field> {
    let common: wire::Attribute = decode(bytes)?;
    let (write_only, nested) = match protocol {
        Protocol::Five => (decode::<wire::Attribute5>(bytes)?.write_only, None),
        Protocol::Six => decode::<wire::Attribute6>(bytes)
            .map(|attribute| (attribute.write_only, attribute.nested_type))?,
    };
    let r#type = match &nested {
        Some(_) if depth > MAX_NESTED_TYPES => Err(Error::new("it is nested too deeply")),
        Some(nested) => (nested.attributes.iter().map(|bytes| read_attribute(bytes, protocol, depth + 1)))
            .collect::<Result<_>>()
            .and_then(|members| nest(Type::Object(members), nested.nesting())),
        None => read_type(&common.r#type),
    };
    Ok(Field {
        r#type: r#type.context(&common.name)?,
        attribute: common.name,
        form: if nested.is_some() { Form::Nested } else { Form::Attribute },
        required: common.required,
        optional: common.optional,
        computed: common.computed,
        sensitive: common.sensitive || write_only,
        write_only,
        deprecated: common.deprecated,
        description: common.description,
        ..Field::default()
    })
}

fn nest(object: Type, nesting: Nesting) -> Result<Type> {
    Ok(match nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Type::List(Box::new(object)),
        Nesting::Set => Type::Set(Box::new(object)),
        Nesting::Map => Type::Map(Box::new(object)),
        Nesting::Invalid => return Err(Error::new("a block has an unknown kind of nesting")),
    })
}
