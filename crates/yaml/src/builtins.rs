//! The built-in functions, apart from `fn::invoke`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_config::text::read_at_most;
use purlin_core::asset::{Archive, ArchiveSource, Asset, AssetSource, Location};
use purlin_core::json::{self, Secrets};
use purlin_core::{Error, Kind, Result, Value, err, signed, version};
use sha2::Digest;
use unicode_segmentation::UnicodeSegmentation;

use crate::budget::{MAX_VALUE, check_size};
use crate::options::{fields, items, map_items, resource, text, type_error};
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    Join,
    Split,
    Select,
    ToJson,
    ToBase64,
    FromBase64,
    Secret,
    Unsecret,
    ReadFile,
    FileBase64,
    FileBase64Sha256,
    Sha1,
    Length,
    SingleOrNone,
    ResourceName,
    ResourceType,
    StackReference,
    StringAsset,
    FileAsset,
    RemoteAsset,
    FileArchive,
    RemoteArchive,
    AssetArchive,
    /// `pulumi.requiredVersion`, which no program can call.
    RequireVersion,
}

pub const BUILTINS: [(&str, Builtin); 23] = [
    ("join", Builtin::Join),
    ("split", Builtin::Split),
    ("select", Builtin::Select),
    ("toJSON", Builtin::ToJson),
    ("toBase64", Builtin::ToBase64),
    ("fromBase64", Builtin::FromBase64),
    ("secret", Builtin::Secret),
    ("unsecret", Builtin::Unsecret),
    ("readFile", Builtin::ReadFile),
    ("filebase64", Builtin::FileBase64),
    ("filebase64sha256", Builtin::FileBase64Sha256),
    ("sha1", Builtin::Sha1),
    ("length", Builtin::Length),
    ("singleOrNone", Builtin::SingleOrNone),
    ("pulumiResourceName", Builtin::ResourceName),
    ("pulumiResourceType", Builtin::ResourceType),
    ("stackReference", Builtin::StackReference),
    ("stringAsset", Builtin::StringAsset),
    ("fileAsset", Builtin::FileAsset),
    ("remoteAsset", Builtin::RemoteAsset),
    ("fileArchive", Builtin::FileArchive),
    ("remoteArchive", Builtin::RemoteArchive),
    ("assetArchive", Builtin::AssetArchive),
];

impl Builtin {
    pub fn name(self) -> &'static str {
        BUILTINS.iter().find(|(_, builtin)| *builtin == self).map_or("requiredVersion", |(name, _)| name)
    }

    /// As an error names it.
    pub fn label(self) -> String {
        if self == Self::RequireVersion { "`requiredVersion`".into() } else { format!("fn::{}", self.name()) }
    }

    /// For the functions that take two arguments, what those are.
    pub fn pair_description(self) -> Option<&'static str> {
        match self {
            Self::Join => Some("a delimiter and a list"),
            Self::Split => Some("a delimiter and a string"),
            Self::Select => Some("an index and a list"),
            Self::StackReference => Some("a stack's name and an output's name"),
            _ => None,
        }
    }

    /// The types of the arguments, and of the result.
    pub fn signature(self) -> (Vec<Type>, Type) {
        match self {
            Self::Join => (vec![Type::String, Type::list(Type::String)], Type::String),
            Self::Split => (vec![Type::String, Type::String], Type::list(Type::String)),
            Self::Select => (vec![Type::Number, Type::list(Type::Any)], Type::Any),
            Self::StackReference => (vec![Type::String, Type::String], Type::Any),
            Self::ToJson => (vec![Type::Any], Type::String),
            Self::Secret | Self::Unsecret => (vec![Type::Any], Type::Any),
            Self::Length => (vec![Type::Any], Type::Number),
            Self::SingleOrNone => (vec![Type::list(Type::Any)], Type::Any),
            Self::ResourceName | Self::ResourceType => (vec![Type::any_resource()], Type::String),
            Self::ToBase64
            | Self::FromBase64
            | Self::ReadFile
            | Self::FileBase64
            | Self::FileBase64Sha256
            | Self::RequireVersion
            | Self::Sha1 => (vec![Type::String], Type::String),
            Self::StringAsset
            | Self::FileAsset
            | Self::RemoteAsset
            | Self::FileArchive
            | Self::RemoteArchive => (vec![Type::String], Type::Asset),
            Self::AssetArchive => (vec![Type::Map(Arc::new(Type::Asset))], Type::Asset),
        }
    }

    /// Relative paths start from `folder`.
    pub fn apply(self, mut arguments: Vec<Value>, folder: &Path) -> Result<Value> {
        match self {
            Self::Secret => Ok(arguments.remove(0).secret_if(true)),
            Self::Unsecret => {
                arguments[0].walk_mut(&mut |value| value.secret = false);
                Ok(arguments.remove(0))
            }
            // An item can be picked although its neighbours are unknown or secret.
            Self::Select if arguments.iter().all(|argument| !argument.is_unknown()) => {
                let mut item = select(&arguments[0], &arguments[1])?;
                item.dependencies.extend(arguments.iter().flat_map(|argument| argument.dependencies.clone()));
                Ok(item.secret_if(arguments.iter().any(|argument| argument.secret)))
            }
            Self::ResourceName => Ok(resource(&arguments[0])?.urn.name().into()),
            Self::ResourceType => Ok(resource(&arguments[0])?.urn.type_name().into()),
            _ => derive(&arguments, || self.compute(&arguments, folder)),
        }
    }

    fn compute(self, arguments: &[Value], folder: &Path) -> Result<Value> {
        let first = &arguments[0];
        let read = || read_at_most(fs_err::File::open(folder.join(text(first)?))?, MAX_VALUE);
        let asset = |source| Ok(Asset { hash: None, source }.into());
        let archive = |location| Ok(Archive { hash: None, source: ArchiveSource::At(location) }.into());
        match self {
            Self::Join => {
                let delimiter = if first.is_null() { String::new() } else { text(first)? };
                check_size(delimiter.len().saturating_mul(items(&arguments[1])?.len()))?;
                Ok(map_items(&arguments[1], text)?.join(&delimiter).into())
            }
            Self::Split => {
                let (delimiter, source) = (text(first)?, text(&arguments[1])?);
                check_size(source.matches(&delimiter).count() * size_of::<Value>())?;
                let parts: Vec<Value> = match delimiter.as_str() {
                    "" => source.chars().map(|c| c.to_string().into()).collect(),
                    _ => source.split(&delimiter).map(Value::from).collect(),
                };
                Ok(parts.into())
            }
            Self::ToJson => to_json(first).map(Value::from),
            Self::ToBase64 => Ok(BASE64_STANDARD.encode(bytes(first)?).into()),
            Self::FromBase64 => {
                let decoded = BASE64_STANDARD.decode(text(first)?.replace(['\r', '\n'], ""));
                let decoded = String::from_utf8(decoded.map_err(|_| Error::new("this is not valid base64"))?);
                decoded.map(Value::from).map_err(|_| Error::new("this does not decode to UTF-8 text"))
            }
            Self::ReadFile => Ok(Value::from_bytes(read()?)),
            Self::FileBase64 => Ok(BASE64_STANDARD.encode(read()?).into()),
            Self::FileBase64Sha256 => {
                Ok(BASE64_STANDARD.encode(digest_of(&folder.join(text(first)?))?).into())
            }
            Self::Sha1 => Ok(hex::encode(sha1::Sha1::digest(bytes(first)?)).into()),
            Self::Length => match &first.kind {
                Kind::String(text) => Ok((text.graphemes(true).count() as f64).into()),
                Kind::Array(_) | Kind::Object(_) => Ok((first.children().count() as f64).into()),
                _ => Err(type_error(first, "a list, an object or a string")),
            },
            Self::SingleOrNone => match items(first)? {
                [] => Ok(Value::default()),
                [only] => Ok(only.clone()),
                many => Err(err!("expected at most one item, but found {}", many.len())),
            },
            Self::StringAsset => asset(AssetSource::Text(text(first)?)),
            Self::FileAsset => asset(AssetSource::At(Location::Path(text(first)?))),
            Self::RemoteAsset => asset(AssetSource::At(Location::Uri(text(first)?))),
            Self::FileArchive => archive(Location::Path(text(first)?)),
            Self::RemoteArchive => archive(Location::Uri(text(first)?)),
            Self::AssetArchive => signed::archive_of(fields(first)?.clone(), None),
            Self::RequireVersion => version::require_pulumi(&text(first)?).map(|()| first.clone()),
            _ => Err(err!("`fn::{}` cannot be evaluated here", self.name())),
        }
    }
}

/// A result is unknown if any source is, secret if any is, and depends on all that they depend on.
pub fn derive(sources: &[Value], compute: impl FnOnce() -> Result<Value>) -> Result<Value> {
    let mut result = if sources.iter().any(Value::contains_unknown) { Value::unknown() } else { compute()? };
    result.dependencies.extend(sources.iter().flat_map(Value::all_dependencies));
    result.dependencies.sort();
    result.dependencies.dedup();
    Ok(result.secret_if(sources.iter().any(Value::contains_secret)))
}

/// Reads the file in pieces, since it may be of any size.
fn digest_of(path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut digest) = (BufReader::new(fs_err::File::open(path)?), sha2::Sha256::new());
    if !file.get_ref().metadata()?.is_file() {
        return Err(err!("{} is not a regular file", path.display()));
    }
    while let piece @ [_, ..] = file.fill_buf()? {
        let length = piece.len();
        digest.update(piece);
        file.consume(length);
    }
    Ok(digest.finalize().to_vec())
}

fn select(index: &Value, list: &Value) -> Result<Value> {
    let (position, items) = (index.as_number().ok_or_else(|| type_error(index, "a number"))?, items(list)?);
    match items.get(position as usize) {
        Some(item) if position >= 0.0 && position.fract() == 0.0 => Ok(item.clone()),
        _ => Err(err!("the index {position} is out of range for a list of {}", items.len())),
    }
}

fn to_json(value: &Value) -> Result<String> {
    if value.any(&|inner| matches!(inner.kind, Kind::Reference(_))) {
        let error = Error::new("a resource cannot be put into JSON");
        return Err(error.hint("name one of its properties, such as `id`"));
    }
    Ok(json::escaped_as_in_go(json::encode(value, Secrets::Shown)?.to_string()))
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    if let Kind::Bytes(bytes) = &value.kind { Ok(bytes.clone()) } else { text(value).map(String::into_bytes) }
}
