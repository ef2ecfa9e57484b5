//! Special values as Pulumi spells them on the wire and on disk: objects that carry a signature.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::asset::{Archive, ArchiveSource, Asset, AssetSource, Location, Member};
use crate::value::{Reference, properties};
use crate::{Error, Kind, Properties, Result, Urn, Value, err};

pub const KEY: &str = "4dabf18193072939515e22adb298388d";
pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
pub const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
pub const FLOAT: &str = "8ad145fe-0d11-4827-bfd7-1abcbf086f5c";
const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
const REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
const BYTES: &str = "803fd3297a5875dc03ca845dda5d2a98";

pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// Unknown booleans, numbers, lists, objects, assets and archives.
const TYPED_UNKNOWNS: [&str; 6] = [
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// A string as it was received, which may stand for an unknown.
pub fn read_string(text: String) -> Value {
    if text == UNKNOWN || TYPED_UNKNOWNS.contains(&text.as_str()) { Value::unknown() } else { text.into() }
}

/// An object as it was received, with its fields already read.
pub fn read_object(mut fields: Properties) -> Result<Value> {
    let Some(signature) = text(&fields, KEY) else { return Ok(fields.into()) };
    match signature.as_str() {
        SECRET => read_secret(fields),
        ASSET => {
            let inline = || AssetSource::Text(text(&fields, "text").unwrap_or_default());
            let source = location(&fields).map_or_else(inline, AssetSource::At);
            Ok(Asset { hash: text(&fields, "hash"), source }.into())
        }
        ARCHIVE => read_archive(fields),
        REFERENCE => {
            let urn = Urn::parse(&text(&fields, "urn").unwrap_or_default())?;
            let id = fields.get("id").filter(|id| !id.is_null());
            let id = id.map(|id| id.as_str().unwrap_or_default().to_owned());
            Ok(Reference { urn, id, package_version: text(&fields, "packageVersion") }.into())
        }
        OUTPUT => {
            let secret = fields.get("secret").and_then(Value::as_bool).unwrap_or(false);
            let mut value = fields.remove("value").unwrap_or_else(Value::unknown).secret_if(secret);
            for urn in fields.get("dependencies").into_iter().flat_map(Value::children) {
                value.dependencies.push(Urn::parse(urn.as_str().unwrap_or_default())?);
            }
            Ok(value)
        }
        BYTES => BASE64_STANDARD
            .decode(text(&fields, "value").unwrap_or_default())
            .map(Value::from_bytes)
            .map_err(|_| Error::new("a byte string is not valid base64")),
        FLOAT => u64::from_str_radix(&text(&fields, "value").unwrap_or_default(), 16)
            .map(|bits| f64::from_bits(bits).into())
            .map_err(|_| Error::new("a special number is not 16 hex digits")),
        other => Err(err!("a value has the unknown signature {other}")),
    }
}

fn read_secret(mut fields: Properties) -> Result<Value> {
    let value = if let Some(value) = fields.remove("value") {
        value
    } else if let Some(ciphertext) = text(&fields, "ciphertext") {
        Kind::Sealed(ciphertext).into()
    } else if let Some(plaintext) = text(&fields, "plaintext") {
        crate::json::parse_secret(&plaintext)?
    } else {
        // Some SDKs leave out a null.
        Value::default()
    };
    Ok(value.secret_if(true))
}

fn read_archive(mut fields: Properties) -> Result<Value> {
    let hash = text(&fields, "hash");
    if let Some(location) = location(&fields) {
        return Ok(Archive { hash, source: ArchiveSource::At(location) }.into());
    }
    let members = match fields.remove("assets").map(|members| members.kind) {
        Some(Kind::Object(members)) => members,
        _ => Properties::new(),
    };
    archive_of(members, hash)
}

/// Bundles assets and archives. The bundle is secret if any member is.
pub fn archive_of(members: Properties, hash: Option<String>) -> Result<Value> {
    let secret = members.values().any(|member| member.secret);
    if members.values().any(Value::is_unknown) {
        return Ok(Value::unknown().secret_if(secret));
    }
    let members = members.into_iter().map(|(name, member)| match member.kind {
        Kind::Asset(asset) => Ok((name, Member::Asset(*asset))),
        Kind::Archive(archive) => Ok((name, Member::Archive(*archive))),
        other => {
            Err(err!("the archive member `{name}` must be an asset or an archive, not {}", other.describe()))
        }
    });
    let source = ArchiveSource::Members(members.collect::<Result<_>>()?);
    Ok(Value::from(Archive { hash, source }).secret_if(secret))
}

fn text(fields: &Properties, key: &str) -> Option<String> {
    fields.get(key)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn location(fields: &Properties) -> Option<Location> {
    text(fields, "path").map(Location::Path).or_else(|| text(fields, "uri").map(Location::Uri))
}

pub fn bytes_fields(bytes: &[u8]) -> Properties {
    properties([(KEY, BYTES.into()), ("value", BASE64_STANDARD.encode(bytes).into())])
}

pub fn reference_fields(reference: &Reference) -> Properties {
    let mut fields = properties([(KEY, REFERENCE.into()), ("urn", reference.urn.as_str().into())]);
    fields.extend(reference.id.clone().map(|id| ("id".into(), id.into())));
    fields.insert("packageVersion".into(), reference.package_version.clone().unwrap_or_default().into());
    fields
}

pub fn asset_fields(asset: &Asset) -> Properties {
    let source = match &asset.source {
        // Pulumi leaves out an empty text, and its Python SDK then cannot read the asset back.
        AssetSource::Text(text) => ("text", text.as_str().into()),
        AssetSource::At(location) => location_field(location),
    };
    hashed_fields(ASSET, &asset.hash, source)
}

pub fn archive_fields(archive: &Archive) -> Properties {
    let source = match &archive.source {
        ArchiveSource::Members(members) => {
            let fields = |member: &Member| match member {
                Member::Asset(asset) => asset_fields(asset),
                Member::Archive(archive) => archive_fields(archive),
            };
            let members = members.iter().map(|(name, member)| (name.clone(), fields(member).into()));
            ("assets", members.collect::<Properties>().into())
        }
        ArchiveSource::At(location) => location_field(location),
    };
    hashed_fields(ARCHIVE, &archive.hash, source)
}

/// An asset or archive without its content. `None` if it has no hash.
pub fn hash_fields(kind: &Kind) -> Option<Properties> {
    let (signature, hash) = match kind {
        Kind::Asset(asset) => (ASSET, asset.hash.as_deref()?),
        Kind::Archive(archive) => (ARCHIVE, archive.hash.as_deref()?),
        _ => return None,
    };
    Some(properties([(KEY, signature.into()), ("hash", hash.into())]))
}

fn hashed_fields(signature: &str, hash: &Option<String>, source: (&str, Value)) -> Properties {
    let mut fields = properties([(KEY, signature.into()), source]);
    fields.extend(hash.clone().map(|hash| ("hash".into(), hash.into())));
    fields
}

fn location_field(location: &Location) -> (&'static str, Value) {
    let key = if matches!(location, Location::Path(_)) { "path" } else { "uri" };
    (key, location.as_str().into())
}
